package matrix

import (
	"math"
	"slices"
)

// Some of the last seeds keep their rows, up to these limits. A fuzzer's finds come in
// runs from one parent, so one of them is usually near the next. More rows would push
// more columns out of the cache than they spare.
const (
	recentSeeds     = 32
	mostRecentBytes = 32 << 20

	// mostCredit lets a row go once it has been of no use for so many seeds.
	mostCredit = 512
)

// recentRows are the seeds that were last added one by one.
type recentRows struct {
	rows  []recentRow // oldest first
	spare recentRow   // memory for the next, which no limit takes away
}

type recentRow struct {
	seed      int
	claim     int // to its place: its seed's number, plus the columns that it has spared
	ids       bitmap
	distances []uint32 // to every seed
}

func (r *recentRow) bytes() int64 { return r.ids.bytes() + 4*int64(cap(r.distances)) }

// kept returns the bytes of the rows, without the spare.
func (r *recentRows) kept() int64 {
	var n int64
	for i := range r.rows {
		n += r.rows[i].bytes()
	}
	return n
}

// fit drops the rows with the least claim until the rest take at most so many bytes.
func (r *recentRows) fit(bytes int64) {
	for len(r.rows) > recentSeeds || len(r.rows) > 0 && r.kept() > bytes {
		weakest := 0
		for i := range len(r.rows) - 1 { // the newest goes last
			if r.rows[i].claim < r.rows[weakest].claim {
				weakest = i
			}
		}
		r.spare = r.rows[weakest]
		r.rows = slices.Delete(r.rows, weakest, weakest+1)
	}
}

// nearest returns the row of the recent seed nearest to ids, unless the given one
// is nearer. That row is credited with its lead over the next best.
func (r *recentRows) nearest(ids bitmap, otherwise recentRow) recentRow {
	best, least, second := &otherwise, ids.distance(otherwise.ids), uint32(math.MaxUint32)
	for i := range r.rows {
		if d := ids.distance(r.rows[i].ids); d < least {
			best, least, second = &r.rows[i], d, least
		} else {
			second = min(second, d)
		}
	}
	if best != &otherwise {
		best.claim = min(best.claim+int(second-least), r.rows[len(r.rows)-1].seed+mostCredit)
	}
	return *best
}

// push adds the row of the newest seed, which was made in the spare's memory,
// and gives the other rows their distances to it.
func (r *recentRows) push(newest recentRow) {
	for i := range r.rows {
		row := &r.rows[i]
		row.distances = append(row.distances, newest.distances[row.seed])
	}
	newest.distances = append(newest.distances, 0)
	r.rows = append(r.rows, newest)
	r.spare = recentRow{}
}
