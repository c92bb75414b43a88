package campaign

import (
	"slices"
	"testing"
	"time"

	"github.com/dsssched/dsssched/shmproto"
)

// exploredShare makes rounds of a thousand executions a millisecond, and returns the explorer's part of their time.
func (f *testFuzzer) exploredShare(rounds int) float64 {
	var explored, all time.Duration
	for range rounds {
		pick := f.take()
		all += pick.Limit
		if pick.Explore {
			explored += pick.Limit
		}
		execs := uint64(pick.Limit.Microseconds())
		f.Done(f.request, Round{Outcome: shmproto.Fuzzed, Time: pick.Limit, Execs: execs})
	}
	return float64(explored) / float64(all)
}

// findIn has the next round of one kind find an edge.
func (f *testFuzzer) findIn(explorersRound bool, entry, edge uint32) {
	pick := f.take()
	for ; pick.Explore != explorersRound; pick = f.take() {
		f.Done(f.request, Round{Outcome: shmproto.Fuzzed, Time: pick.Limit})
	}
	find := seedRecord(entry, "find", string(rune(edge)), 1, edge)
	find.Parent = 1 + pick.Entry
	f.publish(find)
	f.Done(f.request, Round{Outcome: shmproto.Fuzzed, Time: pick.Limit, Finds: 1})
}

func TestExplorersHaveMostOfAStall(t *testing.T) {
	f := attachFuzzer(t, mustOpen(t, configFor(t, "auto")), twinsAndALoner()...)
	f.AllowExploring()
	if share := f.exploredShare(8); share != 0 {
		t.Errorf("explorers had %v of the first rounds", share)
	}
	if share := f.exploredShare(200); share < 0.7 || share > 0.8 {
		t.Errorf("explorers had %v of a stall", share)
	}
	f.findIn(true, 3, 100)
	if share := f.exploredShare(20); share == 0 {
		t.Error("an explorer's own find has ended the stall")
	}
	f.findIn(false, 4, 200)
	if share := f.exploredShare(4); share != 0 {
		t.Errorf("explorers had %v of the rounds after a pick's find", share)
	}
	if s := f.status(); s.Fuzzers[0].ExploredSeconds < 1 || s.Fuzzed != s.Picks {
		t.Errorf("status: %+v", s)
	}
}

func TestAnExplorersRoundIsNotItsSeeds(t *testing.T) {
	r := mustOpen(t, configFor(t, "auto"))
	f, other := attachFuzzer(t, r, twinsAndALoner()...), attachFuzzer(t, r, twinsAndALoner()...)
	if share := other.exploredShare(30); share != 0 {
		t.Errorf("a fuzzer without an explorer was to explore for %v of the time", share)
	}
	before := other.keys()
	f.AllowExploring()
	pick := f.take()
	if best := other.take(); !pick.Explore || best.Name != pick.Name {
		t.Errorf("%+v keeps another fuzzer on %s", pick, best.Name)
	}
	other.end(shmproto.Abandoned)
	f.Done(f.request, Round{Outcome: shmproto.Fuzzed, Time: pick.Limit, Execs: 1000})
	if after := other.keys(); !slices.Equal(before, after) {
		t.Errorf("the keys went from %v to %v", before, after)
	}
}

func TestThePapersPoliciesDoNotExplore(t *testing.T) {
	f := attachFuzzer(t, mustOpen(t, configFor(t, "avg/norm")), twinsAndALoner()...)
	f.AllowExploring()
	f.measured()
	for range 20 {
		if pick := f.take(); pick.Explore {
			t.Fatalf("got %+v", pick)
		}
		f.Done(f.request, Round{Outcome: shmproto.Fuzzed, Time: time.Second, Execs: 1e6})
	}
}
