package policy

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func slowRarity(traces [][]uint32, id int, bits Bits) (sum float64) {
	for _, position := range bits.Positions(traces[id]) {
		holders := 0
		for _, trace := range traces {
			if slices.Contains(bits.Positions(trace), position) {
				holders++
			}
		}
		if holders <= common {
			sum += 1 / float64(holders)
		}
	}
	return sum
}

func TestRarityEqualsItsDefinitionAndReportsEveryChange(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var r Rarity
	var traces [][]uint32
	var reported []Traits
	for range 3 * common {
		var trace []uint32
		for range random.IntN(25) { // low words become common, and high ones stay rare
			trace = append(trace, random.Uint32N(1+random.Uint32N(1<<random.IntN(12))))
		}
		slices.Sort(trace)
		traces = append(traces, slices.Compact(trace))
		if r.Add(traces[len(traces)-1]); random.IntN(3) == 0 || len(traces) == 3*common {
			for _, id := range r.Changed() {
				if int(id) == len(reported) {
					reported = append(reported, Traits{})
				}
				reported[id] = r.Traits(int(id))
			}
		}
	}
	for id := range traces {
		got, edges, classes := reported[id], slowRarity(traces, id, Edges), slowRarity(traces, id, Classes)
		if math.Abs(got.EdgeRarity-edges) > 1e-5 || math.Abs(got.ClassRarity-classes) > 1e-5 || got.MeanHits < 1 {
			t.Fatalf("seed %d: %+v; want rarities %v and %v", id, got, edges, classes)
		}
	}
	var reversed Rarity
	for _, trace := range slices.Backward(traces) {
		reversed.Add(trace)
	}
	for id := range traces {
		if got := reversed.Traits(len(traces) - 1 - id); got != reported[id] {
			t.Fatalf("seed %d has %+v in one order of arrival and %+v in another", id, reported[id], got)
		}
	}
}
