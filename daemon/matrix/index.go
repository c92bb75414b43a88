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

	// Each row indexes this part of the seeds that are not yet indexed. That costs
	// about as much as scanning them, so a few rows between batches waste little.
	catchUpPart = 8

	// Any list costs a row a pass over the tree, so an index has only columns if it
	// then stays within both of these.
	mostPlainBytes = 128 << 20
	plainTimesTree = 8

	// Every position has an entry in lists and one in startOf.
	sliceHeader           = 24
	indexBytesPerPosition = sliceHeader + 4
)

// An index turns the tree of the first seeds around: it says for each position
// which seeds differ there from their bases. A position that many change has a
// column instead, with a bit for every seed that sets it.
type index struct {
	seeds int
	full  bool // it has outgrown its limit, and stays empty

	lists     [][]change // by position id
	listed    int64      // the room in all lists
	startOf   []uint32   // by position id: its column's first line, or noColumn
	hasColumn bitmap
	lines     []asm.Line
	height    int // lines of a column, with room for later seeds

	// freeColumns is how many more positions get a column at their first change.
	freeColumns int

	// Scratch space, kept so that a row makes no garbage.
	steps        []uint32
	gained, lost []uint32
}

// A change is twice a seed's number, plus 1 if the seed lost the position.
type change uint32

func (x *index) bytes() int64 {
	words := cap(x.startOf) + 2*cap(x.hasColumn) + cap(x.steps) + cap(x.gained) + cap(x.lost)
	return 4*(int64(words)+x.listed) + sliceHeader*int64(cap(x.lists)) + lineBytes*int64(cap(x.lines))
}

// lags reports whether a row would spend most of its time outside the index.
func (x *index) lags(t *tree) bool { return t.len()-x.seeds > stripSeeds+t.len()/catchUpPart }

// catchUp indexes more of the tree, whose ids are below positions. If a column
// for every position takes at most plenty bytes, there are no lists.
func (x *index) catchUp(t *tree, positions int, plenty int64) {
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
	end := min(t.len(), x.seeds+max(stripSeeds, (t.len()-x.seeds)/catchUpPart))
	ids := bitmap(nil).cleared(positions)
	for last := int32(emptySeed); x.seeds < end; last = int32(x.seeds - 1) {
		t.travel(ids, last, int32(x.seeds))
		x.add(t, ids)
	}
}

// dropIfOutgrown empties an index whose columns are too short for the tree.
// Starting again also takes the column from a position that has gone quiet.
func (x *index) dropIfOutgrown(t *tree) {
	if t.len() > x.height*stripSeeds {
		*x = index{full: x.full}
	}
}

// follow indexes the tree's last seed, which sets ids, if that is all it lacks.
func (x *index) follow(t *tree, ids bitmap) {
	if x.seeds == t.len()-1 && x.seeds < x.height*stripSeeds {
		x.add(t, ids)
	}
}

// add indexes the next seed, which sets ids.
func (x *index) add(t *tree, ids bitmap) {
	for len(x.startOf) < 64*len(ids) {
		x.startOf = append(x.startOf, noColumn)
		x.lists = append(x.lists, nil)
	}
	x.hasColumn = x.hasColumn.widened(64 * len(ids))
	seed := x.seeds
	for id := range t.nodes[seed].gained().all {
		x.record(t, id, change(2*seed))
	}
	for id := range t.nodes[seed].lost().all {
		x.record(t, id, change(2*seed+1))
	}
	x.seeds++

	lines, startOf := x.lines[min(seed/stripSeeds, len(x.lines)):], x.startOf
	lane, bit := uint32(seed)%lineWords, uint32(1)<<(uint32(seed)/lineWords%32)
	for i, word := range ids {
		for word &= x.hasColumn[i]; word != 0; word &= word - 1 {
			lines[startOf[64*i+bits.TrailingZeros64(word)]][lane] |= bit
		}
	}
}

// record notes a change of the next seed in the position's list, or makes that a column.
func (x *index) record(t *tree, id uint32, c change) {
	if x.startOf[id] != noColumn {
		return
	}
	list := &x.lists[id]
	x.listed -= int64(cap(*list))
	if x.freeColumns == 0 && len(*list)*seedsPerChange < x.height*stripSeeds {
		*list = append(*list, c)
		x.listed += int64(cap(*list))
		return
	}
	x.freeColumns = max(0, x.freeColumns-1)
	x.startOf[id] = uint32(len(x.lines))
	x.hasColumn[id/64] |= 1 << (id % 64)
	x.lines = append(withRoom(x.lines, x.height), make([]asm.Line, x.height)...)
	spell(x.lines[x.startOf[id]:], *list, t.bases[:x.seeds])
	*list = nil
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
