// Package coverage decides what is new about a run.
package coverage

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/dsssched/dsssched/asm"
	"github.com/dsssched/dsssched/shmproto"
)

// Edge returns the edge of one word of a trace.
func Edge(word uint32) uint32 { return word >> 3 }

func classBit(word uint32) byte { return 1 << (word & 7) }

// Take classifies a raw map in place and returns its trace, in buffer's memory.
func Take(buffer shmproto.Trace, raw []byte) shmproto.Trace {
	asm.Classify(raw)
	trace := buffer[:0]
	for at := 0; at < len(raw); at += 8 {
		var word uint64
		if at+8 <= len(raw) {
			word = binary.LittleEndian.Uint64(raw[at:])
		} else {
			var last [8]byte
			copy(last[:], raw[at:])
			word = binary.LittleEndian.Uint64(last[:])
		}
		for ; word != 0; word &= word - 1 {
			trace = append(trace, uint32(at*8+bits.TrailingZeros64(word)))
		}
	}
	return trace
}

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
func (m *Map) Add(runs []shmproto.Trace) Novelty {
	type sighting struct {
		classes byte
		runs    int
	}
	novelty := Nothing
	if Agree(runs) {
		for _, word := range runs[0] {
			novelty = max(novelty, m.see(Edge(word), classBit(word)))
		}
		return novelty
	}
	m.varies = true
	edges := map[uint32]sighting{}
	for _, word := range slices.Concat(runs...) {
		s := edges[Edge(word)]
		edges[Edge(word)] = sighting{s.classes | classBit(word), s.runs + 1}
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
func Agree(runs []shmproto.Trace) bool {
	return !slices.ContainsFunc(runs, func(t shmproto.Trace) bool { return !slices.Equal(t, runs[0]) })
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
func (m *Map) Steady(trace shmproto.Trace) shmproto.Trace {
	if !m.varies {
		return trace
	}
	return slices.DeleteFunc(trace, func(word uint32) bool { return m.flickers[Edge(word)] > 0 })
}

// Faults tells crashes, or hangs, apart as AFL does: one is distinct if it has
// an edge that no earlier one had, or lacks an edge that all of them had.
// The zero value is ready to use.
type Faults struct {
	some map[uint32]bool
	all  []uint32
}

// Add records a fault's trace and reports whether it is distinct.
func (f *Faults) Add(trace shmproto.Trace) bool {
	if f.some == nil {
		f.some = map[uint32]bool{}
		for _, word := range trace {
			f.some[Edge(word)] = true
			f.all = append(f.all, Edge(word))
		}
		return true
	}
	some, all := len(f.some), len(f.all)
	for _, word := range trace {
		f.some[Edge(word)] = true
	}
	f.all = slices.DeleteFunc(f.all, func(edge uint32) bool {
		at, _ := slices.BinarySearch(trace, edge<<3)
		return at == len(trace) || Edge(trace[at]) != edge
	})
	return len(f.some) > some || len(f.all) < all
}
