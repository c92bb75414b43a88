package seeds

import "math/bits"

// EdgeSet has a bit for each edge.
type EdgeSet []uint64

// Mark adds a trace's edges, and returns how many are new.
func (set *EdgeSet) Mark(trace []uint32) (fresh int) {
	if len(trace) == 0 {
		return 0
	}
	if missing := int(trace[len(trace)-1]>>3/64) + 1 - len(*set); missing > 0 {
		*set = append(*set, make([]uint64, missing)...)
	}
	edges := *set
	for _, word := range trace {
		if index, bit := word>>3/64, uint64(1)<<(word>>3%64); edges[index]&bit == 0 {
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
