package matrix

// A sweep beats adding seeds one by one from so many on, with an index and
// without.
const (
	leastBatch          = 32
	leastUnindexedBatch = 3
)

// A Seed is a row for Add, and a hint as to which earlier seed it resembles.
type Seed struct {
	Positions []uint32
	Parent    int // an earlier seed's number, or -1
}

// Add appends a seed for each row and updates every score. A row lists the
// seed's set positions, strictly ascending and below 1<<27. Add keeps no
// reference to it. Rows cost least when some thousands come in one call. Whoever
// adds a few at a time should call ExtendIndex in between.
func (m *Matrix) Add(rows ...[]uint32) {
	for ; len(rows) > 0 && m.restoring(); rows = rows[1:] {
		m.restore(Seed{rows[0], emptySeed})
	}
	for least := leastBatch; len(rows) > 0; {
		if len(rows) >= least {
			if taken := m.sweep(rows); taken > 0 {
				rows = rows[taken:]
				continue
			}
		}
		m.insert(rows[0])
		rows = rows[1:]
		// Inserts are slow until the index has caught up.
		if m.index.lags(&m.tree) {
			least = leastUnindexedBatch
		}
	}
}

// AddSeeds is Add for seeds whose parents may be known. A restored seed needs
// the hint; for any other the distances tell which seed is nearest.
func (m *Matrix) AddSeeds(seeds []Seed) {
	for ; len(seeds) > 0 && m.restoring(); seeds = seeds[1:] {
		m.restore(seeds[0])
	}
	rows := make([][]uint32, len(seeds))
	for k, seed := range seeds {
		rows[k] = seed.Positions
	}
	m.Add(rows...)
}

// insert adds one seed.
func (m *Matrix) insert(positions []uint32) {
	seed := m.Len()
	m.probe = m.positions.bitmap(m.probe, positions)
	newest := m.recent.spare
	newest.seed, newest.claim = seed, seed
	newest.ids = append(newest.ids[:0], m.probe...)
	newest.distances = m.row(newest.distances, m.probe)

	m.scores.grow(1)
	m.scores.fold(seed, &m.scores, 0, newest.distances)
	m.pairs += uint64(seed)
	m.tree.add(m.probe, len(positions), m.scores.nearestBefore(seed, emptySeed))
	m.index.follow(&m.tree, m.probe)
	m.recent.push(newest)
	m.fitCaches()
}

// row returns the distances from ids to every seed, in dst if it has room.
func (m *Matrix) row(dst []uint32, ids bitmap) []uint32 {
	dst = resized(dst, wholeStrips(m.Len()+1))[:m.Len()]
	m.fitIndex()
	indexed := m.index.seeds
	m.index.wanted = indexed < m.Len()
	if indexed > 0 {
		start := m.recent.nearest(ids, recentRow{distances: m.tree.weights})
		m.index.distances(dst, &m.tree, ids, start.ids, start.distances)
	}
	m.tree.scan(dst, indexed, ids)
	m.fitCaches()
	return dst
}

// WantsIndex reports whether a single seed or a Row has found the index incomplete, and
// ExtendIndex has work to do.
func (m *Matrix) WantsIndex() bool {
	m.caches.Lock()
	defer m.caches.Unlock()
	return m.index.wanted && m.index.seeds < m.Len() && !m.index.full
}

// ExtendIndex does a short step of the work that makes adding single seeds quick. Add
// never does it, and reads the seeds that the index lacks one by one.
func (m *Matrix) ExtendIndex() {
	m.caches.Lock()
	defer m.caches.Unlock()
	m.extendIndex()
}

func (m *Matrix) extendIndex() {
	// Lists would take a word for each change, so columns that take no more are never a loss.
	plenty := max(min(m.plainLimit, plainTimesTree*m.tree.bytes()), 4*m.tree.changes)
	m.fitIndex()
	m.index.extend(&m.tree, m.Positions(), min(plenty, m.cacheLimit/2))
	m.fitCaches()
}
