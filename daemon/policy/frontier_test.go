package policy

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func slowFreshness(traces [][]uint32, efforts []time.Duration, id int) float64 {
	sum := math.Pow(common*efforts[id].Seconds(), -2)
	for _, edge := range Edges.Positions(traces[id]) {
		holders, effort := 0, untouched
		for other, trace := range traces {
			if slices.Contains(Edges.Positions(trace), edge) {
				holders++
				effort += efforts[other]
			}
		}
		if holders <= common {
			sum += math.Pow(effort.Seconds(), -2)
		}
	}
	return math.Sqrt(sum)
}

// In a random trace low edges become common, high ones stay rare, and a run crosses pages.
func randomTrace(random *rand.Rand) (trace []uint32) {
	for range random.IntN(12) {
		trace = append(trace, random.Uint32N(1+random.Uint32N(1<<random.IntN(14))))
	}
	for edge := pageEdges - random.Uint32N(9); random.IntN(4) != 0; edge++ {
		trace = append(trace, edge<<3)
	}
	slices.Sort(trace)
	return slices.Compact(trace)
}

func TestFreshnessEqualsItsDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var f frontier
	var traces [][]uint32
	var efforts []time.Duration
	seen := map[uint32]bool{}
	for id := range 4 * common {
		trace, known := randomTrace(random), len(seen)
		for _, word := range trace {
			seen[word>>3] = true
		}
		if hasNewEdge := f.add(trace); hasNewEdge != (len(seen) > known) {
			t.Fatalf("seed %d brought %d new edges, and add says %v", id, len(seen)-known, hasNewEdge)
		}
		traces, efforts = append(traces, trace), append(efforts, 0)
		for _, charged := range []int{id, random.IntN(id + 1)} {
			change := time.Duration(1+random.IntN(100)) * time.Millisecond
			f.charge(charged, change)
			efforts[charged] += change
		}
		asked := random.IntN(id + 1)
		if got, want := f.freshness(asked, efforts[asked]), slowFreshness(traces, efforts, asked); math.Abs(got/want-1) > 1e-9 {
			t.Fatalf("among %d seeds, seed %d has a freshness of %v, want %v", id+1, asked, got, want)
		}
	}
}
