package policy

import (
	"math"
	"slices"
	"testing"
	"time"
)

func TestPromise(t *testing.T) {
	traits := Traits{EdgeRarity: 1, ClassRarity: 2, MeanHits: 3}
	facts := Facts{History: History{Rounds: 2, Execs: 1000, Finds: 1, Spent: time.Second}}
	for change, c := range map[string]struct {
		apply func(*Traits, *Facts)
		rises bool
	}{
		"rarer edges":       {func(t *Traits, _ *Facts) { t.EdgeRarity++ }, true},
		"rarer classes":     {func(t *Traits, _ *Facts) { t.ClassRarity++ }, true},
		"a find":            {func(_ *Traits, f *Facts) { f.Finds++ }, true},
		"quicker mutants":   {func(_ *Traits, f *Facts) { f.Execs *= 2 }, true},
		"longer loops":      {func(t *Traits, _ *Facts) { t.MeanHits++ }, false},
		"time in vain":      {func(_ *Traits, f *Facts) { f.Spent, f.Execs = 2*f.Spent, 2*f.Execs }, false},
		"a refusal":         {func(_ *Traits, f *Facts) { f.Rounds++ }, false},
		"a round elsewhere": {func(_ *Traits, f *Facts) { f.Uncosted = 3 }, false},
	} {
		newTraits, newFacts := traits, facts
		c.apply(&newTraits, &newFacts)
		before, after := traits.appeal()*facts.record(), newTraits.appeal()*newFacts.record()
		if after == before || after > before != c.rises {
			t.Errorf("%s took the promise from %v to %v", change, before, after)
		}
	}
}

// A client's counts are not checked, and one key that is no number would stop all picks.
func TestAnyHistoryGivesAKeyAndALimit(t *testing.T) {
	for _, count := range []uint64{0, 1, math.MaxUint64} {
		for _, spent := range []time.Duration{math.MinInt64, 0, math.MaxInt64} {
			facts := Facts{History: History{Rounds: count, Execs: count, Finds: count, Spent: spent}, ExecTime: spent}
			s := Auto().NewScheduler()
			s.Add(nil, facts)
			key, limit := s.Board().Score(0), s.Limit(facts.History)
			if !(key > 0) || math.IsInf(key, 0) || limit < firstRound || limit > lastRound {
				t.Errorf("%+v: key %v, limit %v", facts, key, limit)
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
