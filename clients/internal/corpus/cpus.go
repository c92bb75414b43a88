package corpus

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// noAffinity is the variable by which a user keeps AFL's tools from choosing CPUs.
const noAffinity = "AFL_NO_AFFINITY"

// AllowedCPUs returns the numbers of the CPUs that this process may use.
func AllowedCPUs() (cpus []int) {
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil {
		return nil
	}
	for cpu := 0; len(cpus) < allowed.Count(); cpu++ {
		if allowed.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// shareCPU confines the calling goroutine and a fork server to one CPU, under a
// policy by which neither preempts the other. They take turns, so this saves waking
// another CPU for each run. Only speed is at stake, so failures are ignored.
func shareCPU(cpu, server int) {
	runtime.LockOSThread() // never unlocked, so the changed thread ends with the goroutine
	var only unix.CPUSet
	only.Set(cpu)
	for _, id := range []int{0, server} {
		_ = unix.SchedSetaffinity(id, &only)
		if attr, err := unix.SchedGetAttr(id, 0); err == nil && attr.Policy == unix.SCHED_NORMAL {
			_ = unix.SchedSetAttr(id, &unix.SchedAttr{Policy: unix.SCHED_BATCH, Nice: attr.Nice}, 0)
		}
	}
}
