package matrix

import (
	"runtime"
	"sync"

	"github.com/dsssched/dsssched/asm"
)

const (
	// Rows are scored in batches, all of them against one strip before the
	// next, so that the strip is fetched from memory once. A batch is small
	// enough to share the second-level cache with a strip.
	batchRows = 128
	batchBits = 1 << 20

	// columnsPerWorker is the least work worth waking another core for: about
	// half a millisecond.
	columnsPerWorker = 1 << 17
)

// Add appends a seed for each row and updates every sum and maximum. A row
// lists the seed's set positions, strictly ascending and below 1<<27. Add keeps
// no reference to it. Large amounts of work are spread over all cores.
func (m *Matrix) Add(rows ...[]uint32) {
	for len(rows) > 0 {
		m.batch.reset()
		for len(rows) > 0 && m.batch.len() < batchRows && len(m.batch.values) < batchBits {
			m.store(rows[0])
			rows = rows[1:]
		}
		m.scoreBatch()
	}
}

// store puts a row into the columns and the batch.
func (m *Matrix) store(row []uint32) {
	if m.Len()%blockSeeds == 0 {
		m.blocks = append(m.blocks, new(block))
	}
	m.batch.push(m.positions.appendIDs(m.batch.values, row))
	m.blocks[len(m.blocks)-1].add(m.batch.row(m.batch.len() - 1))
	m.triangle.extend(m.Len())
	m.sums = append(m.sums, 0)
	m.maxima = append(m.maxima, 0)
}

// scoreBatch computes the distance from each seed of the batch to each earlier
// seed. Workers own disjoint strips, and with them those seeds' scores; what
// they find for the batch's own seeds is merged once they are done.
func (m *Matrix) scoreBatch() {
	strips := (m.Len() + stripSeeds - 1) / stripSeeds
	n := max(1, min(strips*len(m.batch.values)/columnsPerWorker, strips, runtime.GOMAXPROCS(0)))
	for len(m.workers) < n {
		m.workers = append(m.workers, new(worker))
	}
	var wg sync.WaitGroup
	for k := 1; k < n; k++ {
		wg.Go(func() { m.workers[k].score(m, strips*k/n, strips*(k+1)/n) })
	}
	m.workers[0].score(m, 0, strips/n)
	wg.Wait()

	first := m.Len() - m.batch.len()
	for _, w := range m.workers[:n] {
		for r := range m.batch.len() {
			m.sums[first+r] += w.sums[r]
			m.maxima[first+r] = max(m.maxima[first+r], w.maxima[r])
		}
	}
}

type worker struct {
	distances [stripSeeds]uint32
	sums      [batchRows]uint64
	maxima    [batchRows]uint32
	offsets   rowList // the batch, translated for the current block
}

// score compares the batch with the strips from lo up to hi.
func (w *worker) score(m *Matrix, lo, hi int) {
	clear(w.sums[:])
	clear(w.maxima[:])
	first := m.Len() - m.batch.len()
	for k := lo; k < hi; k++ {
		b := m.blocks[k/blockStrips]
		if k == lo || k%blockStrips == 0 {
			w.offsets.reset()
			for r := range m.batch.len() {
				w.offsets.push(b.appendOffsets(w.offsets.values, m.batch.row(r)))
			}
		}
		s, base := b.strips[k%blockStrips], k*stripSeeds
		for r := max(0, base+1-first); r < m.batch.len(); r++ {
			asm.ColumnDistances(&w.distances, s.weights, uint32(len(m.batch.row(r))), s.words, w.offsets.row(r))
			earlier := w.distances[:min(stripSeeds, first+r-base)]
			sum, maximum := asm.Accumulate(m.sums[base:], m.maxima[base:], earlier)
			w.sums[r] += sum
			w.maxima[r] = max(w.maxima[r], maximum)
			m.triangle.store(first+r, base, earlier)
		}
	}
}

// A rowList is a list of rows in one reusable buffer.
type rowList struct {
	values []uint32
	ends   []int
}

func (l *rowList) reset()       { l.values, l.ends = l.values[:0], l.ends[:0] }
func (l *rowList) len() int     { return len(l.ends) }
func (l *rowList) bytes() int64 { return 4*int64(cap(l.values)) + 8*int64(cap(l.ends)) }

// push takes l.values with one more row appended.
func (l *rowList) push(values []uint32) {
	l.values, l.ends = values, append(l.ends, len(values))
}

func (l *rowList) row(r int) []uint32 {
	if r == 0 {
		return l.values[:l.ends[0]]
	}
	return l.values[l.ends[r-1]:l.ends[r]]
}
