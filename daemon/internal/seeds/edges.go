package seeds

import (
	"math/bits"

	"github.com/dsssched/dsssched/daemon/internal/store"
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

// A RareFilter is given a campaign's traces in order. It passes on the edges that at most Most
// earlier ones hit, which in a large campaign are few. Most must be below 255.
type RareFilter struct {
	Most    uint8
	holders []uint8 // by edge; it stops at Most + 1
	words   []uint32
}

// Bytes returns the memory held.
func (f *RareFilter) Bytes() int64 { return int64(cap(f.holders) + 4*cap(f.words)) }

// Next returns the rare words of the next trace, which are valid until the call after.
// A trace that is known to have none may be left out.
func (f *RareFilter) Next(t store.Trace) trace.Trace {
	words := t.AppendRareWords(f.words[:0], f.holders, f.Most)
	f.words = words
	for i, word := range words {
		edge := int(trace.Edge(word))
		if missing := edge + 1 - len(f.holders); missing > 0 {
			f.holders = append(f.holders, make([]uint8, missing)...)
		}
		if i == 0 || trace.Edge(words[i-1]) != trace.Edge(word) {
			f.holders[edge]++
		}
	}
	return words
}
