package matrix

import "github.com/dsssched/dsssched/asm"

const (
	// A strip is 512 consecutive seeds: one cache line of each column.
	stripSeeds = asm.LineBits
	// An odd number, so that columns start in all sets of a cache.
	blockStrips = 9
	blockSeeds  = blockStrips * stripSeeds

	lineWords = len(asm.Line{})
	lineBytes = asm.LineBits / 8
	absent    = ^uint32(0)
)

// A block holds consecutive seeds, with a column only for the positions that
// they set. A column's lines lie together, since memory delivers them so much
// faster than scattered ones.
type block struct {
	startOf []uint32 // by position id: the index of its column's first line, or absent
	idOf    []uint32 // by column
	lines   []asm.Line
	seeds   int
	weights *[blockSeeds]uint32 // each seed's number of set bits

	// recent[i%recentSeeds] has the distances from a recent seed i to these.
	recent *[recentSeeds][blockSeeds]uint32
}

func newBlock() *block {
	return &block{weights: new([blockSeeds]uint32), recent: new([recentSeeds][blockSeeds]uint32)}
}

// add stores the next seed.
func (b *block) add(ids []uint32) {
	b.makeColumns(ids)
	strip, word, bit := cell(b.seeds)
	for _, id := range ids {
		b.lines[b.startOf[id]+strip][word] |= bit
	}
	b.weights[b.seeds] = uint32(len(ids))
	if b.seeds++; b.seeds == blockSeeds {
		b.reallocate(len(b.lines)) // gives back the room for growth
	}
}

func (b *block) makeColumns(ids []uint32) {
	for _, id := range ids {
		for int(id) >= len(b.startOf) {
			b.startOf = append(b.startOf, absent)
		}
		if b.startOf[id] == absent {
			b.startOf[id] = uint32(len(b.idOf) * blockStrips)
			b.idOf = append(b.idOf, id)
		}
	}
	needed := len(b.idOf) * blockStrips
	if needed > cap(b.lines) {
		b.reallocate(needed + needed/2)
	}
	b.lines = b.lines[:needed]
}

func (b *block) reallocate(capacity int) {
	b.lines = append(make([]asm.Line, 0, capacity), b.lines...)
}

// cell says where in each column a seed's bit is.
func cell(seed int) (strip uint32, word int, bit uint32) {
	return uint32(seed / stripSeeds), seed % lineWords, 1 << (seed % stripSeeds / lineWords)
}

// appendColumns appends the starts of the columns that the block has for ids.
func (b *block) appendColumns(columns, ids []uint32) []uint32 {
	for _, id := range ids {
		if int(id) < len(b.startOf) && b.startOf[id] != absent {
			columns = append(columns, b.startOf[id])
		}
	}
	return columns
}

// ids reads a seed back out of the columns.
func (b *block) ids(seed int) []uint32 {
	strip, word, bit := cell(seed)
	ids := make([]uint32, 0, b.weights[seed])
	for column, id := range b.idOf {
		if b.lines[column*blockStrips+int(strip)][word]&bit != 0 {
			ids = append(ids, id)
		}
	}
	return ids
}

// appendUnset appends those of ids that a seed does not set.
func (b *block) appendUnset(unset, ids []uint32, seed int) []uint32 {
	strip, word, bit := cell(seed)
	for _, id := range ids {
		if int(id) >= len(b.startOf) || b.startOf[id] == absent || b.lines[b.startOf[id]+strip][word]&bit == 0 {
			unset = append(unset, id)
		}
	}
	return unset
}

// linesFrom returns the lines such that every column starts with a seed's strip.
func (b *block) linesFrom(seed int) []asm.Line {
	return b.lines[min(seed/stripSeeds, len(b.lines)):]
}

// distances fills dst, which covers whole strips from a seed on, with the
// distances from the row that sets ids. It returns scratch, grown if need be.
func (b *block) distances(dst []uint32, seed int, ids, scratch []uint32) []uint32 {
	scratch = b.appendColumns(scratch[:0], ids)
	asm.ColumnDistances(dst, b.weights[seed:][:len(dst)], int32(len(ids)), b.linesFrom(seed), scratch, nil)
	return scratch
}

func (b *block) bytes() int64 {
	return 4*int64(cap(b.startOf)+cap(b.idOf)+blockSeeds*(1+recentSeeds)) + lineBytes*int64(cap(b.lines))
}

// wholeStrips rounds a number of seeds up.
func wholeStrips(seeds int) int { return (seeds + stripSeeds - 1) / stripSeeds * stripSeeds }
