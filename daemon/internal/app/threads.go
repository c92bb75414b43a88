package app

import (
	"context"
	"runtime"
	"runtime/metrics"
	"time"

	"golang.org/x/sys/unix"
)

const (
	loadPause = time.Second
	// A daemon is quiet below this share of a core. With less heap than smallHeap, none of
	// its jobs keeps a pick waiting for more than some milliseconds.
	quietLoad = 0.05
	smallHeap = 32 << 20
)

// fitThreads runs the daemon on one thread while it is small and quiet, until ctx ends. With more,
// each packet wakes a second one, which looks for work and finds none.
func fitThreads(ctx context.Context) {
	all := runtime.GOMAXPROCS(0)
	defer runtime.GOMAXPROCS(all)
	tick := time.NewTicker(loadPause)
	defer tick.Stop()
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for before := cpuTime(); ; {
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
		used := cpuTime() - before
		before += used
		metrics.Read(heap)
		if used.Seconds() < quietLoad*loadPause.Seconds() && heap[0].Value.Uint64() < smallHeap {
			runtime.GOMAXPROCS(1)
		} else {
			runtime.GOMAXPROCS(all)
		}
	}
}

func cpuTime() time.Duration {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // it fails only on bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
