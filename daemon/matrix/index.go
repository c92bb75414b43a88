package matrix

import (
	"math/bits"
	"slices"

	"github.com/dsssched/dsssched/asm"
)

const (
	// A position gets a column once more than one seed in so many changes it.
	// The column then takes about the memory of the list, and far less time.
	seedsPerChange = 64

	// Each Row indexes this part of the seeds that are not yet indexed. That costs
	// about as much as scanning them, so a few rows between batches waste little.
	catchUpPart = 8

	// Any list costs a row a pass over the tree, so an index has only columns if it
	// then stays within both of these.
	mostPlainBytes = 128 << 20
	plainTimesTree = 8

	// One step makes so many bytes of columns, whose fresh pages are slow to come by.
	stepBytes = 32 << 20

	// Every position has an entry in lists and one in startOf, and a bit for each
	// seed of the strip that is being indexed.
	sliceHeader           = 24
	indexBytesPerPosition = sliceHeader + 4 + stripSeeds/8
)

// An index turns the tree of the first seeds around: it says for each position
// which seeds differ there from their bases. A position that many change has a
// column instead, with a bit for every seed that sets it.
type index struct {
	seeds  int
	full   bool // it has outgrown its limit, and stays empty
	wanted bool // the last row had to do without some seeds

	lists     [][]change // by position id
	listed    int64      // the room in all lists
	startOf   []uint32   // by position id: its column's first line, or noColumn
	hasColumn bitmap
	lines     []asm.Line
	height    int // lines of a column, with room for later seeds

	// freeColumns is how many more positions get a column however seldom they change.
	freeColumns int

	// Scratch space, kept so that a row makes no garbage.
	steps        []uint32
	gained, lost []uint32
	strip        bitmap // the bitmaps of up to stripSeeds seeds, while the index lags
}

// A change is twice a seed's number, plus 1 if the seed lost the position.
type change uint32

func (x *index) bytes() int64 {
	words := cap(x.startOf) + 2*cap(x.hasColumn) + 2*cap(x.strip) + cap(x.steps) + cap(x.gained) + cap(x.lost)
	return 4*(int64(words)+x.listed) + sliceHeader*int64(cap(x.lists)) + lineBytes*int64(cap(x.lines))
}

// lags reports whether a row would spend most of its time outside the index.
func (x *index) lags(t *tree) bool { return t.len()-x.seeds > stripSeeds+t.len()/catchUpPart }

// extend indexes at most one more strip of the tree, whose ids are below positions.
// If a column for every position takes at most plenty bytes, there are no lists.
func (x *index) extend(t *tree, positions int, plenty int64) {
	if x.full || x.seeds == t.len() {
		return
	}
	x.dropIfOutgrown(t)
	if x.height == 0 {
		// An odd height lets columns start in all sets of a cache.
		strips := wholeStrips(t.len()) / stripSeeds
		x.height = (strips + strips/4 + 1) | 1
		if lines := (positions + positions/8) * x.height; int64(lines)*lineBytes <= plenty {
			x.lines = withRoom(nil, lines)
			x.freeColumns = lines / x.height
		}
	}
	x.widen(positions)
	for most := len(x.lines) + stepBytes/lineBytes; x.seeds == 0 && x.freeColumns > 0; {
		id := len(x.lines) / x.height
		if id == positions {
			break
		} else if len(x.lines) >= most {
			return
		}
		x.makeColumn(t, uint32(id))
	}
	x.addStrip(t, min(t.len(), wholeStrips(x.seeds+1)))
	if x.seeds == t.len() {
		x.strip = nil
	}
}

// dropIfOutgrown empties an index whose columns are too short for the tree.
// Starting again also takes the column from a position that has gone quiet.
func (x *index) dropIfOutgrown(t *tree) {
	if t.len() > x.height*stripSeeds {
		*x = index{full: x.full, wanted: x.wanted}
	}
}

// follow indexes the tree's last seed, which sets ids, if that is all it lacks.
func (x *index) follow(t *tree, ids bitmap) {
	seed := x.seeds
	if seed != t.len()-1 || seed >= x.height*stripSeeds {
		return
	}
	x.widen(64 * len(ids))
	x.recordNext(t)
	lines, startOf := x.lines[min(seed/stripSeeds, len(x.lines)):], x.startOf
	lane, bit := uint32(seed)%lineWords, uint32(1)<<(uint32(seed)/lineWords%32)
	for i, word := range ids {
		for word &= x.hasColumn[i]; word != 0; word &= word - 1 {
			lines[startOf[64*i+bits.TrailingZeros64(word)]][lane] |= bit
		}
	}
}

// addStrip indexes the seeds up to end, which share a strip. A transposition makes whole
// lines of their bitmaps, where setting each bit would miss the cache.
func (x *index) addStrip(t *tree, end int) {
	// With an odd number of lines between them, the bitmaps start in all sets of a cache.
	const lineLongs = lineBytes / 8
	words, first := len(x.hasColumn), x.seeds
	pitch := ((words/lineLongs + 1) | 1) * lineLongs
	x.strip = resized(x.strip, (end-first)*pitch)
	for k := range end - first {
		ids, from := x.strip[k*pitch:][:words], int32(emptySeed)
		if k > 0 && t.bases[first+k] != emptySeed {
			from = int32(first + k - 1)
			copy(ids, x.strip[(k-1)*pitch:])
		} else {
			clear(ids)
		}
		t.travel(ids, from, int32(first+k))
		x.recordNext(t)
	}
	for i, has := range x.hasColumn {
		if has == 0 {
			continue
		}
		var tile [tileColumns]asm.Line
		for seed, at := uint(first), i; seed < uint(end); seed, at = seed+1, at+pitch {
			line, lane := seed/uint(lineWords)%squareLines, seed%uint(lineWords)
			tile[line][lane], tile[line+squareLines][lane] = uint32(x.strip[at]), uint32(x.strip[at]>>32)
		}
		transpose(tile[:], 1)
		transpose(tile[squareLines:], 1)
		for ; has != 0; has &= has - 1 {
			c := bits.TrailingZeros64(has)
			merge(&x.lines[int(x.startOf[64*i+c])+first/stripSeeds], &tile[c])
		}
	}
}

