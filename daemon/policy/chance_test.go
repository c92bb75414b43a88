package policy

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestChanceIsUniformAndSteadyAsSeedsArrive(t *testing.T) {
	const draws = 10000
	near := Neighbours{Seeds: [8]uint32{7}}
	var tenths [10]int
	moved := 0
	for id := range draws {
		before := near.byChance(id, 100)
		tenths[(before.Seeds[0]-1)/10]++
		if near.byChance(id, 110) != before {
			moved++
		}
		if before.Seeds[1] != 0 {
			t.Fatalf("one neighbour became %v", before)
		}
	}
	if slices.Min(tenths[:]) < draws/10*9/10 || moved < draws/14 || moved > draws/9 {
		t.Errorf("the tenths of the seeds were drawn %v times, and %d draws moved to ten new seeds", tenths, moved)
	}
}

// turnOf returns a round on the first of many seeds. Only its neighbours, 1 and 2, have been fuzzed.
func turnOf(t *testing.T, name string, rounds uint64) Turn {
	policy, err := Parse(name)
	testenv.Must(t, err)
	s := policy.NewScheduler()
	s.UseNeighbours(func(int) (Neighbours, bool) { return Neighbours{Seeds: [8]uint32{1 + 1, 1 + 2}}, true })
	for range 100 {
		s.Add(nil, Facts{})
	}
	s.Amend(0, Facts{History: History{Rounds: rounds}})
	s.Amend(1, Facts{History: History{Spent: time.Second}})
	s.Amend(2, Facts{History: History{Spent: time.Second}})
	return s.Begin(s.Schedule().Join(), 0)
}

func TestEachControlReplacesOnlyItsOwnUse(t *testing.T) {
	for _, want := range []arm{
		{"auto", false, false},
		{"chance", true, true},
		{"chance-masks", true, false},
		{"chance-donors", false, true},
	} {
		turn, near := turnOf(t, want.name, 0), []int{1, 2}
		if turn.Donors == nil {
			turn.Donors = turn.Partners
		}
		got := arm{turn.Arm, !slices.Equal(turn.Partners, near), !slices.Equal(turn.Donors, near)}
		if got != want || turn.Score != turn.Terms.promise() || turn.Terms[nearSpentTerm] != 2.2 {
			t.Errorf("got %+v from %+v, want %+v", got, turn, want)
		}
	}
}

func TestArmsTakeTurnsOnASeed(t *testing.T) {
	for rounds, want := range []string{"auto", "chance-masks", "chance-donors", "auto"} {
		if got := turnOf(t, "auto,chance-masks,chance-donors", uint64(rounds)).Arm; got != want {
			t.Errorf("after %d rounds came %s, want %s", rounds, got, want)
		}
	}
	for name, want := range map[string]string{"auto,": "unknown arm", "auto,avg/norm": "unknown arm"} {
		if _, err := Parse(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
