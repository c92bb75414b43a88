package store

import (
	"encoding/binary"
	"slices"

	"github.com/dsssched/dsssched/shmproto/trace"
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

// AppendRareWords appends the words whose edges have at most so many holders, which are counted by
// edge. Those past the end have none. Where few words are rare, it is far quicker than AppendWords.
func (t Trace) AppendRareWords(words []uint32, holders []uint8, most uint8) []uint32 {
	for word, rare := uint32(0), false; ; {
		if t, word, rare = t.nextRare(word, holders, most); !rare {
			return words
		}
		words = append(words, word)
	}
}

// nextRare goes on from a word. It calls nothing, and so stays in registers.
//
//go:noinline
func (t Trace) nextRare(word uint32, holders []uint8, most uint8) (rest Trace, rare uint32, found bool) {
	for i := 0; i < len(t); i++ {
		b := uint32(t[i])
		word += b
		// A byte that is not the gap's last has added its mark, which is 1 in the next one's place.
		for shift := uint32(7); b >= 0x80 && i+1 < len(t); shift += 7 {
			i++
			b = uint32(t[i])
			word += (b - 1) << (shift & 31)
		}
		if edge := uint(trace.Edge(word)); edge >= uint(len(holders)) || holders[edge] <= most {
			return t[i+1:], word, true
		}
	}
	return nil, 0, false
}
