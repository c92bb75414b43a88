package campaign

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// How long each thing may last before it is a fault.
const (
	silenceLimit     = 15 * time.Second // no message; or no execution; or a round past twice its limit
	unpublishedLimit = 3 * time.Second  // no entry sent after the dry run
	unpickedLimit    = 30 * time.Second // no pick; or most entries not sent
)

// enough is the rounds to judge a habit by.
const enough = 10

// fault names what keeps a fuzzer from being steered, if anything does, with its remedy.
// The text follows the fuzzer's name. It holds no running figure, so that whoever prints
// faults as they arise can tell a new one by its words.
func (s *seat) fault(now time.Time) string {
	h := &s.health
	if h.observing {
		return "only observes: " + cmp.Or(h.observingReason, "it gave no reason")
	}
	if fault := s.idleFault(now); fault != "" || !s.resident.ready() || h.started.IsZero() || h.starting {
		return fault
	}
	known, waited := uint64(len(s.entries)+s.unscored.line.Len()), now.Sub(latest(h.started, h.lastRecord, s.resident.loadedAt))
	switch {
	case known == 0 && waited > unpublishedLimit:
		return "has published none of its queue since its dry run, so nothing can be picked: this version of the fuzzer is not understood, or it ran no seed; " +
			"start it with `dsssched run`, or upgrade dsssched"
	case 2*known < h.queued && waited > unpickedLimit:
		return "has published less than half of its queue, so the rest is never picked: start it with `dsssched run`, which makes it run every seed first"
	case h.missedInARow >= enough:
		return "fell back to its own order round after round: the daemon answers too late; give it a free core"
	case s.tally.Refused >= enough && s.tally.Refused > s.tally.Fuzzed:
		return "refuses most picks: see the fuzzer's log"
	case len(s.leases) == 0 && now.Sub(latest(h.started, h.lastRound, s.resident.loadedAt)) > unpickedLimit:
		return fmt.Sprintf("has fuzzed no pick for over %v: it is in a long round or a sync of its own; if that lasts, see the fuzzer's log", unpickedLimit)
	case s.overruns(now):
		return "is far past the limit of its round, so new finds wait: its target is very slow, or a stage cannot be cut short; lower -t, or see the fuzzer's log"
	}
	return ""
}

func (s *seat) idleFault(now time.Time) string {
	h := &s.health
	// Without heartbeats, silence is usual during a round, and only a limit says for how long.
	expected := h.beats || len(s.entries) == 0 && s.resident.ready() || s.overruns(now)
	switch {
	case expected && now.Sub(h.lastHeard) > silenceLimit:
		return fmt.Sprintf("is frozen or stuck: it has been silent for over %v; resume process %d with `kill -CONT`, or restart it", silenceLimit, s.hello.PID)
	case h.beats && h.lastHeard.Sub(h.lastExec) > silenceLimit:
		return fmt.Sprintf("executes nothing: it has not run the target for over %v; check its custom mutators and AFL_CUSTOM_MUTATOR_ONLY", silenceLimit)
	}
	return ""
}

func (s *seat) overruns(now time.Time) bool {
	for _, l := range s.leases {
		if l.Limit > 0 && now.Sub(l.Began) > 2*l.Limit+silenceLimit {
			return true
		}
	}
	return false
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
