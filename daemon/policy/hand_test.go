package policy

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// slowOrder sorts a hand's scored seeds afresh.
func slowOrder(h *Hand) (ids []int) {
	b := h.board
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
		hands := []*Hand{s.Board().Join(), s.Board().Join()}
		var facts []Facts
		var sums []uint64
		for range 4000 { // enough seeds for three levels
			hand := hands[random.IntN(len(hands))]
			switch action := random.IntN(10); {
			case action < 4 || len(facts) == 0:
				facts = append(facts, Facts{Length: random.Uint32N(9)})
				sums = append(sums, random.Uint64N(5))
				s.Add([]uint32{random.Uint32N(500)}, facts[len(facts)-1])
				hand.Hold(len(facts) - 1)
			case action == 4:
				s.Measure(sums, make([]uint32, len(sums)))
			case action == 5:
				if id := random.IntN(len(facts)); hand.Holds(id) {
					hand.Drop(id)
				} else {
					hand.Hold(id)
				}
			case action == 6:
				s.Board().Claim(random.IntN(len(facts)), random.IntN(2) == 0)
			default:
				id, ok := s.Due(hand, false)
				want := slowOrder(hand)
				if rivals := hand.Rivals(5); ok != (len(want) > 0) || ok && id != want[0] || !slices.Equal(rivals, want[:len(rivals)]) {
					t.Fatalf("%s: picked %d, %v, with rivals %v; want %v", name, id, ok, rivals, want[:min(5, len(want))])
				}
				if ok {
					facts[id].Due = s.Begin(hand, id).Due
					facts[id].History = facts[id].Plus(History{Rounds: 1, Spent: time.Second})
					s.Amend(id, facts[id])
				}
			}
		}
	}
}

func TestAPickReplaysOnlyWhatChanged(t *testing.T) {
	s := Auto().NewScheduler()
	hand := s.Board().Join()
	for id := range fan * fan * fan {
		s.Add(nil, Facts{})
		hand.Hold(id)
	}
	id, _ := s.Due(hand, false)
	s.Amend(id, Facts{History: History{Rounds: 1}})
	s.Board()
	stale := 0
	for _, m := range slices.Concat(hand.levels...) {
		if m.stale {
			stale++
		}
	}
	if stale != 3 {
		t.Errorf("one round left %d matches to replay, want one at each of 3 levels", stale)
	}
}
