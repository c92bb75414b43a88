package mutate

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// An input's partners cover nearly what it covers. The bytes that it shares with them lead
// there, and the others lead to what it alone reaches. Edits pay best on the latter.
//
// A byte is shared if it lies in a gram, four bytes in a row, that a partner has at any
// offset. So an insertion does not make all that follows it look new.
const (
	gram        = 4
	bitsPerGram = 64 // in the set, which therefore mistakes at most one gram in 64
)

// A mask is the offsets at which edits should land. With none, they land anywhere.
type mask []int32

// The kinds of mask.
const (
	noMask        = iota
	unlikeNearest // the bytes that the nearest partner lacks
	unlikeAll     // the bytes that all partners lack
	aroundFinds   // where the input or a partner was changed into a find
	onFields      // the lowest bytes of what may be offsets and lengths
	towardsEnd    // no list, but a slope: a parser has often got only as far as the last bytes
	maskKinds
)

func (m *Mutator) maskUnshared(partners []Input) {
	nearest, all := m.masks[unlikeNearest][:0], m.masks[unlikeAll][:0]
	if len(partners) > 0 {
		size := 0
		for _, partner := range partners {
			size += len(partner.Bytes)
		}
		m.grams.reset(size)
		m.grams.add(partners[0].Bytes)
		nearest = m.grams.appendUnshared(nearest, m.input.Bytes)
		for _, partner := range partners[1:] {
			m.grams.add(partner.Bytes)
		}
		all = m.grams.appendUnshared(all, m.input.Bytes)
	}
	m.masks[unlikeNearest], m.masks[unlikeAll] = nearest, all
}

// gramSet has a bit for each hash of a gram.
type gramSet struct {
	words    []uint64
	hashBits int
}

func (s *gramSet) reset(grams int) {
	s.hashBits = min(max(bits.Len(uint(max(grams, 1)*bitsPerGram-1)), 10), 26)
	size := 1 << s.hashBits / 64
	s.words = slices.Grow(s.words[:0], size)[:size]
	clear(s.words)
}

func (s *gramSet) bitOf(bytes []byte) (word *uint64, bit uint64) {
	hash := binary.LittleEndian.Uint32(bytes) * 0x9e3779b1 >> (32 - s.hashBits)
	return &s.words[hash/64], 1 << (hash % 64)
}

func (s *gramSet) add(bytes []byte) {
	for ; len(bytes) >= gram; bytes = bytes[1:] {
		word, bit := s.bitOf(bytes)
		*word |= bit
	}
}

func (s *gramSet) appendUnshared(offsets mask, input []byte) mask {
	sharedUntil := 0
	for at := range input {
		if at+gram <= len(input) {
			if word, bit := s.bitOf(input[at:]); *word&bit != 0 {
				sharedUntil = at + gram
			}
		}
		if at >= sharedUntil {
			offsets = append(offsets, int32(at))
		}
	}
	return offsets
}
