package policy

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func slowMeasure(traces [][]uint32, efforts []time.Duration, id int) (freshness, unreached float64) {
	holders, spent := map[int]int{}, map[int]time.Duration{}
	for other, trace := range traces {
		for _, edge := range Edges.Positions(slices.Clone(trace)) {
			holders[int(edge)]++
			spent[int(edge)] += efforts[other]
		}
	}
	worn := common * efforts[id].Seconds()
	squares, unreached := math.Pow(worn, -2), 2*vicinity/worn
	for _, position := range Edges.Positions(slices.Clone(traces[id])) {
		edge := int(position)
		if holders[edge] > common {
			continue
		}
		effort := (untouched + spent[edge]).Seconds()
		squares += math.Pow(effort, -2)
		for other := edge - vicinity; other <= edge+vicinity; other++ {
			if holders[other] == 0 {
				unreached += 1 / effort
			}
		}
	}
	return math.Sqrt(squares), unreached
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

func TestMeasuresEqualTheirDefinitions(t *testing.T) {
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
		freshness, unreached := f.measure(asked, efforts[asked])
		wantFreshness, wantUnreached := slowMeasure(traces, efforts, asked)
		if math.Abs(freshness/wantFreshness-1) > 1e-9 || math.Abs(unreached/wantUnreached-1) > 1e-9 {
			t.Fatalf("among %d seeds, seed %d measures %v and %v, want %v and %v",
				id+1, asked, freshness, unreached, wantFreshness, wantUnreached)
		}
	}
}
