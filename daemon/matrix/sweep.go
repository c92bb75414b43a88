package matrix

import (
	"slices"
	"sync"

	"github.com/dsssched/dsssched/asm"
)

const (
	// Work is counted in cache lines: an old seed costs each strip of the batch one
	// for a change, and scoreLines for distances and scores. Less than
	// linesPerWorker, about a millisecond, is not worth waking another core for.
	scoreLines     = 128
	linesPerWorker = 1 << 20

	fetchSeeds = 32
)

// A sweeper is the scratch space of a sweep. It is large, so it lives in a pool,
// from which the collector takes it once batches have stopped coming.
type sweeper struct {
	batch         batch
	order, places []int32
	workers       []*worker

	current, previous bitmap
	gained, lost      []uint32
	row, commonRow    batchRow
}

var sweepers = sync.Pool{New: func() any { return new(sweeper) }}

// sweep adds the first rows as one batch, and returns how many those were:
// none, if the columns of the first alone might not fit in memory.
func (m *Matrix) sweep(rows [][]uint32) int {
	s := sweepers.Get().(*sweeper)
	defer sweepers.Put(s)
	s.batch.fill(m, rows)
	n := s.batch.seeds
	if n == 0 {
		return 0
	}
	m.pairs += uint64(m.Len())*uint64(n) + uint64(n*(n-1)/2)
	m.recent.rows = nil // their rows would lack the batch
	m.scores.grow(n)
	lines := (int(m.tree.changes) + m.Len()*scoreLines) * s.batch.height()
	s.compareWithOld(m, max(1, min(lines/linesPerWorker, m.cores)))
	s.compareAndStore(m)
	m.index.dropIfOutgrown(&m.tree)
	return n
}

// compareWithOld scores every pair of an old seed and a seed of the batch.
// The n workers own disjoint old seeds, and with them those seeds' scores. What they
// find for the batch's seeds is merged once they are done.
func (s *sweeper) compareWithOld(m *Matrix, n int) {
	s.order, s.places = m.tree.preorder(s.order, s.places)
	for len(s.workers) < n {
		s.workers = append(s.workers, new(worker))
	}
	share := func(k int) []int32 { return s.order[m.Len()*k/n : m.Len()*(k+1)/n] }
	var others sync.WaitGroup
	for k := 1; k < n; k++ {
		others.Go(func() { s.workers[k].compare(m, &s.batch, share(k)) })
	}
	s.workers[0].compare(m, &s.batch, share(0))
	others.Wait()
	for _, w := range s.workers[:n] {
		m.scores.merge(&w.found)
	}
}

// compareAndStore scores the pairs within the batch, and puts its seeds into the
// tree. A seed's row is made from that of the seed before, or from that of the
// batch's common ids if those are nearer.
func (s *sweeper) compareAndStore(m *Matrix) {
	b := &s.batch
	s.makeRow(&s.commonRow, b.common, &b.weights, nil, 0)
	for k := range b.seeds {
		// So far the seed has been compared with exactly the earlier ones.
		seed := m.Len()
		s.previous, s.current = s.current, b.bitmap(s.previous, k)
		m.tree.add(s.current, int(b.weights[k]), m.scores.nearestBefore(seed, emptySeed))

		if k > 0 && s.current.distance(s.previous) < s.current.distance(b.common) {
			s.makeRow(&s.row, s.current, &s.row, s.previous, k)
		} else {
			s.makeRow(&s.row, s.current, &s.commonRow, b.common, k)
		}
		m.scores.fold(seed, &m.scores, seed+1, s.row[k+1:b.seeds])
	}
}

// makeRow computes the distances from ids to the batch's seeds from the k'th on,
// given those from another set.
func (s *sweeper) makeRow(row *batchRow, ids bitmap, fromOther *batchRow, other bitmap, k int) {
	b := &s.batch
	s.gained, s.lost = ids.differences(other, s.gained, s.lost)
	b.toColumns(s.gained)
	b.toColumns(s.lost)
	strip := k / stripSeeds
	start, end := strip*stripSeeds, wholeStrips(b.seeds)
	growth := int32(len(s.gained) - len(s.lost))
	asm.ColumnDistances(row[start:end], fromOther[start:end], growth, b.lines[min(strip, len(b.lines)):], s.gained,
		s.lost)
}

// A worker walks a part of the tree. It makes each seed's distances to the batch
// from those of the seed's base, reading only the columns in which they differ.
type worker struct {
	rows         [maxDepth + 1]batchRow // by depth, for the seed at hand and its ancestors
	found        scoreTable
	gained, lost []uint32
	fetched      uint32 // keeps the compiler from dropping the loads of fetch
}

// compare scores the batch against some old seeds, which are in preorder.
func (w *worker) compare(m *Matrix, b *batch, seeds []int32) {
	w.found.reset(m.Len())
	w.found.grow(b.seeds)
	w.rows[0] = b.weights
	if len(seeds) > 0 {
		w.descend(&m.tree, b, m.tree.bases[seeds[0]])
	}
	for some := range slices.Chunk(seeds, fetchSeeds) {
		w.fetch(m, some)
		for _, seed := range some {
			m.scores.fold(int(seed), &w.found, m.Len(), w.distances(&m.tree, b, seed))
		}
	}
}

// fetch brings into the cache what some seeds will need. In preorder they lie all
// over memory, and in a loop this short the misses overlap.
func (w *worker) fetch(m *Matrix, seeds []int32) {
	t, scores, sum := &m.tree, &m.scores, uint32(0)
	for _, seed := range seeds {
		sum += uint32(t.bases[seed]) + t.weights[seed] + t.nodes[seed].split
		sum += uint32(scores.sums[seed]) + scores.maxima[seed] + scores.limits[seed]
	}
	for _, seed := range seeds {
		if changes := t.nodes[seed].changes; len(changes) > 0 {
			sum += uint32(changes[0] + changes[len(changes)-1])
		}
	}
	w.fetched = sum
}

// descend makes the rows of a seed and its ancestors.
func (w *worker) descend(t *tree, b *batch, seed int32) {
	if seed != emptySeed {
		w.descend(t, b, t.bases[seed])
		w.distances(t, b, seed)
	}
}

func (w *worker) distances(t *tree, b *batch, seed int32) []uint32 {
	n := &t.nodes[seed]
	if n.dense != nil {
		w.gained = resized(w.gained, int(t.weights[seed]))
		w.gained = w.gained[:n.dense.lookUp(w.gained, b.startOf)]
	} else {
		w.gained = b.columns(w.gained, n.gained())
	}
	w.lost = b.columns(w.lost, n.lost())
	row := w.rows[n.depth][:wholeStrips(b.seeds)]
	asm.ColumnDistances(row, w.rows[n.depth-1][:len(row)], t.growth(int(seed)), b.lines, w.gained, w.lost)
	return row[:b.seeds]
}
