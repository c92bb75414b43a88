package matrix

import (
	"slices"

	"github.com/dsssched/dsssched/asm"
)

const (
	// A strip is 512 consecutive seeds: one cache line of each column.
	stripSeeds = asm.LineBits
	lineWords  = uint32(len(asm.Line{}))
	lineBytes  = asm.LineBits / 8

	// A position gets a column once more than one seed in so many changes it.
	// The column then takes about the memory of the list, and far less time.
	seedsPerChange = 64

	// Each row indexes this part of the strips that are not yet indexed. That costs
	// about as much as scanning them, so a few rows between batches waste little.
	catchUpPart = 8
)

// An index turns the tree of the first seeds around: it says for each position
// which seeds differ there from their bases. A position that many change has a
// column instead, with a bit for every seed that sets it.
type index struct {
	seeds int  // whole strips
	full  bool // it has outgrown its limit, and stays empty

	lists   [][]change // by position id
	listed  int64      // the room in all lists
	startOf []uint32   // by position id: its column's first line, or noColumn
	busy    []uint32   // the ids that have a column
	lines   []asm.Line
	height  int // lines of a column, with room for later seeds

	// Scratch space, kept so that a row makes no garbage.
	steps        []uint32
	gained, lost []uint32
}

const noColumn = ^uint32(0)

// A change is twice a seed's number, plus 1 if the seed lost the position.
type change uint32

func (x *index) bytes() int64 {
	const sliceHeader = 24
	words := cap(x.startOf) + cap(x.busy) + cap(x.steps) + cap(x.gained) + cap(x.lost)
	return 4*(int64(words)+x.listed) + sliceHeader*int64(cap(x.lists)) + lineBytes*int64(cap(x.lines))
}

// lags reports whether a row would spend most of its time outside the index.
func (x *index) lags(t *tree) bool { return t.len()-x.seeds > stripSeeds+t.len()/catchUpPart }

// catchUp indexes more of the tree, whose ids are below positions.
func (x *index) catchUp(t *tree, positions int) {
	strips := t.len() / stripSeeds
	if x.full || strips == x.seeds/stripSeeds {
		return
	}
	if strips > x.height {
		// Starting again also takes the column from a position that has gone quiet.
		// An odd height lets columns start in all sets of a cache.
		*x = index{height: (strips + strips/4 + 2) | 1}
	}
	x.lists = append(x.lists, make([][]change, positions-len(x.lists))...)
	x.startOf = append(x.startOf, slices.Repeat([]uint32{noColumn}, positions-len(x.startOf))...)
	for range max(1, (strips-x.seeds/stripSeeds)/catchUpPart) {
		x.addStrip(t)
	}
}

func (x *index) addStrip(t *tree) {
	first, oldColumns := x.seeds, len(x.busy)
	x.seeds += stripSeeds
	for seed := first; seed < x.seeds; seed++ {
		for id := range t.nodes[seed].gained().all {
			x.record(id, change(2*seed))
		}
		for id := range t.nodes[seed].lost().all {
			x.record(id, change(2*seed+1))
		}
	}
	for k, id := range x.busy {
		if k == oldColumns {
			first = 0
		}
		inherit(x.lines[x.startOf[id]:][:x.height], t.bases[:x.seeds], first)
	}
}

// record notes a change in the position's list, or as a bit of its column.
func (x *index) record(id uint32, c change) {
	if start := x.startOf[id]; start != noColumn {
		flip(x.lines[start:], uint32(c/2), 1)
		return
	}
	list := &x.lists[id]
	x.listed -= int64(cap(*list))
	*list = append(*list, c)
	if len(*list)*seedsPerChange <= x.height*stripSeeds {
		x.listed += int64(cap(*list))
		return
	}
	start := len(x.lines)
	x.lines = append(x.lines, make([]asm.Line, x.height)...)
	for _, c := range *list {
		flip(x.lines[start:], uint32(c/2), 1)
	}
	x.startOf[id] = uint32(start)
	x.busy = append(x.busy, id)
	*list = nil
}

// flip inverts a seed's bit of a column if bit is 1, and leaves it if bit is 0.
func flip(column []asm.Line, seed, bit uint32) {
	column[seed/stripSeeds][seed%lineWords] ^= bit << (seed / lineWords % 32)
}

// inherit turns a column's bits, from a seed on, from "differs from its base"
// into "sets the position".
func inherit(column []asm.Line, bases []int32, first int) {
	for seed := first; seed < len(bases); seed++ {
		if base := uint32(bases[seed]); bases[seed] != emptySeed {
			flip(column, uint32(seed), column[base/stripSeeds][base%lineWords]>>(base/lineWords%32)&1)
		}
	}
}

// distances fills the start of row with the distances from ids to the indexed
// seeds, given those from some other set of ids.
func (x *index) distances(row []uint32, t *tree, ids, other bitmap, fromOther []uint32) {
	x.gained, x.lost = ids.differences(other, x.gained, x.lost)
	growth := int32(len(x.gained) - len(x.lost))

	// steps[seed+1] is what the listed positions add to the seed's distance, over
	// what they add to its base's.
	x.steps = resized(x.steps, x.seeds+1)
	steps := x.steps
	clear(steps)
	gainedColumns := x.applyLists(x.gained, -2)
	lostColumns := x.applyLists(x.lost, 2)
	row, fromOther = row[:x.seeds], fromOther[:x.seeds]
	own := steps[1:][:len(row)]
	for seed, base := range t.bases[:len(row)] {
		own[seed] += steps[base+1]
		row[seed] = fromOther[seed] + own[seed]
	}
	asm.ColumnDistances(row, row, growth, x.lines, gainedColumns, lostColumns)
}

// applyLists adds worth to the step of each seed that gained one of ids, and
// takes it from each that lost one. It overwrites ids with the columns of those
// that have no list.
func (x *index) applyLists(ids []uint32, worth int32) (columns []uint32) {
	steps, signed := x.steps[1:], [2]uint32{uint32(worth), uint32(-worth)}
	columns = ids[:0]
	for _, id := range ids {
		if int(id) >= len(x.startOf) {
			break
		}
		if x.startOf[id] != noColumn {
			columns = append(columns, x.startOf[id])
			continue
		}
		for _, c := range x.lists[id] {
			steps[c/2] += signed[c%2]
		}
	}
	return columns
}
