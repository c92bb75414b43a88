package policy

import (
	"testing"
	"time"
)

// execsUntilExploring makes rounds that find nothing, and gives up after ten million executions.
func execsUntilExploring(s Scheduler) (execs int) {
	for ; s.Explore(0) == 0 && execs < 10_000_000; execs += 10_000 {
		s.NoteRound(10_000, time.Second)
	}
	return execs
}

func schedulerOf(seeds int) Scheduler {
	s := Auto().NewScheduler()
	for range seeds {
		s.Add([]uint32{8}, Facts{})
	}
	return s
}

func TestALargeCorpusStallsLater(t *testing.T) {
	for seeds, want := range map[int]int{1: 260_000, 10_000: 260_000, 40_000: 1_010_000} {
		if got := execsUntilExploring(schedulerOf(seeds)); got != want {
			t.Errorf("with %d seeds an explorer came after %d executions, want %d", seeds, got, want)
		}
	}
}

func TestAFocusKeepsExplorersAway(t *testing.T) {
	s, focus := schedulerOf(1), NewFocus(map[uint32]float32{1: 1})
	focus.Add([]uint32{8})
	s.Prefer(focus)
	if got := execsUntilExploring(s); got < 10_000_000 {
		t.Errorf("an explorer came after %d executions", got)
	}
}

func TestExplorersTimeLapses(t *testing.T) {
	s := schedulerOf(1)
	for range 1000 {
		s.NoteRound(stallExecs, time.Second)
	}
	var owed time.Duration
	for limit := s.Explore(0); limit > 0; limit = s.Explore(0) {
		owed += limit
	}
	if owed != 40*time.Second {
		t.Errorf("a fuzzer that came late would explore for %v in a row", owed)
	}
}
