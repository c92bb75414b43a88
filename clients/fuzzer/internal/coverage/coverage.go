// Package coverage decides what is new about a run.
package coverage

import (
	"bytes"
	"math/bits"
	"slices"

	"github.com/dsssched/dsssched/asm"
	"github.com/dsssched/dsssched/shmproto/trace"
)

func classBit(word uint32) byte { return 1 << trace.Class(word) }

// Novelty is what an input adds to the queue's coverage.
type Novelty int

// From least to most.
const (
	Nothing Novelty = iota
	NewCount
	NewEdge
)

const (
	allClasses = 0xff
	// An edge that no kept input reaches is given up after this many inputs
	// showed it only some of the time. Giving up at once would hide the input
	// that reaches it reliably.
	maxFlickers = 3
)

// A Map is the coverage of the queue, less the edges that cannot be trusted.
type Map struct {
	unseen   []byte // for each edge, the classes that would be news
	flickers []uint8
	unstable int
	varies   bool // some calibration's runs have differed
}

// NewMap returns an empty Map for a target's map size.
func NewMap(size int) *Map {
	return &Map{unseen: bytes.Repeat([]byte{allClasses}, size), flickers: make([]uint8, size)}
}

// Promising reports whether a raw map shows anything new. It is the only work
// that most runs need.
func (m *Map) Promising(raw []byte) bool { return asm.NewBits(raw, m.unseen) }

// Add merges the traces of several runs of one input. Only what all of them
// agree on counts as new; edges on which they differ become unstable.
func (m *Map) Add(runs []trace.Trace) Novelty {
	type sighting struct {
		classes byte
		runs    int
	}
	novelty := Nothing
	if Agree(runs) {
		for _, word := range runs[0] {
			novelty = max(novelty, m.see(trace.Edge(word), classBit(word)))
		}
		return novelty
	}
	m.varies = true
	edges := map[uint32]sighting{}
	for _, word := range slices.Concat(runs...) {
		s := edges[trace.Edge(word)]
		edges[trace.Edge(word)] = sighting{s.classes | classBit(word), s.runs + 1}
	}
	for edge, s := range edges {
		always, virgin := s.runs == len(runs), m.unseen[edge] == allClasses
		switch {
		case always && bits.OnesCount8(s.classes) == 1:
			novelty = max(novelty, m.see(edge, s.classes))
		case always && virgin:
			novelty = NewEdge
			m.mask(edge)
		case virgin && m.flickers[edge] < maxFlickers-1:
			m.flickers[edge]++
		default:
			m.mask(edge)
		}
	}
	return novelty
}

// Agree reports whether all runs have the same trace.
func Agree(runs []trace.Trace) bool {
	return !slices.ContainsFunc(runs, func(t trace.Trace) bool { return !slices.Equal(t, runs[0]) })
}

func (m *Map) see(edge uint32, class byte) Novelty {
	before := m.unseen[edge]
	m.unseen[edge] &^= class
	switch {
	case before == allClasses:
		return NewEdge
	case before&class != 0:
		return NewCount
	}
	return Nothing
}

func (m *Map) mask(edge uint32) {
	if m.flickers[edge] != maxFlickers {
		m.unstable++
	}
	m.unseen[edge], m.flickers[edge] = 0, maxFlickers
}

// Unstable returns the number of masked edges.
func (m *Map) Unstable() int { return m.unstable }

// Stability is AFL's measure: of the edges that any calibration has seen, the share that
// has never varied. It also returns the number that have.
func (m *Map) Stability() (share float64, varied int) {
	seen := 0
	for edge, flickers := range m.flickers {
		if flickers > 0 {
			varied++
		}
		if flickers > 0 || m.unseen[edge] != allClasses {
			seen++
		}
	}
	return 1 - float64(varied)/float64(max(seen, 1)), varied
}

// Steady removes from a trace, in place, the edges that have ever varied.
func (m *Map) Steady(t trace.Trace) trace.Trace {
	if !m.varies {
		return t
	}
	return slices.DeleteFunc(t, func(word uint32) bool { return m.flickers[trace.Edge(word)] > 0 })
}

// Findings tells crashes, or hangs, apart as AFL does: one is distinct if it has
// an edge that no earlier one had, or lacks an edge that all of them had.
// The zero value is ready to use.
type Findings struct {
	some map[uint32]bool
	all  []uint32
}

// Add records a finding's trace and reports whether it is distinct.
func (f *Findings) Add(t trace.Trace) bool {
	edges := t.Edges()
	first := f.some == nil
	if first {
		f.some, f.all = map[uint32]bool{}, slices.Clone(edges)
	}
	some, all := len(f.some), len(f.all)
	for _, edge := range edges {
		f.some[edge] = true
	}
	f.all = slices.DeleteFunc(f.all, func(edge uint32) bool {
		_, has := slices.BinarySearch(edges, edge)
		return !has
	})
	return first || len(f.some) > some || len(f.all) < all
}
