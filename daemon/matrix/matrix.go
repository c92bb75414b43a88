// Package matrix computes the exact Hamming distance between every pair of a
// growing set of sparse bit strings, one for each seed. It keeps each seed's sum
// and maximum of its distances, and its nearest neighbours.
//
// A fuzzer's finds are much alike, so a seed is stored as its difference from the
// nearest earlier one, and the work follows that difference. A large batch is
// compared with all earlier seeds in one sweep over that tree. A single seed goes
// through an index by position. docs/internals/kernels.md describes both.
package matrix

import (
	"math"
	"runtime"
	"slices"
	"sync"
)

// A Matrix numbers its seeds from 0 in the order in which they were added.
// Add, AddSeeds, Renewed, SetCores and Shrink must run alone. The other methods
// may run concurrently with each other.
type Matrix struct {
	positions positionIndex
	tree      tree
	scores    scoreTable
	pairs     uint64
	cores     int
	probe     bitmap // the seed that is being added

	// known has the scores that the first seeds take without being compared.
	known Scores

	// caches guards what follows, because the index is extended beside readers.
	caches     sync.Mutex
	index      index
	recent     recentRows
	rowLimit   int64 // of the bytes in recent
	plainLimit int64 // of the bytes in an index that has only columns
	cacheLimit int64 // of the bytes in recent and index together
}

// startupCores is read before the daemon adds a thread to GOMAXPROCS, which it
// keeps for answering picks and a batch must leave free.
var startupCores = runtime.GOMAXPROCS(0)

// New returns an empty matrix that spends at most memory bytes on remembering
// single distances. They only make adding a seed quicker, so 0 is safe.
func New(memory int64) *Matrix {
	return &Matrix{
		cores: startupCores, cacheLimit: math.MaxInt64,
		rowLimit: min(memory, mostRecentBytes), plainLimit: min(memory, mostPlainBytes),
	}
}

// SetCores limits the cores that Add uses at once.
func (m *Matrix) SetCores(n int) { m.cores = max(1, n) }

// Shrink limits the memory of all that can be computed again: single distances,
// which give way first, and the index. The limit holds until the next call.
func (m *Matrix) Shrink(bytes int64) {
	m.cacheLimit = bytes
	m.index.full = false
	m.fitCaches()
}

// fitCaches drops what exceeds the limits.
func (m *Matrix) fitCaches() {
	m.fitIndex()
	m.recent.fit(min(m.rowLimit, m.cacheLimit-m.index.bytes()))
}

// fitIndex gives up an index that exceeds the limit, or would as soon as it took in
// the newest positions: memory that is freed afterwards has still been needed.
func (m *Matrix) fitIndex() {
	if max(m.index.bytes(), int64(m.Positions())*indexBytesPerPosition) > m.cacheLimit {
		m.index = index{full: true}
	}
}

// Len returns the number of seeds.
func (m *Matrix) Len() int { return m.tree.len() }

// Positions returns the number of positions that any seed sets.
func (m *Matrix) Positions() int { return len(m.positions.byID) }

// Pairs returns the number of distances that have gone into the scores, not
// counting those that Restore took over.
func (m *Matrix) Pairs() uint64 { return m.pairs }

// Bytes returns the memory held.
func (m *Matrix) Bytes() int64 {
	m.caches.Lock()
	defer m.caches.Unlock()
	essential := m.positions.bytes() + m.tree.bytes() + m.scores.bytes() + m.probe.bytes()
	return essential + m.recent.spare.bytes() + m.recent.kept() + m.index.bytes()
}

// MostGrowth returns the bytes that one seed can add to what Shrink cannot take
// back, if each of its positions is new and far from all others. It leaves out
// the branches of the position index, which take at most 8 MiB for all seeds.
func MostGrowth(positions int) int64 {
	const perSeed, perPosition = 256, 4<<leafBits + 32
	return perSeed + int64(positions)*perPosition
}

// Bits returns the positions that seed i sets, ascending.
func (m *Matrix) Bits(i int) []uint32 {
	positions, _ := m.bitmap(i).differences(nil, nil, nil)
	for k, id := range positions {
		positions[k] = m.positions.byID[id]
	}
	slices.Sort(positions)
	return positions
}

// Distance returns the distance between seeds i and j.
func (m *Matrix) Distance(i, j int) uint32 {
	differing := bitmap(nil).cleared(m.Positions())
	m.tree.travel(differing, m.checked(i), m.checked(j))
	return differing.distance(nil)
}

// Row returns the distances from seed i to every seed, in dst if it has room.
func (m *Matrix) Row(i int, dst []uint32) []uint32 {
	m.caches.Lock()
	defer m.caches.Unlock()
	for range 1 + (m.Len()-m.index.seeds)/stripSeeds/catchUpPart {
		m.extendIndex()
	}
	return m.row(dst, m.bitmap(i))
}

func (m *Matrix) bitmap(i int) bitmap {
	ids := bitmap(nil).cleared(m.Positions())
	m.tree.travel(ids, emptySeed, m.checked(i))
	return ids
}

// checked keeps a seed that does not exist from passing for the empty one.
func (m *Matrix) checked(i int) int32 {
	_ = m.tree.bases[i]
	return int32(i)
}
