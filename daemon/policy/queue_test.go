package policy

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// slowOrder sorts a queue's scored seeds afresh.
func slowOrder(h *Queue) (ids []int) {
	b := h.schedule
	for id := range b.Keys {
		if h.Holds(id) {
			ids = append(ids, id)
		}
	}
	slices.SortStableFunc(ids, func(x, y int) int {
		return cmp.Or(cmp.Compare(b.handicap(x, h.cycle), b.handicap(y, h.cycle)), cmp.Compare(b.Keys[y], b.Keys[x]))
	})
	return ids
}

func TestTournamentAgreesWithSorting(t *testing.T) {
	for _, name := range []string{"auto", "avg/0.125", "flat/none"} {
		p, err := Parse(name)
		if err != nil {
			t.Fatal(err)
		}
		random, s := rand.New(rand.NewPCG(1, 2)), p.NewScheduler()
		queues := []*Queue{s.Schedule().Join(), s.Schedule().Join()}
		var facts []Facts
		var sums []uint64
		for range 4000 { // enough seeds for three levels
			queue := queues[random.IntN(len(queues))]
			switch action := random.IntN(10); {
			case action < 4 || len(facts) == 0:
				facts = append(facts, Facts{Length: random.Uint32N(9)})
				sums = append(sums, random.Uint64N(5))
				s.Add([]uint32{random.Uint32N(500)}, facts[len(facts)-1])
				queue.Hold(len(facts) - 1)
			case action == 4:
				s.Measure(sums, make([]uint32, len(sums)))
			case action == 5:
				if id := random.IntN(len(facts)); queue.Holds(id) {
					queue.Drop(id)
				} else {
					queue.Hold(id)
				}
			case action == 6:
				s.Schedule().Claim(random.IntN(len(facts)), random.IntN(2) == 0)
			default:
				id, ok := s.Due(queue, false)
				want := slowOrder(queue)
				if rivals := queue.Rivals(5); ok != (len(want) > 0) || ok && id != want[0] ||
					!slices.Equal(rivals, want[:len(rivals)]) {
					t.Fatalf("%s: picked %d, %v, with rivals %v; want %v", name, id, ok, rivals,
						want[:min(5, len(want))])
				}
				if ok {
					facts[id].Due = s.Begin(queue, id).Due
					facts[id].History = facts[id].Plus(History{Rounds: 1, Spent: time.Second})
					s.Amend(id, facts[id])
				}
			}
		}
	}
}

func TestAPickReplaysOnlyWhatChanged(t *testing.T) {
	s := Auto().NewScheduler()
	queue := s.Schedule().Join()
	for id := range fan * fan * fan {
		s.Add(nil, Facts{})
		queue.Hold(id)
	}
	id, _ := s.Due(queue, false)
	s.Amend(id, Facts{History: History{Rounds: 1}})
	s.Schedule()
	stale := 0
	for _, m := range slices.Concat(queue.levels...) {
		if m.stale {
			stale++
		}
	}
	if stale != 3 {
		t.Errorf("one round left %d matches to replay, want one at each of 3 levels", stale)
	}
}
