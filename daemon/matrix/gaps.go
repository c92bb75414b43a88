package matrix

import "math"

// A gapList holds ascending position ids in two bytes each, as the step from the
// id before. The first step starts at 0.
type gapList []uint16

// stride is a step that only covers part of a longer gap, and stands for no id.
const stride = math.MaxUint16

func (g gapList) appendIDs(ids []uint32) gapList {
	at := uint32(0)
	for _, id := range ids {
		for ; id-at >= stride; at += stride {
			g = append(g, stride)
		}
		g = append(g, uint16(id-at))
		at = id
	}
	return g
}

// all yields the ids.
func (g gapList) all(yield func(id uint32) bool) {
	id := uint32(0)
	for _, gap := range g {
		id += uint32(gap)
		if gap != stride && !yield(id) {
			return
		}
	}
}

// The loops that follow are the package's hottest. Inlined into their callers,
// they would keep their variables in memory.

// flip inverts the list's ids in b.
//
//go:noinline
func (g gapList) flip(b bitmap) {
	for id := range g.all {
		b[id/64] ^= 1 << (id % 64)
	}
}

// countIn returns how many of the list's ids b has.
//
//go:noinline
func (g gapList) countIn(b bitmap) uint32 {
	n := uint32(0)
	for id := range g.all {
		n += uint32(b[id/64]>>(id%64)) & 1
	}
	return n
}

// lookUp fills dst with the ids' entries of startOf, other than noColumn, and
// returns their number.
//
//go:noinline
func (g gapList) lookUp(dst, startOf []uint32) int {
	n := 0
	for id := range g.all {
		// No branch: whether an id has a column is close to chance.
		start := startOf[id]
		dst[n] = start
		n += int(^start >> 31)
	}
	return n
}
