package sidecar

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/dsssched/dsssched/clients/cpus"
)

// Frozen is a fuzzer that takes no CPU, and forgets nothing.
//
// Only the fuzzer itself is stopped. A persistent target uses SIGSTOP and SIGCONT to take turns
// with it, so any from us would count as a run. The guardian stays awake to end them all.
type Frozen struct {
	// Memory is the bytes that all its processes hold, with those that are shared counted in part.
	Memory int64

	fuzzer  *os.Process
	threads []thread
}

// Freeze stops the fuzzer that a guardian runs, and waits for its target to come to rest. Nothing
// would end a run that hangs, so during a long one the fuzzer goes on, and is stopped again a little later.
// If ctx ends first it returns nil, with the fuzzer at work.
func (p *Process) Freeze(ctx context.Context) *Frozen {
	const patience = 100 * time.Millisecond
	threads := threadsBelow(p.PID())
	i := slices.IndexFunc(threads, func(t thread) bool { return t.PPID == p.PID() && t.PGRP == p.PID() })
	if i < 0 {
		return nil
	}
	fuzzer, _ := os.FindProcess(threads[i].process) // which never fails on Unix
	for fuzzer.Signal(syscall.SIGSTOP) == nil {
		if threads, atRest := awaitRest(p.PID(), patience); atRest {
			return &Frozen{Memory: memoryOf(threads), fuzzer: fuzzer, threads: threads}
		}
		_ = fuzzer.Signal(syscall.SIGCONT) // if it has ended, the next signal says so
		if !sleep(ctx, patience) {
			break
		}
	}
	return nil
}

// MoveTo binds all its threads to a CPU.
func (f *Frozen) MoveTo(cpu int) {
	for _, t := range f.threads {
		_ = cpus.Bind(t.PID, cpu) // only speed is at stake
	}
}

// Thaw lets the fuzzer go on.
func (f *Frozen) Thaw() {
	_ = errors.Join(f.fuzzer.Signal(syscall.SIGCONT), f.fuzzer.Release()) // its owner sees if it has ended
}

// awaitRest looks twice, since one thread may wake another during a look.
func awaitRest(guardian int, patience time.Duration) (threads []thread, atRest bool) {
	isBusy := func(t thread) bool { return t.State == "R" || t.State == "D" }
	for began := time.Now(); ; time.Sleep(time.Millisecond) {
		wasAtRest := atRest
		threads = threadsBelow(guardian)
		atRest = !slices.ContainsFunc(threads, isBusy)
		if atRest && wasAtRest || !atRest && time.Since(began) > patience {
			return threads, atRest
		}
	}
}

type thread struct {
	procfs.ProcStat
	process int
}

// threadsBelow returns those of a process and of its descendants. Unlike family it reads nothing
// of other processes, and finds no descendant on the few kernels that do not list children.
func threadsBelow(pid int) (threads []thread) {
	own, _ := procfs.AllThreads(pid) // it may have ended
	for _, t := range own {
		if facts, err := t.Stat(); err == nil {
			threads = append(threads, thread{facts, pid})
		}
		children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/children", pid, t.PID))
		for word := range strings.FieldsSeq(string(children)) {
			child, _ := strconv.Atoi(word)
			threads = append(threads, threadsBelow(child)...)
		}
	}
	return threads
}

func memoryOf(threads []thread) (bytes int64) {
	for _, t := range threads {
		if t.PID != t.process {
			continue
		}
		process, err := procfs.NewProc(t.PID)
		if err != nil {
			continue
		}
		if maps, err := process.ProcSMapsRollup(); err == nil {
			bytes += int64(maps.Pss + maps.SwapPss)
		} else {
			bytes += int64(t.ResidentMemory())
		}
	}
	return bytes
}
