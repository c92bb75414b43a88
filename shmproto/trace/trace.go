// Package trace holds the coverage of one input, in the sparse form that the fuzzers, the
// daemon and the tools share.
package trace

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"

	"github.com/dsssched/dsssched/asm"
)

// A Trace is the positions of the set bits of AFL's classified map, strictly ascending. Each
// word is an edge and a class; classes 0 to 7 stand for 1, 2, 3, 4–7, 8–15, 16–31, 32–127 and
// 128 or more hits.
type Trace []uint32

const classBits = 3

// Word returns the word for an edge that was hit as often as a class says.
func Word(edge uint32, class int) uint32 { return edge<<classBits | uint32(class) }

// Edge returns the edge of a word.
func Edge(word uint32) uint32 { return word >> classBits }

// Class returns the class of a word, from 0 to 7.
func Class(word uint32) int { return int(word & (1<<classBits - 1)) }

// LeastHits returns the smallest hit count of a class.
func LeastHits(class int) int { return [...]int{1, 2, 3, 4, 8, 16, 32, 128}[class] }

// Take classifies a map of raw hit counts in place, and returns its trace in buffer's memory.
func Take(buffer Trace, counts []byte) Trace {
	asm.Classify(counts)
	return appendClasses(buffer[:0], 0, counts)
}

// FromCounts returns the trace of a map of raw hit counts, which it leaves as it is.
func FromCounts(counts []byte) Trace {
	t := Trace{}
	piece := make([]byte, min(len(counts), 4096)) // a whole map can have megabytes
	for first := 0; first < len(counts); first += len(piece) {
		classes := piece[:copy(piece, counts[first:])]
		asm.Classify(classes)
		t = appendClasses(t, first, classes)
	}
	return t
}

// FromClasses returns the trace of a map that is already classified.
func FromClasses(classes []byte) Trace { return appendClasses(Trace{}, 0, classes) }

// appendClasses appends the words of a part of a map, which begins with the edge first.
func appendClasses(t Trace, first int, classes []byte) Trace {
	const step = 8
	for ; len(classes) >= step; classes, first = classes[step:], first+step {
		for set := binary.LittleEndian.Uint64(classes); set != 0; set &= set - 1 {
			t = append(t, Word(uint32(first), 0)+uint32(bits.TrailingZeros64(set)))
		}
	}
	if len(classes) == 0 {
		return t
	}
	var padded [step]byte
	copy(padded[:], classes)
	return appendClasses(t, first, padded[:])
}

// Edges returns the ascending edges of the trace, without their classes.
func (t Trace) Edges() []uint32 {
	edges := make([]uint32, len(t))
	for i, word := range t {
		edges[i] = Edge(word)
	}
	return slices.Compact(edges)
}

// Difference yields what a has and b lacks. Both are ascending: two traces, or their edges.
func Difference(a, b []uint32) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		rest := b
		for _, word := range a {
			for len(rest) > 0 && rest[0] < word {
				rest = rest[1:]
			}
			if (len(rest) == 0 || rest[0] != word) && !yield(word) {
				return
			}
		}
	}
}

// Distance is the Hamming distance: it counts what only one of two ascending lists has.
func Distance(a, b []uint32) int {
	onlyA := 0
	for range Difference(a, b) {
		onlyA++
	}
	shared := len(a) - onlyA
	return onlyA + len(b) - shared
}
