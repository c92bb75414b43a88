package policy

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// promiseAfter returns the promise of seed 1, which shares an edge with seed 0 and has seed 2 for
// its neighbour, after something has happened.
func promiseAfter(event func(s Scheduler, facts Facts)) float64 {
	facts := Facts{History: History{Rounds: 2, Execs: 1000, Spent: time.Second}, Length: 100}
	s := &autoScheduler{arms: arms[:1]}
	s.UseNeighbours(func(int) (Neighbours, bool) { return Neighbours{Seeds: [8]uint32{1 + 2}}, true })
	for _, trace := range [][]uint32{{1 << 3}, {1 << 3, 2 << 3}, {3 << 3}, {4 << 3}} {
		s.Add(trace, facts)
	}
	event(s, facts)
	s.review(1)
	return s.schedule.Keys[1]
}

func TestPromise(t *testing.T) {
	amend := func(id int, change func(*Facts)) func(Scheduler, Facts) {
		return func(s Scheduler, facts Facts) {
			change(&facts)
			s.Amend(id, facts)
		}
	}
	find := func(parent, word uint32) func(Scheduler, Facts) {
		return func(s Scheduler, _ Facts) { s.Add([]uint32{word}, Facts{Parent: 1 + parent}) }
	}
	inVain := func(f *Facts) { f.Spent, f.Execs = 2*f.Spent, 2*f.Execs }
	before := promiseAfter(func(Scheduler, Facts) {})
	for name, c := range map[string]struct {
		event func(Scheduler, Facts)
		sign  int
	}{
		"its neighbour's find":         {find(2, 9<<3), 0},
		"a stranger's find":            {find(3, 9<<3), 0},
		"a find with its edge":         {find(3, 2<<3), -1},
		"a find beside its edge":       {find(3, 5<<3), -1},
		"time on it":                   {amend(1, inVain), -1},
		"time on a seed with its edge": {amend(0, inVain), -1},
		"time on its neighbour":        {amend(2, inVain), 0},
		"time on a stranger":           {amend(3, inVain), 0},
		"quicker mutants":              {amend(1, func(f *Facts) { f.Execs *= 2 }), 1},
		"trimming":                     {amend(1, func(f *Facts) { f.Length-- }), 1},
		"many refusals":                {amend(1, func(f *Facts) { f.Rounds += 100 }), -1},
	} {
		if after := promiseAfter(c.event); cmp.Compare(after, before) != c.sign {
			t.Errorf("%s took the promise from %v to %v", name, before, after)
		}
	}
}

func TestAPioneerIsAFindWithANewEdge(t *testing.T) {
	s := &autoScheduler{arms: arms[:1]}
	s.Add([]uint32{1 << 3}, Facts{})
	s.Add([]uint32{2 << 3}, Facts{Parent: 1})
	s.Add([]uint32{2<<3 | 1}, Facts{Parent: 1})
	for id, want := range []float64{1, 2, 1} {
		if got := s.terms(id)[pioneerTerm]; got != want {
			t.Errorf("seed %d has the term %v, want %v", id, got, want)
		}
	}
}

func TestLazyPicksEqualThoseFromFreshKeys(t *testing.T) {
	random, s := rand.New(rand.NewPCG(1, 2)), &autoScheduler{arms: arms[:1]}
	queue := s.Schedule().Join()
	var facts []Facts
	add := func(parent uint32) {
		facts = append(facts, Facts{Parent: parent, Length: random.Uint32N(1000)})
		s.Add(randomTrace(random), facts[len(facts)-1])
		queue.Hold(len(facts) - 1)
	}
	for range 20 {
		add(0)
	}
	for range 600 {
		id, _ := s.Due(queue, false)
		fresh := *s
		fresh.seeds = slices.Clone(s.seeds)
		fresh.schedule = Schedule{Ranking: Ranking{Keys: make([]float64, len(facts))}}
		for other := range facts {
			fresh.review(other)
		}
		if keys := fresh.schedule.Keys; keys[id] != slices.Max(keys) {
			t.Fatalf("picked seed %d with a promise of %v, where the highest is %v", id, keys[id], slices.Max(keys))
		}
		facts[id].History = facts[id].Plus(History{Rounds: 1, Spent: s.Limit(facts[id].History)})
		s.Amend(id, facts[id])
		if random.IntN(4) == 0 {
			add(uint32(1 + id))
		}
	}
}

// A client's counts are not checked, and one key that is no number would stop all picks.
func TestAnyHistoryGivesAKeyAndALimit(t *testing.T) {
	for _, count := range []uint64{0, 1, math.MaxUint64} {
		for _, spent := range []time.Duration{math.MinInt64, 0, math.MaxInt64} {
			facts := Facts{History: History{Rounds: count, Execs: count, Finds: count, Spent: spent}, ExecTime: spent}
			s := Auto().NewScheduler()
			s.Add([]uint32{8}, facts)
			s.Add([]uint32{8}, facts)
			key, limit := s.Schedule().Score(0), s.Limit(facts.History)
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