// widen makes room for the ids below positions.
func (x *index) widen(positions int) {
	x.hasColumn = x.hasColumn.widened(max(positions, len(x.startOf)))
	x.lists = append(x.lists, make([][]change, 64*len(x.hasColumn)-len(x.lists))...)
	for len(x.startOf) < len(x.lists) {
		x.startOf = append(x.startOf, noColumn)
	}
}

// recordNext notes the next seed's changes of positions that have no column, and counts it in.
func (x *index) recordNext(t *tree) {
	n, gain := &t.nodes[x.seeds], change(2*x.seeds)
	if n.dense != nil {
		for i, word := range *n.dense {
			for word &^= x.hasColumn[i]; word != 0; word &= word - 1 {
				x.record(t, uint32(64*i+bits.TrailingZeros64(word)), gain)
			}
		}
	}
	for id := range n.gained().all {
		if x.startOf[id] == noColumn {
			x.record(t, id, gain)
		}
	}
	for id := range n.lost().all {
		if x.startOf[id] == noColumn {
			x.record(t, id, gain+1)
		}
	}
	x.seeds++
}

// record notes a change of the next seed in the position's list, or makes that a column.
func (x *index) record(t *tree, id uint32, c change) {
	list := &x.lists[id]
	if x.freeColumns > 0 || len(*list)*seedsPerChange >= x.height*stripSeeds {
		x.makeColumn(t, id)
		return
	}
	x.listed -= int64(cap(*list))
	*list = append(*list, c)
	x.listed += int64(cap(*list))
}

// makeColumn replaces a position's list.
func (x *index) makeColumn(t *tree, id uint32) {
	x.freeColumns = max(0, x.freeColumns-1)
	x.startOf[id] = uint32(len(x.lines))
	x.hasColumn[id/64] |= 1 << (id % 64)
	x.lines = append(withRoom(x.lines, x.height), make([]asm.Line, x.height)...)
	spell(x.lines[x.startOf[id]:], x.lists[id], t.bases[:x.seeds])
	x.listed -= int64(cap(x.lists[id]))
	x.lists[id] = nil
}

// spell sets the bits of a column for the seeds with these bases, from its list.
func spell(column []asm.Line, list []change, bases []int32) {
	if len(list) == 0 {
		return
	}
	for _, c := range list {
		flip(column, uint32(c/2), 1)
	}
	// A bit says "differs from its base" until this makes it "sets the position".
	for seed := int(list[0] / 2); seed < len(bases); seed++ {
		if base := uint32(bases[seed]); bases[seed] != emptySeed {
			flip(column, uint32(seed), column[base/stripSeeds][base%lineWords]>>(base/lineWords%32)&1)
		}
	}
}

// distances fills the start of row with the distances from ids to the indexed
// seeds, given those from some other set of ids. Row must have room for whole strips.
func (x *index) distances(row []uint32, t *tree, ids, other bitmap, fromOther []uint32) {
	x.gained, x.lost = ids.differences(other, x.gained, x.lost)
	growth := int32(len(x.gained) - len(x.lost))
	row = row[:wholeStrips(x.seeds)]
	from := slices.Grow(fromOther[:x.seeds], len(row)-x.seeds)[:len(row)]
	if x.listed > 0 {
		x.addListed(row, from, t.bases[:x.seeds])
		from = row
	}
	asm.ColumnDistances(row, from, growth, x.lines, x.toColumns(x.gained), x.toColumns(x.lost))
}

// addListed sets row to from plus what the listed positions among x.gained and
// x.lost add to each distance.
func (x *index) addListed(row, from []uint32, bases []int32) {
	// At first steps[seed+1] is what they add to a seed, over what they add to its base.
	x.steps = resized(x.steps, len(bases)+1)
	clear(x.steps)
	steps, own := x.steps, x.steps[1:][:len(bases)]
	x.applyLists(own, x.gained, -2)
	x.applyLists(own, x.lost, 2)
	row, from = row[:len(bases)], from[:len(bases)]
	for seed, base := range bases {
		own[seed] += steps[base+1]
		row[seed] = from[seed] + own[seed]
	}
}

// applyLists adds worth to the step of each seed that gained one of ids, and
// takes it from each that lost one.
func (x *index) applyLists(steps, ids []uint32, worth int32) {
	signed := [2]uint32{uint32(worth), uint32(-worth)}
	for _, id := range ids {
		if int(id) >= len(x.lists) {
			return
		}
		for _, c := range x.lists[id] {
			steps[c/2] += signed[c%2]
		}
	}
}

// toColumns replaces ids by the columns of those that have one.
func (x *index) toColumns(ids []uint32) []uint32 {
	columns := ids[:0]
	for _, id := range ids {
		if int(id) < len(x.startOf) && x.startOf[id] != noColumn {
			columns = append(columns, x.startOf[id])
		}
	}
	return columns
}
