package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Values of a CPU number that are not CPUs.
const (
	anyFreeCPU = -1
	noCPU      = -2
)

// claim keeps fuzzers that start at the same moment from choosing one CPU. It is
// a socket with an abstract name, which the kernel frees with the process.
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

// bind confines this process, and so its target, to one CPU. They take turns
// thousands of times a second, and waking another core for each turn can halve
// the speed.
func bind(cpu int, notice func(string)) error {
	if cpu == noCPU {
		return nil
	}
	if cpu == anyFreeCPU {
		var found bool
		if cpu, found = freeCPU(); !found {
			notice("warning: every CPU has a process bound to it, so this one runs unbound, and slower; choose a CPU with -b")
			return nil
		}
	}
	var only unix.CPUSet
	only.Set(cpu)
	runtime.GOMAXPROCS(1)
	err := eachThread(func(id int) error { return unix.SchedSetaffinity(id, &only) })
	if err != nil {
		return fmt.Errorf("binding to CPU %d: %w; choose another with -b, or set AFL_NO_AFFINITY=1", cpu, err)
	}
	return nil
}

// takeTurns stops this process, the fork server and the target, which inherit the
// policy, from preempting each other on waking. Each is about to block anyway, so
// a run takes five context switches in place of seven. Their share of the CPU
// does not change, and a policy that the user chose is left alone.
func takeTurns() {
	if attr, err := unix.SchedGetAttr(0, 0); err == nil && attr.Policy == unix.SCHED_NORMAL {
		batch := unix.SchedAttr{Policy: unix.SCHED_BATCH, Nice: attr.Nice}
		_ = eachThread(func(id int) error { return unix.SchedSetAttr(id, &batch, 0) }) // only speed is at stake
	}
}

func eachThread(change func(id int) error) error {
	// A second pass catches a thread that an unchanged one started during the first.
	for range 2 {
		threads, _ := filepath.Glob("/proc/self/task/*")
		for _, thread := range append(threads, "0") {
			id, _ := strconv.Atoi(filepath.Base(thread))
			if err := change(id); err != nil && !errors.Is(err, unix.ESRCH) {
				return err
			}
		}
	}
	return nil
}

// freeCPU returns the highest allowed CPU to which no other program is bound.
// afl-fuzz applies the same test, so the two keep out of each other's way.
func freeCPU() (cpu int, found bool) {
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil {
		return 0, false
	}
	taken := boundCPUs()
	for cpu := len(allowed)*64 - 1; cpu >= 0; cpu-- {
		if allowed.IsSet(cpu) && (allowed.Count() == 1 || !taken[cpu] && claim(cpu)) {
			return cpu, true
		}
	}
	return 0, false
}

func boundCPUs() map[int]bool {
	taken := map[int]bool{}
	paths, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range paths {
		status, _ := os.ReadFile(path) // the process may have ended
		// Kernel threads, which have no memory, are bound to every CPU.
		_, rest, isProgram := strings.Cut(string(status), "\nVmSize:")
		_, rest, _ = strings.Cut(rest, "\nCpus_allowed_list:")
		list, _, _ := strings.Cut(rest, "\n")
		if cpu, err := strconv.Atoi(strings.TrimSpace(list)); isProgram && err == nil {
			taken[cpu] = true
		}
	}
	return taken
}
