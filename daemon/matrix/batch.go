package matrix

import (
	"bytes"

	"github.com/dsssched/dsssched/asm"
)

const (
	// Taller columns spread the cost of fetching an old seed over more new ones,
	// until the columns fall out of the cache.
	batchStrips = 4
	batchSeeds  = batchStrips * stripSeeds
	batchBytes  = 64 << 20

	// A tile has the columns of the ids in one word of a bitmap.
	tileColumns = 64
)

// A batch holds new seeds twice: as the words of their bitmaps that are not zero,
// and by column, with a bit for each seed.
type batch struct {
	seeds   int
	weights batchRow // the distances from the empty seed
	words   []word
	starts  [batchSeeds + 1]int // of each seed's words

	tileOf  []uint32 // by a word's index: 1 + its tile, or 0 if no seed has it
	tiles   int
	startOf []uint32 // by position id: its column's first line, or noColumn if it is empty
	lines   []asm.Line
	common  bitmap // the ids that most of the seeds set
}

// A batchRow has a distance to each seed of a batch.
type batchRow [batchSeeds]uint32

type word struct {
	index uint32
	bits  uint64
}

// fill takes as many of the rows as fit.
func (b *batch) fill(m *Matrix, rows [][]uint32) {
	b.seeds, b.tiles = 0, 0
	b.words, b.tileOf = b.words[:0], b.tileOf[:0]
	for _, row := range rows[:min(len(rows), batchSeeds)] {
		if b.mostColumnBytes(m.Positions(), len(row)) > max(batchBytes, m.cacheLimit) {
			break
		}
		m.probe = m.positions.bitmap(m.probe, row)
		b.add(m.probe, len(row))
		// Unless it takes enough seeds, a batch is not worth its sweep.
		if b.seeds >= leastBatch && b.bytes(b.seeds+1) > batchBytes {
			break
		}
	}
	b.makeColumns()
}

// bytes estimates the memory that the words so far take with so many seeds.
func (b *batch) bytes(seeds int) int {
	const wordBytes = 16
	return wordBytes*len(b.words) + b.tiles*tileColumns*wholeStrips(seeds)/8
}

// mostColumnBytes bounds the columns after one more seed of this weight, in a matrix
// that has so many positions without it.
func (b *batch) mostColumnBytes(positions, weight int) int64 {
	tiles := min(b.tiles+weight, (positions+weight)/tileColumns+1)
	return int64(tiles) * tileColumns * int64(wholeStrips(b.seeds+1)/8)
}

func (b *batch) add(ids bitmap, weight int) {
	b.tileOf = append(b.tileOf, make([]uint32, len(ids)-len(b.tileOf))...)
	for i, bits := range ids {
		if bits == 0 {
			continue
		}
		b.words = append(b.words, word{uint32(i), bits})
		if b.tileOf[i] == 0 {
			b.tiles++
			b.tileOf[i] = uint32(b.tiles)
		}
	}
	b.weights[b.seeds] = uint32(weight)
	b.seeds++
	b.starts[b.seeds] = len(b.words)
}

// bitmap returns the ids of the batch's k'th seed, in dst if it has room.
func (b *batch) bitmap(dst bitmap, k int) bitmap {
	dst = dst.cleared(tileColumns * len(b.tileOf))
	for _, w := range b.words[b.starts[k]:b.starts[k+1]] {
		dst[w.index] = w.bits
	}
	return dst
}

func (b *batch) height() int { return wholeStrips(b.seeds) / stripSeeds }

// makeColumns writes each word where a transposition turns it into a bit of 64
// columns, which is far quicker than setting those bits one by one.
func (b *batch) makeColumns() {
	height := b.height()
	lines := b.tiles * tileColumns * height
	b.lines = withRoom(b.lines[:0], lines)[:lines]
	clear(b.lines)
	for k := range b.seeds {
		strip, lane, bit := k/stripSeeds, k%int(lineWords), k%stripSeeds/int(lineWords)
		for _, w := range b.words[b.starts[k]:b.starts[k+1]] {
			at := (int(b.tileOf[w.index]-1)*tileColumns+bit)*height + strip
			b.lines[at][lane] = uint32(w.bits)
			b.lines[at+squareLines*height][lane] = uint32(w.bits >> 32)
		}
	}

	b.startOf = resized(b.startOf, tileColumns*len(b.tileOf))
	b.common = b.common.cleared(len(b.startOf))
	for i, tile := range b.tileOf {
		starts := b.startOf[i*tileColumns:][:tileColumns]
		if tile == 0 {
			for c := range starts {
				starts[c] = noColumn
			}
			continue
		}
		first := int(tile-1) * tileColumns * height
		for strip := range height {
			transpose(b.lines[first+strip:], height)
			transpose(b.lines[first+strip+squareLines*height:], height)
		}
		b.common[i] = b.nameColumns(starts, first)
	}
}

// nameColumns finds the starts of a tile's columns, and returns a bit for each that
// most seeds set. The edges of one path through a function get adjacent ids and
// equal columns. Those share one start, so that all but the first are read from
// the nearest cache.
func (b *batch) nameColumns(starts []uint32, first int) (common uint64) {
	var zeros [batchSeeds / 8]byte
	height := b.height()
	empty := zeros[:height*lineBytes]
	start, last, setters := noColumn, empty, 0
	for c := range starts {
		column := asBytes(b.lines[first+c*height:][:height])
		if !bytes.Equal(column, last) {
			start, last, setters = uint32(first+c*height), column, asm.Hamming(column, empty)
		}
		starts[c] = start
		if setters == 0 {
			starts[c] = noColumn
		}
		if 2*setters > b.seeds {
			common |= 1 << c
		}
	}
	return common
}

// columns returns the columns that the batch has for ids, in dst if it has room.
func (b *batch) columns(dst []uint32, ids gapList) []uint32 {
	dst = resized(dst, len(ids))
	return dst[:ids.lookUp(dst, b.startOf)]
}

// toColumns replaces ids, which are those of the batch's own seeds, by their columns.
func (b *batch) toColumns(ids []uint32) {
	startOf := b.startOf
	for k, id := range ids {
		ids[k] = startOf[id]
	}
}
