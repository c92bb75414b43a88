// Package matrix keeps the exact Hamming distances between all pairs of a
// growing set of sparse bit strings, and each string's sum and maximum of them.
//
// The strings, one for each seed, are stored by column: for each position a bit
// vector over seeds. The distance from x to every y is |x| + |y| - 2|x∧y|, and
// |x∧y| is a vertical popcount over only the columns that x sets. If a recent
// seed is much like x, only the columns in which the two differ are read.
// docs/kernels.md describes the layout.
package matrix

import (
	"slices"
)

// A Matrix numbers its seeds from 0 in the order in which they were added.
// Its other methods may run concurrently with each other, but not with Add.
type Matrix struct {
	positions  positionIndex
	blocks     []*block
	sums       []uint64
	maxima     []uint32
	neighbours [][NeighbourCount]Neighbour
	renewed    []bool
	known      Scores
	pairs      uint64
	triangle   triangle
	cores      int
	recent     [recentSeeds][]uint32 // at i%recentSeeds, the position ids of a recent seed i

	// Scratch space, kept so that adding one seed makes no garbage.
	batch   batch
	workers []*worker
}

// New returns an empty matrix that spends at most memory bytes on remembering
// single distances. Any that do not fit are recomputed when asked for.
func New(memory int64) *Matrix {
	return &Matrix{triangle: triangle{limit: memory}, cores: startupCores}
}

// SetCores limits the cores that Add uses at once.
func (m *Matrix) SetCores(n int) { m.cores = max(1, n) }

// Shrink gives up stored single distances until they take at most so many bytes.
func (m *Matrix) Shrink(bytes int64) {
	if m.triangle.bytes > bytes {
		m.triangle = triangle{}
	}
	m.triangle.limit = min(m.triangle.limit, bytes)
}

// Len returns the number of seeds.
func (m *Matrix) Len() int { return len(m.sums) }

// Sums returns each seed's sum of distances to all others. The caller must not
// change the slice, which is valid until the next Add.
func (m *Matrix) Sums() []uint64 { return m.sums }

// Maxima returns each seed's greatest distance to any other. The caller must
// not change the slice, which is valid until the next Add.
func (m *Matrix) Maxima() []uint32 { return m.maxima }

// Positions returns the number of positions that any seed sets.
func (m *Matrix) Positions() int { return len(m.positions.byID) }

// Bytes returns the memory held.
func (m *Matrix) Bytes() int64 {
	n := m.positions.bytes() + m.triangle.bytes + m.batch.bytes() + 8*int64(cap(m.sums)) + 4*int64(cap(m.maxima))
	for _, b := range m.blocks {
		n += b.bytes()
	}
	for _, w := range m.workers {
		n += w.gained.bytes() + w.lost.bytes() + 4*int64(cap(w.scratch))
	}
	for _, ids := range m.recent {
		n += 4 * int64(cap(ids))
	}
	return n
}

// MostGrowth returns the bytes that a row's own positions can add: each may be new,
// and then takes a leaf of the index and a column in every strip of a block.
func MostGrowth(positions int) int64 {
	return int64(positions) * (4<<leafBits + lineBytes*blockStrips)
}

// Bits returns the positions that seed i sets, ascending.
func (m *Matrix) Bits(i int) []uint32 {
	bits := m.ids(i)
	for k, id := range bits {
		bits[k] = m.positions.byID[id]
	}
	slices.Sort(bits)
	return bits
}

// Distance returns the distance between seeds i and j.
func (m *Matrix) Distance(i, j int) uint32 {
	if d, ok := m.triangle.lookup(i, j); ok {
		return d
	}
	ids := m.ids(i)
	b, seed := m.locate(j)
	shared := len(ids) - len(b.appendUnset(nil, ids, seed))
	return uint32(len(ids)-2*shared) + b.weights[seed]
}

// Row returns the distances from seed i to every seed, in dst if it has room.
func (m *Matrix) Row(i int, dst []uint32) []uint32 {
	dst = slices.Grow(dst[:0], m.Len())[:m.Len()]
	if m.triangle.fill(i, dst) {
		return dst
	}
	ids := m.ids(i)
	var distances [blockSeeds]uint32
	var scratch []uint32
	for k, b := range m.blocks {
		scratch = b.distances(distances[:wholeStrips(b.seeds)], 0, ids, scratch)
		copy(dst[k*blockSeeds:], distances[:b.seeds])
	}
	return dst
}

// ids returns the ids of the positions that seed i sets.
func (m *Matrix) ids(i int) []uint32 {
	b, seed := m.locate(i)
	return b.ids(seed)
}

// locate returns the block of seed i and its number there.
func (m *Matrix) locate(i int) (*block, int) {
	_ = m.sums[i] // a seed that does not exist must not pass for an empty one
	return m.blocks[i/blockSeeds], i % blockSeeds
}
