package fuzzer

import (
	"fmt"
	"time"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/clients/forkserver"
)

const syncInterval = 5 * time.Second

// announce says how the run begins, and who chooses its seeds.
func (f *fuzzer) announce() {
	mode := "forking"
	if f.server.Persistent() && !f.Target.Isolate {
		mode = "persistent"
	}
	f.notice("fuzzing %s (%s): queue %d, edges %d, timeout %v", f.server.Path(), mode, len(f.queue.entries), f.queue.edges, f.timeout)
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
	if f.daemonState = state; stats.Attached {
		f.notice("the daemon at %s chooses the seeds", stats.Socket)
	} else {
		f.notice("%v; fuzzing alone, in plain order, until it answers", stats.Problem)
	}
}

func (f *fuzzer) publish(e *entry, resumed bool) {
	err := f.daemon.Publish(f.ctx, dss.Seed{
		Entry: uint32(e.index), Name: e.file.Name, Input: e.input, Trace: e.trace, ExecTime: e.time, Resumed: resumed,
	})
	if f.failure(err) != nil {
		f.notice("warning: the daemon will not know of %s: %v", e.file.Name, err)
	}
}

// pick sets the entry to fuzz. The result is the zero Pick if the choice was ours.
func (f *fuzzer) pick() dss.Pick {
	pick, err := f.daemon.Next(f.ctx)
	if err != nil {
		f.current = f.queue.choose()
		return dss.Pick{}
	}
	f.current = f.queue.entries[pick.Entry] // the client passes on only entries that we published
	return pick
}

// takeOffers runs what the daemon has from other fuzzers and machines.
func (f *fuzzer) takeOffers() error {
	if !f.daemon.Offered() {
		return nil
	}
	inputs, err := f.daemon.Fetch(f.ctx)
	for _, input := range inputs {
		if err := f.adopt(input, "sync:dsssched"); err != nil {
			return err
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
	err := f.dir.Sync(forkserver.MaxInput, func(peer string, id int, input []byte) error {
		return f.adopt(input, fmt.Sprintf("sync:%s,src:%06d", peer, id))
	})
	// Listing many long queues must not take more than a hundredth of the time.
	f.nextSync = time.Now().Add(min(max(syncInterval, 100*time.Since(started)), time.Minute))
	return err
}

func (f *fuzzer) adopt(input []byte, source string) error {
	if len(input) == 0 || len(input) > forkserver.MaxInput {
		return nil
	}
	_, err := f.try(input, origin{stage: source}, f.patientTimeout())
	return err
}
