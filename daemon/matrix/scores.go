package matrix

import (
	"bytes"
	"math"
	"math/bits"
	"slices"

	"github.com/dsssched/dsssched/asm"
)

// NeighbourCount is how many nearest neighbours each seed keeps.
const NeighbourCount = 8

// A Neighbour is another seed and its distance, which is above 0.
type Neighbour struct{ Seed, Distance uint32 }

// Sums returns each seed's sum of distances to all others. The caller must not
// change the slice, which is valid until the next Add.
func (m *Matrix) Sums() []uint64 { return m.scores.sums }

// Maxima returns each seed's greatest distance to any other. The caller must
// not change the slice, which is valid until the next Add.
func (m *Matrix) Maxima() []uint32 { return m.scores.maxima }

// Neighbours returns the nearest seeds to seed i at a distance above 0, nearest
// first, with ties going to the lower number. The caller must not change the
// slice, which is valid until the next Add.
func (m *Matrix) Neighbours(i int) []Neighbour {
	list := m.scores.neighbours[i][:]
	for len(list) > 0 && list[len(list)-1].Distance == 0 {
		list = list[:len(list)-1]
	}
	return list
}

// Renewed returns the seeds whose neighbours have changed since the last call,
// ascending.
func (m *Matrix) Renewed() []uint32 {
	var seeds []uint32
	for seed := 0; ; seed++ {
		skipped := bytes.IndexByte(m.scores.renewed[seed:], 1)
		if skipped < 0 {
			return seeds
		}
		seed += skipped
		m.scores.renewed[seed] = 0
		seeds = append(seeds, uint32(seed))
	}
}

// A scoreTable has the scores of consecutive seeds. Goroutines may work on
// different seeds of it at once.
type scoreTable struct {
	first      int // the seed that the slices start with
	sums       []uint64
	maxima     []uint32
	neighbours [][NeighbourCount]Neighbour
	limits     []uint32 // no seed further away can become a neighbour
	renewed    []byte   // 1 if the neighbours have changed
}

func limitOf(neighbours *[NeighbourCount]Neighbour) uint32 {
	if furthest := neighbours[NeighbourCount-1].Distance; furthest > 0 {
		return furthest
	}
	return math.MaxUint32
}

func (t *scoreTable) bytes() int64 {
	return int64(8*cap(t.sums) + 4*cap(t.maxima) + 8*NeighbourCount*cap(t.neighbours) + 4*cap(t.limits) +
		cap(t.renewed))
}

// reset empties the table and keeps its memory.
func (t *scoreTable) reset(first int) {
	*t = scoreTable{first, t.sums[:0], t.maxima[:0], t.neighbours[:0], t.limits[:0], t.renewed[:0]}
}

// grow adds seeds that have been compared with none.
func (t *scoreTable) grow(seeds int) {
	for range seeds {
		t.sums = append(t.sums, 0)
		t.maxima = append(t.maxima, 0)
		t.neighbours = append(t.neighbours, [NeighbourCount]Neighbour{})
		t.limits = append(t.limits, math.MaxUint32)
		t.renewed = append(t.renewed, 0)
	}
}

// fold takes the distances from a seed of t to the seeds of others from first on,
// and updates the scores at both ends.
func (t *scoreTable) fold(seed int, others *scoreTable, first int, row []uint32) {
	// The seed's limit tightens from piece to piece. The newest seeds tend to be
	// the nearest, so they go first. Without a limit all are near, so few are taken.
	const pieceSeeds, firstPieceSeeds = 2048, 128
	var near [pieceSeeds / 64]uint64
	own := seed - t.first
	for start, end := 0, len(row); end > 0; end = start {
		start = max(0, end-pieceSeeds)
		if t.limits[own] == math.MaxUint32 {
			start = max(0, end-firstPieceSeeds)
		}
		piece, at := row[start:end], first+start-others.first
		sum, maximum := asm.AccumulateNear(others.sums[at:], others.maxima[at:], piece, others.limits[at:],
			t.limits[own], near[:])
		t.sums[own] += sum
		t.maxima[own] = max(t.maxima[own], maximum)
		for w, word := range near[:(len(piece)+63)/64] {
			for ; word != 0; word &= word - 1 {
				k := 64*w + bits.TrailingZeros64(word)
				if piece[k] <= t.limits[own] {
					t.admit(own, Neighbour{uint32(first + start + k), piece[k]})
				}
				if piece[k] <= others.limits[at+k] {
					others.admit(at+k, Neighbour{uint32(seed), piece[k]})
				}
			}
		}
	}
}

// admit makes a candidate a neighbour of the i'th seed if it is near enough.
func (t *scoreTable) admit(i int, candidate Neighbour) {
	list, at := &t.neighbours[i], NeighbourCount
	for ; at > 0 && candidate.before(list[at-1]); at-- {
		if at < NeighbourCount {
			list[at] = list[at-1]
		}
	}
	if at < NeighbourCount {
		list[at] = candidate
		t.limits[i] = limitOf(list)
		t.renewed[i] = 1
	}
}

// before orders neighbours, with an unused slot last.
func (n Neighbour) before(other Neighbour) bool {
	return other.Distance == 0 || n.Distance < other.Distance || n.Distance == other.Distance && n.Seed < other.Seed
}

// merge adds what part has found out about some of t's seeds from other pairs.
func (t *scoreTable) merge(part *scoreTable) {
	for k, list := range part.neighbours {
		i := part.first + k - t.first
		t.sums[i] += part.sums[k]
		t.maxima[i] = max(t.maxima[i], part.maxima[k])
		for _, n := range list {
			if n.Distance > 0 {
				t.admit(i, n)
			}
		}
	}
}

// nearestBefore returns a seed's nearest neighbour among the earlier seeds.
func (t *scoreTable) nearestBefore(seed int, otherwise int32) int32 {
	list := t.neighbours[seed-t.first][:]
	at := slices.IndexFunc(list, func(n Neighbour) bool { return n.Distance > 0 && n.Seed < uint32(seed) })
	if at < 0 {
		return otherwise
	}
	return int32(list[at].Seed)
}
