package matrix

import (
	"runtime"
	"sync"

	"github.com/dsssched/dsssched/asm"
)

const (
	// Rows are scored in batches, all of them against one block before the
	// next, so that the block is fetched from memory once.
	batchRows = 128
	batchBits = 1 << 20

	// Work is counted in cache lines: a row costs each strip one for a column
	// and scoreLines for distances and scores. Less than linesPerWorker, about
	// half a millisecond, is not worth waking another core for.
	scoreLines     = 160
	linesPerWorker = 1 << 17
)

// startupCores is read before the daemon adds a thread to GOMAXPROCS, which it
// keeps for answering picks and a batch must leave free.
var startupCores = runtime.GOMAXPROCS(0)

// Add appends a seed for each row and updates every sum and maximum. A row
// lists the seed's set positions, strictly ascending and below 1<<27. Add keeps
// no reference to it. Large amounts of work are spread over all cores.
func (m *Matrix) Add(rows ...[]uint32) {
	for ; len(rows) > 0 && m.Len() < len(m.known.Sums); rows = rows[1:] {
		i := m.Len()
		m.batch.reset(i)
		m.store(rows[0])
		m.sums[i] = m.known.Sums[i]
		m.maxima[i] = m.known.Maxima[i]
		m.neighbours[i] = m.known.Neighbours[i]
	}
	for len(rows) > 0 {
		m.batch.reset(m.Len())
		for len(rows) > 0 && m.batch.len() < batchRows && len(m.batch.ids.values) < batchBits {
			m.store(rows[0])
			rows = rows[1:]
		}
		m.scoreBatch()
	}
}

// A Seed is a row for Add, and a hint as to which earlier seed it resembles.
type Seed struct {
	Positions []uint32
	Parent    int // an earlier seed's number, or -1
}

// AddSeeds is Add for seeds whose parents may be known.
func (m *Matrix) AddSeeds(seeds []Seed) {
	rows := make([][]uint32, len(seeds))
	for k, seed := range seeds {
		rows[k] = seed.Positions
	}
	m.Add(rows...)
}

// store puts a row into the columns and the batch.
func (m *Matrix) store(row []uint32) {
	i := m.Len()
	if i%blockSeeds == 0 {
		m.blocks = append(m.blocks, newBlock())
	}
	m.batch.ids.push(m.positions.appendIDs(m.batch.ids.values, row))
	ids := m.batch.ids.row(i - m.batch.first)
	m.blocks[i/blockSeeds].add(ids)
	m.triangle.extend(i)
	m.sums = append(m.sums, 0)
	m.maxima = append(m.maxima, 0)
	m.neighbours = append(m.neighbours, [NeighbourCount]Neighbour{})
	m.renewed = append(m.renewed, false)
	m.chooseBase(i, ids)
}

// scoreBatch computes the distance from each seed of the batch to each earlier
// seed. Workers own disjoint strips, and with them those seeds' scores; what
// they find for the batch's own seeds is merged once they are done.
func (m *Matrix) scoreBatch() {
	b := &m.batch
	strips := wholeStrips(m.Len()) / stripSeeds
	lines := strips * (len(b.gained.values) + len(b.lost.values) + b.len()*scoreLines)
	n := max(1, min(lines/linesPerWorker, strips, m.cores))
	for len(m.workers) < n {
		m.workers = append(m.workers, new(worker))
	}
	var wg sync.WaitGroup
	for k := 1; k < n; k++ {
		wg.Go(func() { m.workers[k].score(m, strips*k/n*stripSeeds, strips*(k+1)/n*stripSeeds) })
	}
	m.workers[0].score(m, 0, strips/n*stripSeeds)
	wg.Wait()

	for _, w := range m.workers[:n] {
		for r := range b.len() {
			m.sums[b.first+r] += w.sums[r]
			m.maxima[b.first+r] = max(m.maxima[b.first+r], w.maxima[r])
			for _, n := range w.nearest[r] {
				if admit(&m.neighbours[b.first+r], n) {
					m.renewed[b.first+r] = true
				}
			}
		}
	}
	for r := range b.len() {
		m.pairs += uint64(b.first + r)
	}
}

type worker struct {
	sums         [batchRows]uint64
	maxima       [batchRows]uint32
	nearest      [batchRows][NeighbourCount]Neighbour
	gained, lost rowList // the batch's, as columns of the current block
	scratch      []uint32
}

// score compares the batch with the seeds from lo up to hi, which are whole strips.
func (w *worker) score(m *Matrix, lo, hi int) {
	clear(w.sums[:])
	clear(w.maxima[:])
	clear(w.nearest[:])
	b := &m.batch
	for start, end := lo, 0; start < hi; start = end {
		end = min(hi, start-start%blockSeeds+blockSeeds)
		w.gained.translate(&b.gained, m.blocks[start/blockSeeds])
		w.lost.translate(&b.lost, m.blocks[start/blockSeeds])
		// Rows go in order, so a base's distances are written before they are
		// read, and overwritten only when no later row can have it as its base.
		for r := max(0, start+1-b.first); r < b.len(); r++ {
			i := b.first + r
			earlier := w.distances(m, r, start, min(end, i))
			sum, maximum := asm.Accumulate(m.sums[start:], m.maxima[start:], earlier)
			w.sums[r] += sum
			w.maxima[r] = max(w.maxima[r], maximum)
			for k, d := range earlier {
				admit(&w.nearest[r], Neighbour{uint32(start + k), d})
				if admit(&m.neighbours[start+k], Neighbour{uint32(i), d}) {
					m.renewed[start+k] = true
				}
			}
			m.triangle.store(i, start, earlier)
		}
	}
}

// distances computes those from row r of the batch to the seeds from start, the
// first of a strip, up to end, which is within the same block.
func (w *worker) distances(m *Matrix, r, start, end int) []uint32 {
	b := &m.batch
	block, seed := m.locate(start)
	dst := block.recent[(b.first+r)%recentSeeds][seed:][:wholeStrips(end-start)]
	from := block.weights[seed:][:len(dst)]
	if base := b.bases[r]; base != noBase {
		// The base knows only the strips that were full when it came.
		known := max(0, min(len(dst), base-base%stripSeeds-start))
		if from = block.recent[base%recentSeeds][seed:][:known]; known < len(dst) {
			w.scratch = block.distances(dst[known:], seed+known, b.ids.row(r), w.scratch)
		}
	}
	growth := int32(len(b.gained.row(r)) - len(b.lost.row(r)))
	asm.ColumnDistances(dst[:len(from)], from, growth, block.linesFrom(seed), w.gained.row(r), w.lost.row(r))
	return dst[:end-start]
}
