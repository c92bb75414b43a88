package campaign

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dsssched/dsssched/shmproto/status"
)

// How long each thing may last before it is a fault.
const (
	silenceLimit     = 15 * time.Second // no message; or no execution; or a round past twice its limit
	unpublishedLimit = 3 * time.Second  // no entry sent after the dry run
	unpickedLimit    = 30 * time.Second // no pick; or most entries not sent
)

// enough is the rounds to judge a habit by.
const enough = 10

// A fault keeps a fuzzer from being steered. Its text follows the fuzzer's name, and gives the
// remedy. The zero value is none.
type fault struct {
	code status.FaultCode
	text string
}

func (f *fuzzer) fault(now time.Time) fault {
	h := &f.health
	switch {
	case h.observing:
		return fault{status.Observing, "only observes: " + cmp.Or(h.observingReason, "it gave no reason")}
	case f.isPaused(now):
		return fault{}
	case now.Sub(h.lastHeard) > silenceLimit:
		return fault{status.Frozen, fmt.Sprintf("is frozen or stuck: it has been silent for over %v; "+
			"resume process %d with `kill -CONT`, or restart it", silenceLimit, f.hello.PID)}
	case !h.lastExec.IsZero() && h.lastHeard.Sub(h.lastExec) > silenceLimit:
		return fault{status.NoExecutions, fmt.Sprintf("executes nothing: it has not run the target for over %v; "+
			"check its custom mutators and AFL_CUSTOM_MUTATOR_ONLY", silenceLimit)}
	case !f.corpus.ready() || h.started.IsZero() || h.starting:
		return fault{}
	}
	ready := latest(h.started, f.corpus.loadedAt)
	known := uint64(len(f.entries) + f.unscored.line.Len())
	waited := now.Sub(latest(ready, h.lastRecord))
	switch {
	case known == 0 && waited > unpublishedLimit:
		return fault{status.NothingPublished, "has published none of its queue since its dry run, so nothing can be " +
			"picked: this version of the fuzzer is not understood, or it ran no seed; " +
			"start it with `dsssched run`, or upgrade dsssched"}
	case 2*known < h.queued && waited > unpickedLimit:
		return fault{status.LittlePublished,
			"has published less than half of its queue, so the rest is never picked: " +
				"start it with `dsssched run`, which makes it run every seed first"}
	case h.missedInARow >= enough:
		return fault{status.FallingBack,
			"fell back to its own order round after round: the daemon answers too late; give it a free core"}
	case f.tally.Refused >= enough && f.tally.Refused > f.tally.Fuzzed:
		return fault{status.Refusing, "refuses most picks: see the fuzzer's log"}
	case len(f.leases) == 0 && now.Sub(latest(ready, h.lastRound)) > unpickedLimit:
		return fault{status.NoPicks, fmt.Sprintf("has fuzzed no pick for over %v: it is in a long round or a sync "+
			"of its own; if that lasts, see the fuzzer's log", unpickedLimit)}
	case f.overruns(now):
		return fault{status.Overrunning, "is far past the limit of its round, so new finds wait: its target is very " +
			"slow, or a stage cannot be cut short; lower -t, or see the fuzzer's log"}
	}
	return fault{}
}

func (f *fuzzer) overruns(now time.Time) bool {
	for _, l := range f.leases {
		if l.Limit > 0 && now.Sub(l.Began)-l.paused > 2*l.Limit+silenceLimit {
			return true
		}
	}
	return false
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
