package scenario

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// 64 clients on four builds of a group pick, fetch, publish and reconnect over a fixed corpus, so whatever
// grows in the daemon is a leak.
func TestManyClientsLeakNothing(t *testing.T) {
	const clients, builds, corpus, window = 64, 4, 2000, 100
	length := testenv.Scale(4*time.Second, 10*time.Minute)
	daemon := testenv.StartDaemon(t, "--policy=auto", "--pick-log=/dev/null")
	t.Setenv("DSSSCHED_GROUP", "soak")
	for build := range builds {
		first := attach(t, daemon, fmt.Sprint("build", build))
		publish(t, first, 0, corpus)
		must(t, first.Close())
	}
	idle := func() testenv.Status {
		testenv.Eventually(t, "every client has left", func() bool {
			attended := func(c testenv.Campaign) bool { return c.Clients > 0 }
			return !slices.ContainsFunc(daemon.Status().Campaigns, attended)
		})
		return daemon.Status()
	}
	before := idle()

	ctx, cancel := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	var fetched atomic.Int64
	for worker := range clients {
		workers.Go(func() {
			for from := worker * 29; ctx.Err() == nil; from += window {
				client, _ := dss.Attach(dss.Options{Socket: daemon.Socket, Build: fmt.Sprint("build", worker%builds)})
				for round := 0; round < window && ctx.Err() == nil; round++ {
					_ = client.Publish(ctx, seed((from+round)%corpus))
					pick, _ := client.Next(ctx)
					time.Sleep(length / 3000)
					_ = client.Done(ctx, pick, dss.Round{Execs: 1})
					inputs, _ := client.Fetch(ctx)
					fetched.Add(int64(len(inputs)))
				}
				_ = client.Close()
			}
		})
	}
	var peaks [2]int64 // of memory, in each half
	for sample := range 20 {
		time.Sleep(length / 20)
		s := daemon.Status()
		peaks[sample/10] = max(peaks[sample/10], s.MemoryBytes)
		t.Logf("%8d inputs handed over: %3d MiB, %d descriptors, %d goroutines",
			fetched.Load(), s.MemoryBytes>>20, s.Descriptors, s.Goroutines)
	}
	cancel()
	workers.Wait()

	// The slack is for the garbage collector's pace, and for status connections on their way out.
	if peaks[1] > peaks[0]*3/2+testenv.Scale[int64](32<<20, 0) {
		t.Errorf("memory went from %d to %d bytes", peaks[0], peaks[1])
	}
	if after := idle(); after.Descriptors > before.Descriptors+3 || after.Goroutines > before.Goroutines+3 ||
		after.Campaigns[0].Seeds != corpus || fetched.Load() == 0 {
		t.Errorf("before %+v\nafter  %+v", before, after)
	}
}
