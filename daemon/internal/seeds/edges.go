package seeds

import (
	"math/bits"

	"github.com/dsssched/dsssched/shmproto/trace"
)

// EdgeSet has a bit for each edge.
type EdgeSet []uint64

// Mark adds a trace's edges, and returns how many are new.
func (set *EdgeSet) Mark(t trace.Trace) (fresh int) {
	if len(t) == 0 {
		return 0
	}
	if missing := int(trace.Edge(t[len(t)-1])/64) + 1 - len(*set); missing > 0 {
		*set = append(*set, make([]uint64, missing)...)
	}
	edges := *set
	for _, word := range t {
		if index, bit := trace.Edge(word)/64, uint64(1)<<(trace.Edge(word)%64); edges[index]&bit == 0 {
			edges[index] |= bit
			fresh++
		}
	}
	return fresh
}

// Len returns the number of edges.
func (set EdgeSet) Len() (n int) {
	for _, word := range set {
		n += bits.OnesCount64(word)
	}
	return n
}
