// Package cpus keeps a fuzzer and its target together on one CPU. They take turns thousands of
// times a second, and waking another core for each turn can halve the speed.
package cpus

import (
	"errors"
	"os"
	"strconv"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Allowed returns the CPUs that the calling thread may use, in ascending order.
func Allowed() (cpus []int) {
	var allowed unix.CPUSet
	_ = unix.SchedGetaffinity(0, &allowed) // it fails only past 1,024 CPUs, and leaves the set empty
	for cpu := 0; len(cpus) < allowed.Count(); cpu++ {
		if allowed.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// Bind confines a thread, and whatever it starts from now on, to one CPU. A process's id stands
// for its first thread, and 0 for the calling one, which must be locked to its goroutine.
func Bind(thread, cpu int) error {
	var only unix.CPUSet
	only.Set(cpu)
	return unix.SchedSetaffinity(thread, &only)
}

// TakeTurns stops a thread, and whatever it starts from now on, from preempting others on waking.
// A fuzzer, its fork server and its target are each about to block anyway, so a run takes five
// context switches in place of seven. The thread's share of the CPU does not change, and a policy
// that the user chose is left alone.
func TakeTurns(thread int) error {
	attr, err := unix.SchedGetAttr(thread, 0)
	if err != nil || attr.Policy != unix.SCHED_NORMAL {
		return err
	}
	return unix.SchedSetAttr(thread, &unix.SchedAttr{Policy: unix.SCHED_BATCH, Nice: attr.Nice}, 0)
}

// EachThread applies a change, such as TakeTurns, to every thread of this process.
func EachThread(change func(thread int) error) error {
	// A second pass catches a thread that an unchanged one started during the first.
	for range 2 {
		threads, err := procfs.AllThreads(os.Getpid())
		if err != nil {
			return err
		}
		for _, thread := range threads {
			if err := change(thread.PID); err != nil && !errors.Is(err, unix.ESRCH) {
				return err
			}
		}
	}
	return nil
}

// ClaimFree returns the highest allowed CPU to which no other program is bound. afl-fuzz applies
// the same test, so the two keep out of each other's way. The claim lasts as long as the process.
func ClaimFree() (cpu int, found bool) {
	allowed := Allowed()
	if len(allowed) == 1 {
		return allowed[0], true
	}
	taken := bound()
	for i := len(allowed) - 1; i >= 0; i-- {
		if !taken[allowed[i]] && claim(allowed[i]) {
			return allowed[i], true
		}
	}
	return 0, false
}

func bound() map[int]bool {
	taken := map[int]bool{}
	processes, _ := procfs.AllProcs() // without /proc, every CPU looks free
	for _, process := range processes {
		status, err := process.NewStatus()
		// Kernel threads, which have no memory, are bound to every CPU.
		if err == nil && status.VmSize > 0 && len(status.CpusAllowedList) == 1 {
			taken[int(status.CpusAllowedList[0])] = true
		}
	}
	return taken
}

// claim keeps fuzzers that start at the same moment from choosing one CPU. It is a socket with an
// abstract name, which the kernel frees with the process.
func claim(cpu int) bool {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return true
	}
	if err = unix.Bind(fd, &unix.SockaddrUnix{Name: "@dssfuzz-cpu-" + strconv.Itoa(cpu)}); err != nil {
		unix.Close(fd)
	}
	return !errors.Is(err, unix.EADDRINUSE)
}
