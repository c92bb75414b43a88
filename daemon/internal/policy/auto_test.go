package policy

import (
	"math"
	"slices"
	"testing"
	"time"
)

func TestPromise(t *testing.T) {
	traits := Traits{EdgeRarity: 1, ClassRarity: 2, MeanHits: 3}
	history := History{Rounds: 2, AllRounds: 2, Execs: 1000, Finds: 1, Spent: time.Second}
	for change, c := range map[string]struct {
		apply func(*Traits, *History)
		rises bool
	}{
		"rarer edges":       {func(t *Traits, _ *History) { t.EdgeRarity++ }, true},
		"rarer classes":     {func(t *Traits, _ *History) { t.ClassRarity++ }, true},
		"a find":            {func(_ *Traits, h *History) { h.Finds++ }, true},
		"quicker mutants":   {func(_ *Traits, h *History) { h.Execs *= 2 }, true},
		"longer loops":      {func(t *Traits, _ *History) { t.MeanHits++ }, false},
		"time in vain":      {func(_ *Traits, h *History) { h.Spent, h.Execs = 2*h.Spent, 2*h.Execs }, false},
		"a refusal":         {func(_ *Traits, h *History) { h.Rounds, h.AllRounds = 3, 3 }, false},
		"a round elsewhere": {func(_ *Traits, h *History) { h.AllRounds++ }, false},
	} {
		newTraits, newHistory := traits, history
		c.apply(&newTraits, &newHistory)
		if before, after := Promise(traits, history), Promise(newTraits, newHistory); after == before || after > before != c.rises {
			t.Errorf("%s took the promise from %v to %v", change, before, after)
		}
	}
}

// A client's counts are not checked, and one key that is no number would stop all picks.
func TestAnyHistoryGivesAKeyAndALimit(t *testing.T) {
	for _, count := range []uint64{0, 1, math.MaxUint64} {
		for _, spent := range []time.Duration{math.MinInt64, 0, math.MaxInt64} {
			h := History{Rounds: uint64(uint32(count)), Execs: count, Finds: count, Spent: spent, ExecTime: spent}
			if key, limit := Promise(Traits{MeanHits: 1}, h), RoundLimit(h); !(key > 0) || math.IsInf(key, 0) || limit < firstRound || limit > lastRound {
				t.Errorf("%+v: key %v, limit %v", h, key, limit)
			}
		}
	}
}

func TestControlsIgnoreCoverage(t *testing.T) {
	if got := rank(t, "flat/norm", figure1).Order(); !slices.Equal(got, []int{2, 3, 1, 0, 4}) {
		t.Errorf("shortest first: %v", got)
	}
	early := 0
	for _, id := range rank(t, "random/none", Seeds{Lengths: make([]uint32, 1000)}).Order()[:500] {
		if id < 500 {
			early++
		}
	}
	if early < 200 || early > 300 {
		t.Errorf("the first half of a random order has %d of the first 500 seeds", early)
	}
}
