package matrix

import (
	"math"
	"slices"
)

// tooFar marks a distance that does not fit a cell and must be recomputed.
const tooFar = math.MaxUint16

// A triangle remembers, for the first seeds, the distances to all earlier ones.
type triangle struct {
	rows         [][]uint16
	bytes, limit int64
}

// extend makes a row for seed i if all before it have one and memory allows.
func (t *triangle) extend(i int) {
	const sliceHeader = 24
	if i != len(t.rows) || t.bytes+2*int64(i)+sliceHeader > t.limit {
		return
	}
	// Unlike make, Grow reveals how much the allocator rounded up.
	row := slices.Grow([]uint16(nil), i)[:i]
	if size := 2*int64(cap(row)) + sliceHeader; t.bytes+size <= t.limit {
		t.rows = append(t.rows, row)
		t.bytes += size
	}
}

// store records the distances from seed i to the seeds from first on.
func (t *triangle) store(i, first int, distances []uint32) {
	if i >= len(t.rows) {
		return
	}
	cells := t.rows[i][first:][:len(distances)]
	for j, d := range distances {
		cells[j] = uint16(min(d, tooFar))
	}
}

func (t *triangle) lookup(i, j int) (distance uint32, ok bool) {
	if i < j {
		i, j = j, i
	}
	if i >= len(t.rows) {
		return 0, false
	}
	if i == j {
		return 0, true
	}
	cell := t.rows[i][j]
	return uint32(cell), cell != tooFar
}

// fill sets row to seed i's distances and reports whether all were known.
func (t *triangle) fill(i int, row []uint32) bool {
	ok := i < len(row) && len(row) <= len(t.rows)
	for j := 0; ok && j < len(row); j++ {
		row[j], ok = t.lookup(i, j)
	}
	return ok
}
