package target

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// A cause is why a watchdog has killed a run.
type cause int

const (
	spared cause = iota
	overTime
	overMemory
)

const memoryCheckInterval = 50 * time.Millisecond

// A watchdog kills a process group whose leader runs too long or grows too large.
type watchdog struct {
	cancel func()
	cause  chan cause
}

func watch(ctx context.Context, pid int, timeout time.Duration, memoryLimit int64) *watchdog {
	dismissed := make(chan struct{})
	w := &watchdog{cancel: func() { close(dismissed) }, cause: make(chan cause, 1)}
	go func() {
		deadline := time.After(timeout)
		checks := time.Tick(memoryCheckInterval)
		found := spared
		for found == spared {
			select {
			case <-dismissed:
				w.cause <- spared
				return
			case <-ctx.Done():
				found = overTime
			case <-deadline:
				found = overTime
			case <-checks:
				if memoryLimit > 0 && residentBytes(pid) > memoryLimit {
					found = overMemory
				}
			}
		}
		_ = unix.Kill(-pid, unix.SIGKILL) // it may have just ended by itself
		w.cause <- found
	}()
	return w
}

// dismiss returns once the watchdog can kill nothing more.
func (w *watchdog) dismiss() cause {
	w.cancel()
	return <-w.cause
}

// residentBytes returns the size of a process or of its largest descendant, such as the program
// behind a wrapper script.
func residentBytes(pid int) int64 {
	var size, resident int64
	statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	if _, err := fmt.Sscan(string(statm), &size, &resident); err != nil {
		return 0
	}
	total := resident * int64(os.Getpagesize())
	children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid))
	var largest int64 // forked children share their pages, so a sum would count those many times
	for _, field := range bytes.Fields(children) {
		if child, err := strconv.Atoi(string(field)); err == nil {
			largest = max(largest, residentBytes(child))
		}
	}
	return max(total, largest)
}

// strayMarker begins a setting in each run's environment, and the run's folder ends it.
const strayMarker = "DSSSCHED_REPLAY="

// killStrays ends the processes that have left their run's process group, as a daemon does.
// It knows them by the folder in their environment, and repeats because they may be forking.
func killStrays(folder string) {
	marker := []byte(strayMarker + folder)
	killed := map[int]bool{}
	for found := true; found; {
		found = false
		entries, _ := os.ReadDir("/proc")
		for _, entry := range entries {
			pid, err := strconv.Atoi(entry.Name())
			if err != nil || killed[pid] {
				continue
			}
			environment, _ := os.ReadFile("/proc/" + entry.Name() + "/environ")
			if bytes.Contains(environment, marker) && unix.Kill(pid, unix.SIGKILL) == nil {
				killed[pid] = true
				found = true
			}
		}
	}
}
