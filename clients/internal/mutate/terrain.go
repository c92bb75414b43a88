package mutate

import (
	"bytes"
	"time"

	"github.com/dsssched/dsssched/shmproto/trace"
)

const (
	allClasses = 0xff
	// An edge that more than common stones hit is taken to be worn out.
	common = 64
	// The edges of a function are numbered together, so those whose numbers differ by at most
	// vicinity are likely to be each other's branches.
	vicinity = 4
	// A stone's arrival shows that mutants are passing its edges.
	effortOfArrival = 40 * time.Millisecond
	// wornEffort is added to a stone's own for the edges that are common.
	wornEffort = 300 * time.Millisecond
)

// terrain is an Explorer's own map: what it has seen of each edge, and how much it has fuzzed there.
type terrain struct {
	unseen  []byte  // the classes of hit count that would be news
	holders []uint8 // stops at common + 1
	efforts []time.Duration
}

func newTerrain(size int) terrain {
	return terrain{bytes.Repeat([]byte{allClasses}, size), make([]uint8, size), make([]time.Duration, size)}
}

// A footprint is what a stone's trace has added to the terrain.
type footprint struct {
	rare       []uint32    // the edges that were not yet common
	news       trace.Trace // the words that no earlier stone had
	hasNewEdge bool
}

// isKeptBy reports whether a run has hit each edge of the news at least about as often.
func (f *footprint) isKeptBy(counts []byte) bool {
	for _, word := range f.news {
		if int(counts[trace.Edge(word)]) < trace.LeastHits(trace.Class(word)) {
			return false
		}
	}
	return true
}

func (t *terrain) add(words trace.Trace) (f footprint) {
	for _, word := range words {
		edge, class := trace.Edge(word), byte(1)<<trace.Class(word)
		if t.unseen[edge]&class != 0 {
			f.news = append(f.news, word)
		}
		t.unseen[edge] &^= class
		f.hasNewEdge = f.hasNewEdge || t.holders[edge] == 0
		if t.holders[edge] < common {
			f.rare = append(f.rare, edge)
		}
		t.holders[edge] = min(t.holders[edge], common) + 1
	}
	t.charge(f.rare, effortOfArrival)
	return f
}

func (t *terrain) charge(edges []uint32, effort time.Duration) {
	for _, edge := range edges {
		t.efforts[edge] += effort
	}
}

// measure returns two sums over a stone's rare edges: of 1 / effort², and of the unhit edges in each
// one's vicinity / effort. All common edges count as one.
func (t *terrain) measure(rare []uint32, spent time.Duration) (squaredFreshness, unreached float64) {
	worn := float64(time.Second) / float64(common*(spent+wornEffort))
	squaredFreshness, unreached = worn*worn, 2*vicinity*worn
	for _, edge := range rare {
		if t.holders[edge] > common {
			continue
		}
		fresh := float64(time.Second) / float64(t.efforts[edge])
		beside := t.holders[edge-min(edge, vicinity) : min(int(edge)+vicinity+1, len(t.holders))]
		squaredFreshness += fresh * fresh
		unreached += fresh * float64(bytes.Count(beside, []byte{0}))
	}
	return squaredFreshness, unreached
}
