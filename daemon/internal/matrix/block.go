package matrix

import (
	"slices"

	"github.com/dsssched/dsssched/asm"
)

const (
	stripSeeds  = asm.ColumnBits
	columnWords = stripSeeds / 32
	blockStrips = 8
	blockSeeds  = blockStrips * stripSeeds

	absent = ^uint32(0)
)

// A strip holds 512 consecutive seeds, one cache line for each column.
type strip struct {
	words   []uint32
	weights *[stripSeeds]uint32 // each seed's number of set bits

	// recent[i%recentSeeds] has the distances from a recent seed i to these.
	recent *[recentSeeds][stripSeeds]uint32
}

// A block is up to eight strips that lay their columns out alike, so a row is
// translated to offsets once for all of them. It has a column only for the
// positions that its own seeds set.
type block struct {
	offsetOf []uint32 // by position id: where the column starts in each strip, or absent
	idOf     []uint32 // by column
	strips   []strip
	seeds    int
}

// add stores the next seed.
func (b *block) add(ids []uint32) {
	if b.seeds%stripSeeds == 0 {
		b.strips = append(b.strips, strip{weights: new([stripSeeds]uint32), recent: new([recentSeeds][stripSeeds]uint32)})
	}
	b.makeColumns(ids)
	s, word, bit := b.cell(b.seeds)
	for _, id := range ids {
		s.words[b.offsetOf[id]+word] |= bit
	}
	s.weights[b.seeds%stripSeeds] = uint32(len(ids))
	if b.seeds++; b.seeds == blockSeeds {
		b.trim()
	}
}

func (b *block) makeColumns(ids []uint32) {
	for _, id := range ids {
		for int(id) >= len(b.offsetOf) {
			b.offsetOf = append(b.offsetOf, absent)
		}
		if b.offsetOf[id] == absent {
			b.offsetOf[id] = uint32(len(b.idOf) * columnWords)
			b.idOf = append(b.idOf, id)
		}
	}
	for i := range b.strips {
		s := &b.strips[i]
		s.words = append(s.words, make([]uint32, len(b.idOf)*columnWords-len(s.words))...)
	}
}

// trim gives back the room for growth, which a full block no longer needs.
func (b *block) trim() {
	for i := range b.strips {
		b.strips[i].words = slices.Clone(b.strips[i].words)
	}
}

// cell says where in each column a seed's bit is.
func (b *block) cell(seed int) (s strip, word, bit uint32) {
	return b.strips[seed/stripSeeds], uint32(seed % columnWords), 1 << (seed % stripSeeds / columnWords)
}

// appendOffsets appends the offsets of the columns that the block has for ids.
func (b *block) appendOffsets(offsets, ids []uint32) []uint32 {
	for _, id := range ids {
		if int(id) < len(b.offsetOf) && b.offsetOf[id] != absent {
			offsets = append(offsets, b.offsetOf[id])
		}
	}
	return offsets
}

// ids reads a seed back out of the columns.
func (b *block) ids(seed int) []uint32 {
	s, word, bit := b.cell(seed)
	ids := make([]uint32, 0, s.weights[seed%stripSeeds])
	for column, id := range b.idOf {
		if s.words[column*columnWords+int(word)]&bit != 0 {
			ids = append(ids, id)
		}
	}
	return ids
}

// appendUnset appends those of ids that a seed does not set.
func (b *block) appendUnset(unset, ids []uint32, seed int) []uint32 {
	s, word, bit := b.cell(seed)
	for _, id := range ids {
		if int(id) >= len(b.offsetOf) || b.offsetOf[id] == absent || s.words[b.offsetOf[id]+word]&bit == 0 {
			unset = append(unset, id)
		}
	}
	return unset
}

// distances computes those from the row that sets ids to the seeds of strip s,
// with no help from another row. It returns scratch, grown if need be.
func (b *block) distances(dst *[stripSeeds]uint32, s strip, ids, scratch []uint32) []uint32 {
	scratch = b.appendOffsets(scratch[:0], ids)
	asm.ColumnDistances(dst, s.weights, int32(len(ids)), s.words, scratch, nil)
	return scratch
}

func (b *block) bytes() int64 {
	n := 4 * int64(cap(b.offsetOf)+cap(b.idOf))
	for _, s := range b.strips {
		n += 4*int64(cap(s.words)) + 4*stripSeeds*(1+recentSeeds)
	}
	return n
}
