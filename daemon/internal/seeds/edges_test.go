package seeds

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dsssched/dsssched/daemon/internal/store"
	"github.com/dsssched/dsssched/shmproto/trace"
)

func TestRareFilterAgreesWithCounting(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	filter, holders := RareFilter{Most: 3}, map[uint32]int{}
	for range 300 {
		var words, want []uint32
		for range rng.IntN(400) { // clusters, with gaps of every length between them
			words = append(words, 1<<rng.IntN(23)+rng.Uint32N(1<<rng.IntN(10)))
		}
		slices.Sort(words)
		words = slices.Compact(words)
		hit := map[uint32]bool{}
		for _, word := range words {
			if hit[trace.Edge(word)] = true; holders[trace.Edge(word)] <= 3 {
				want = append(want, word)
			}
		}
		for edge := range hit {
			holders[edge]++
		}
		if got := filter.Next(store.AppendTrace(nil, words)); !slices.Equal(got, want) {
			t.Fatalf("of %v it passed %v, want %v", words, got, want)
		}
	}
}
