package memory

import (
	"math"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Allowance divides the memory that this process may use.
type Allowance struct {
	// Ceiling is the most that seeds and their distances can safely hold, and Usual what
	// they get unless the user says otherwise.
	Ceiling, Usual int64
	// Heap is where the garbage collector should keep the heap. Left alone, it lets the
	// heap double.
	Heap int64
	// CountsMappings says that a mapped file uses up the allowance as the heap does.
	CountsMappings bool
}

// Allowed returns the least of what the machine, the control group and the process's own
// limits allow.
func Allowed() Allowance {
	least := uint64(math.MaxInt64)
	var machine unix.Sysinfo_t
	if unix.Sysinfo(&machine) == nil {
		least = machine.Totalram * uint64(machine.Unit)
	}
	if limit, err := memlimit.FromCgroup(); err == nil {
		least = min(least, limit)
	}
	resident := int64(min(least, processLimit(unix.RLIMIT_DATA)))
	a := Allowance{Ceiling: resident / 4 * 3, Usual: resident / 2, Heap: resident / 4 * 3}
	if limit := processLimit(unix.RLIMIT_AS); limit != math.MaxInt64 {
		// Addresses are not given back, so the heap's peak and the state file's must fit together.
		free := unusedAddresses(int64(limit))
		a = Allowance{Ceiling: min(a.Ceiling, free/5*2), Usual: min(a.Usual, free/3), Heap: min(a.Heap, free/2),
			CountsMappings: true}
	}
	return a
}

func processLimit(resource int) uint64 {
	var limit unix.Rlimit
	if unix.Getrlimit(resource, &limit) != nil {
		return math.MaxInt64
	}
	return min(limit.Cur, math.MaxInt64)
}

// unusedAddresses returns what `ulimit -v` leaves. Go's runtime reserves over 1 GiB
// before main begins.
func unusedAddresses(limit int64) int64 {
	const spare = 128 << 20 // for rings, and for the heap's growth in steps of 64 MiB
	var stat procfs.ProcStat
	if self, err := procfs.Self(); err == nil {
		stat, _ = self.Stat()
	}
	return max(limit-int64(stat.VirtualMemory())-spare, 0)
}
