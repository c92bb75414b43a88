package coverage

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/trace"
)

const mapSize = 77 // not a whole number of words

// hits is a raw map, as pairs of an edge and its count.
func hits(pairs ...int) []byte {
	raw := make([]byte, mapSize)
	for pair := range slices.Chunk(pairs, 2) {
		raw[pair[0]] = byte(pair[1])
	}
	return raw
}

func traceOf(pairs ...int) dss.Trace { return dss.FromCounts(hits(pairs...)) }

func TestAgreesWithASetOfEdgesAndClasses(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	m, edges, words := NewMap(mapSize), map[uint32]bool{}, map[uint32]bool{}
	for range 2000 {
		raw := hits(random.IntN(mapSize), random.IntN(256), random.IntN(mapSize), random.IntN(9))
		want, novelty := dss.FromCounts(raw), Nothing
		for _, word := range want {
			if !edges[trace.Edge(word)] {
				novelty = NewEdge
			} else if !words[word] {
				novelty = max(novelty, NewCount)
			}
			edges[trace.Edge(word)], words[word] = true, true
		}
		if m.Promising(raw) != (novelty != Nothing) {
			t.Fatalf("%v: Promising is wrong; the novelty is %v", want, novelty)
		}
		if added := m.Add([]dss.Trace{want, want}); added != novelty {
			t.Fatalf("%v: novelty %v, want %v", want, added, novelty)
		}
	}
}

func TestEdgeWithAVaryingCountIsNewOnce(t *testing.T) {
	m := NewMap(mapSize)
	if got := m.Add([]dss.Trace{traceOf(5, 1), traceOf(5, 2)}); got != NewEdge || m.Unstable() != 1 {
		t.Errorf("novelty %v, %d unstable", got, m.Unstable())
	}
	if m.Promising(hits(5, 100)) {
		t.Error("another count of a masked edge is promising")
	}
	if got := m.Steady(traceOf(5, 1, 6, 1)); !slices.Equal(got, traceOf(6, 1)) {
		t.Errorf("steady: %v", got)
	}
}

func TestFlickeringEdge(t *testing.T) {
	flickering := []dss.Trace{traceOf(9, 1), traceOf()}
	t.Run("is given up in the end", func(t *testing.T) {
		m := NewMap(mapSize)
		for i := range maxFlickers {
			if !m.Promising(hits(9, 1)) || m.Add(flickering) != Nothing {
				t.Fatalf("flicker %d", i)
			}
		}
		if m.Promising(hits(9, 1)) || m.Unstable() != 1 {
			t.Error("it is not masked")
		}
	})
	t.Run("still counts for an input that always reaches it", func(t *testing.T) {
		m := NewMap(mapSize)
		m.Add(flickering)
		if got := m.Add([]dss.Trace{traceOf(9, 1), traceOf(9, 1)}); got != NewEdge {
			t.Error(got)
		}
	})
}

func TestFindingsAreDistinctByEdges(t *testing.T) {
	var findings Findings
	for i, c := range []struct {
		trace    dss.Trace
		distinct bool
	}{
		{traceOf(1, 1, 2, 1), true},
		{traceOf(1, 1, 2, 50), false},
		{traceOf(1, 1, 2, 1, 3, 1), true},
		{traceOf(1, 1, 3, 1), true},
		{traceOf(1, 1), false},
		{traceOf(), true},
	} {
		if got := findings.Add(c.trace); got != c.distinct {
			t.Errorf("fault %d: distinct is %v", i, got)
		}
	}
}

func TestStabilityCountsEveryEdgeThatVaried(t *testing.T) {
	m := NewMap(8)
	// Edges 1 and 2 are steady, 3 varies in its count, and 4 shows in one run only.
	m.Add([]shmproto.Trace{{1 << 3, 2 << 3, 3 << 3}, {1 << 3, 2 << 3, 3<<3 | 1, 4 << 3}})
	if share, varied := m.Stability(); share != 0.5 || varied != 2 {
		t.Errorf("stability %v, with %d edges that varied", share, varied)
	}
}
