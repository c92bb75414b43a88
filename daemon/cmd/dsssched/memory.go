package main

import (
	"math"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"golang.org/x/sys/unix"
)

// machineMemory returns the bytes that this process may use: the least of the
// machine's memory, its control group's limit and its own.
func machineMemory() int64 {
	least := uint64(math.MaxInt64)
	var machine unix.Sysinfo_t
	if unix.Sysinfo(&machine) == nil {
		least = machine.Totalram * uint64(machine.Unit)
	}
	if limit, err := memlimit.FromCgroup(); err == nil {
		least = min(least, limit)
	}
	for _, resource := range []int{unix.RLIMIT_AS, unix.RLIMIT_DATA} {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) == nil {
			least = min(least, limit.Cur)
		}
	}
	return int64(least)
}
