package policy

import "time"

const (
	// The picks have stalled after so many executions without a new edge. It is no time, since a
	// slow target has been tried far less in the same minute.
	stallExecs = 250_000
	// A large corpus needs so many for each seed, or most would have had no round yet.
	stallExecsEach = 25
	// From then on explorers get exploredTimes as long as the picks do. An explorer finds little until
	// it has caught up, so a small share would be wasted.
	exploredTimes = 4
	explorerRound = 200 * time.Millisecond
)

// stall divides the time between the picks and the fuzzers' explorers.
type stall struct {
	quiet uint64        // the picks' executions since their last new edge
	owed  time.Duration // to explorers
}

func (s *stall) noteRound(execs uint64, took time.Duration, seeds int) {
	patience := uint64(max(stallExecs, stallExecsEach*seeds))
	if s.quiet >= patience {
		// What no fuzzer claims lapses, or one that came with an explorer would get no pick for hours.
		s.owed = min(s.owed+exploredTimes*took, exploredTimes*lastRound)
	}
	s.quiet += min(execs, patience)
}

// claim returns the length of an explorer's round, or 0 if none is due.
func (s *stall) claim() time.Duration {
	if s.owed < explorerRound {
		return 0
	}
	s.owed -= explorerRound
	return explorerRound
}
