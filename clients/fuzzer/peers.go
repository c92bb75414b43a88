package fuzzer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/clients/forkserver"
)

const (
	// maxScoringWait bounds the wait for a daemon that hangs.
	maxScoringWait = 10 * time.Second
	// syncSlice is how long the neighbours' queues may keep the next round waiting.
	syncSlice = time.Second
)

// errSyncPaused unwinds a sync that has used its slice.
var errSyncPaused = errors.New("paused")

// announce says how the run begins, and who chooses its seeds.
func (f *fuzzer) announce() {
	mode := "forking"
	if f.target.Persistent() && !f.Target.Isolate {
		mode = "persistent"
	}
	f.notice("fuzzing %s (%s): queue %d, edges %d, timeout %v",
		f.target.Path(), mode, len(f.queue.entries), f.queue.edges, f.timeout)
	if f.daemon.Stats().Socket == "" {
		f.notice("no daemon (DSSSCHED_SOCKET is not set): fuzzing alone, in plain order, least-fuzzed coverage first")
	}
	f.watchDaemon()
}

// watchDaemon reports each change between having a daemon and not.
func (f *fuzzer) watchDaemon() {
	stats := f.daemon.Stats()
	state := "attached"
	if !stats.Attached {
		state = "absent"
	}
	if stats.Socket == "" || state == f.daemonState || !stats.Attached && stats.Problem == nil {
		return
	}
	f.daemonState = state
	if stats.Attached {
		f.notice("the daemon at %s chooses the seeds", stats.Socket)
	} else {
		f.notice("%v; fuzzing alone, in plain order, until it answers", stats.Problem)
	}
}

// publish tells the daemon of an entry. One that is past a limit gets its turns all the same.
func (f *fuzzer) publish(e *entry) {
	seed := dss.Seed{
		Entry: uint32(e.index), Name: e.file.Name, Input: e.input, Trace: e.trace, ExecTime: e.time,
		Resumed: e.resumed, Imported: e.imported, Steady: e.steady,
	}
	if e.parent != nil {
		seed.Parent = new(uint32(e.parent.index))
	}
	if err := f.daemon.Publish(f.ctx, seed); f.failure(err) != nil {
		f.notice("warning: the daemon will not know of %s: %v", e.file.Name, err)
	}
}

// awaitScoring lets the first pick be made among all the seeds, if a daemon is there.
func (f *fuzzer) awaitScoring() {
	for began := time.Now(); time.Since(began) < maxScoringWait; f.report() {
		if stats := f.daemon.Stats(); stats.Socket == "" || !stats.Attached && stats.Problem != nil {
			return
		}
		slice, cancel := context.WithTimeout(f.ctx, tickInterval)
		err := f.daemon.Flush(slice)
		cancel()
		if err == nil || f.ctx.Err() != nil {
			return
		}
	}
}

// takeOffers runs what the daemon has from other fuzzers and machines, until the round's
// limit. None of that counts towards the round's cost.
func (f *fuzzer) takeOffers() (err error) {
	if len(f.offers) == 0 && !f.daemon.Offered() {
		return nil
	}
	defer f.leaveOutSince(f.tally())
	if len(f.offers) == 0 {
		f.offers, err = f.daemon.Fetch(f.ctx)
	}
	for err == nil && len(f.offers) > 0 {
		err = f.adopt(f.offers[0], "sync:dsssched")
		f.offers[0] = nil
		f.offers = f.offers[1:]
		if f.turn.hasUsed(1) {
			break
		}
	}
	return err
}

// syncFolders runs what is new in the queues beside ours, if it is time to.
func (f *fuzzer) syncFolders() error {
	started := time.Now()
	if started.Before(f.nextSync) {
		return nil
	}
	execs := f.execs
	err := f.readFolders(func() bool {
		return f.RandomSeed == nil && f.execs > execs && time.Since(started) > syncSlice
	})
	if errors.Is(err, errSyncPaused) {
		return nil // and go on after one round
	}
	// Listing many long queues must not take more than a hundredth of the time.
	f.nextSync = time.Now().Add(max(f.syncInterval, min(100*time.Since(started), time.Minute)))
	return err
}

// syncAtEnd reads the other queues once more, whatever has ended the run.
func (f *fuzzer) syncAtEnd() error {
	f.ctx = context.WithoutCancel(f.ctx)
	f.MaxExecs = 0
	f.exitOnTime = 0
	return f.readFolders(func() bool { return false })
}

func (f *fuzzer) readFolders(pause func() bool) error {
	if f.noSync {
		return nil
	}
	adopt := func(input []byte, source string) error {
		if pause() {
			return errSyncPaused
		}
		return f.adopt(input, source)
	}
	for i, folder := range f.Foreign {
		source := fmt.Sprintf("sync:foreign_%d", i)
		visit := func(input []byte) error { return adopt(input, source) }
		if err := f.dir.SyncForeign(folder, forkserver.MaxInput, visit); err != nil {
			return err
		}
	}
	return f.dir.Sync(forkserver.MaxInput, func(peer string, id int, input []byte) error {
		if id < 0 {
			return adopt(input, "sync:"+peer)
		}
		return adopt(input, fmt.Sprintf("sync:%s,src:%06d", peer, id))
	})
}

func (f *fuzzer) adopt(input []byte, source string) error {
	if len(input) == 0 || len(input) > forkserver.MaxInput {
		return nil
	}
	return f.try(input, origin{stage: source}, f.patientTimeout())
}
