package matrix

const (
	// recentSeeds is how many of the last seeds keep their distances to all
	// earlier ones. A fuzzer's finds resemble each other: the nearest of the last
	// 32 typically differs from a new one in a sixth to a half of its bits.
	recentSeeds = 32

	noBase = -1
)

// A batch is the seeds that are stored and not yet scored. Each is described by
// its difference from a base, the recent seed nearest to it.
type batch struct {
	first        int
	ids          rowList
	gained, lost rowList // against the base; without one, all ids are gained
	bases        []int

	distances [stripSeeds]uint32
	scratch   []uint32
}

func (b *batch) reset(first int) {
	b.first, b.bases = first, b.bases[:0]
	b.ids.reset()
	b.gained.reset()
	b.lost.reset()
}

func (b *batch) len() int { return b.ids.len() }

func (b *batch) bytes() int64 {
	return b.ids.bytes() + b.gained.bytes() + b.lost.bytes() + 4*int64(cap(b.scratch))
}

// chooseBase describes seed i, the last of the batch, which sets ids.
func (m *Matrix) chooseBase(i int, ids []uint32) {
	b, base := &m.batch, m.nearestRecent(i, ids)
	b.bases = append(b.bases, base)
	if base == noBase {
		b.gained.push(append(b.gained.values, ids...))
		b.lost.push(b.lost.values)
	} else {
		block, seed := m.locate(base)
		b.gained.push(block.appendUnset(b.gained.values, ids, seed))
		block, seed = m.locate(i)
		b.lost.push(block.appendUnset(b.lost.values, m.recent[base%recentSeeds], seed))
	}
	m.recent[i%recentSeeds] = append(m.recent[i%recentSeeds][:0], ids...)
}

// nearestRecent returns noBase unless a recent seed is nearer than the empty one.
func (m *Matrix) nearestRecent(i int, ids []uint32) int {
	b, base, least := &m.batch, noBase, uint32(len(ids))
	// A seed of the first strip has no earlier strip to be a base for.
	oldest := max(stripSeeds, i-recentSeeds, len(m.known.Sums))
	for j := oldest; j < i; j++ {
		if j == oldest || j%stripSeeds == 0 {
			block, seed := m.locate(j)
			b.scratch = block.distances(b.distances[:], seed-seed%stripSeeds, ids, b.scratch)
		}
		if d := b.distances[j%stripSeeds]; d < least {
			base, least = j, d
		}
	}
	return base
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

// translate fills l with a block's columns for each row of position ids.
func (l *rowList) translate(ids *rowList, b *block) {
	l.reset()
	for r := range ids.len() {
		l.push(b.appendColumns(l.values, ids.row(r)))
	}
}
