package campaign

import (
	"slices"
	"testing"

	"github.com/dsssched/dsssched/shmproto"
)

func TestAFindCountsForItsRoundEvenIfItComesLate(t *testing.T) {
	var told [][2]int
	config := configFor(t, "auto")
	config.OnPickEnd = func(pick Pick, _ Round) { told = append(told, [2]int{pick.EdgeFinds, pick.NewEdges}) }
	f := attachFuzzer(t, mustOpen(t, config), seedRecord(0, "seed", "0", 1))
	find := func(parent *Pick, entry uint32, edges ...uint32) *shmproto.Record {
		record := seedRecord(entry, "find", "find"+string(rune('a'+entry)), edges...)
		record.Parent = 1 + parent.Entry
		f.publish(record)
		return record
	}
	done := func(finds uint64) { f.Done(f.request, Round{Outcome: shmproto.Fuzzed, Finds: finds}) }

	first := f.take()
	f.publish(trimmed(find(first, 1, 1, 2, 3), "b"))
	find(first, 2, 2)
	done(3)
	second := f.take()
	find(first, 3, 4)
	find(second, 4, 5, 6, 7, 8)
	done(1)
	want := [][2]int{{2, 3}, {1, 4}}
	if !slices.Equal(told, want) {
		t.Errorf("the finds with new edges, and those edges, were %v, want %v", told, want)
	}

	f.take()
	done(1) // a find that never comes
	f.Detach()
	if len(told) != 3 {
		t.Errorf("three rounds were told as %v", told)
	}
}
