package store

import (
	"encoding/binary"
	"slices"
)

// Trace is a trace as the file has it: the gaps between its words, as varints. That is
// about a third of its size.
type Trace []byte

// AppendTrace appends the stored form of strictly ascending words.
func AppendTrace(t Trace, words []uint32) Trace {
	n := len(t)
	t = slices.Grow(t, binary.MaxVarintLen32*len(words))
	t = t[:cap(t)]
	var previous uint32
	for _, word := range words {
		gap := word - previous
		previous = word
		for ; gap >= 0x80; gap >>= 7 {
			t[n] = byte(gap) | 0x80
			n++
		}
		t[n] = byte(gap)
		n++
	}
	return t[:n]
}

// AppendWords appends the trace's words.
func (t Trace) AppendWords(words []uint32) []uint32 {
	n := len(words)
	words = slices.Grow(words, len(t))[:n+len(t)]
	var word, shift uint32
	for _, b := range t { // without a branch, since gaps of one byte and of two alternate at random
		more := uint32(b >> 7)
		word += uint32(b&0x7f) << (shift & 31)
		words[n] = word
		n += int(1 - more)
		shift = (shift + 7) & -more
	}
	return words[:n]
}
