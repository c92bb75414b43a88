package matrix

import "slices"

// NeighbourCount is how many nearest neighbours each seed keeps.
const NeighbourCount = 8

// A Neighbour is another seed and its distance, which is above 0.
type Neighbour struct{ Seed, Distance uint32 }

// Scores holds all that computing the pairs has yielded, by seed.
type Scores struct {
	Sums       []uint64
	Maxima     []uint32
	Neighbours [][NeighbourCount]Neighbour // unused slots have Distance 0
}

// Scores returns a copy of every seed's scores, for Restore.
func (m *Matrix) Scores() Scores {
	return Scores{slices.Clone(m.sums), slices.Clone(m.maxima), slices.Clone(m.neighbours)}
}

// Restore returns an empty matrix that computes no pair among its first
// len(known.Sums) seeds, and takes their scores from known. Scores and
// neighbours mean nothing until all of those seeds have been added.
func Restore(memory int64, known Scores) *Matrix {
	m := New(0)
	m.known = known
	return m
}

// Neighbours returns the nearest seeds to seed i at a distance above 0, nearest
// first, with ties going to the lower number. The caller must not change the
// slice, which is valid until the next Add.
func (m *Matrix) Neighbours(i int) []Neighbour {
	list := m.neighbours[i][:]
	for len(list) > 0 && list[len(list)-1].Distance == 0 {
		list = list[:len(list)-1]
	}
	return list
}

// Renewed returns the seeds whose neighbours have changed since the last call.
// Like Add, it may not run beside another method.
func (m *Matrix) Renewed() []uint32 {
	var seeds []uint32
	for i, renewed := range m.renewed {
		if renewed {
			seeds = append(seeds, uint32(i))
		}
	}
	clear(m.renewed)
	return seeds
}

// Pairs returns the number of distances that this Matrix has computed for its scores.
func (m *Matrix) Pairs() uint64 { return m.pairs }

// admit puts a candidate into a list if it belongs there.
func admit(list *[NeighbourCount]Neighbour, candidate Neighbour) bool {
	if candidate.Distance == 0 {
		return false
	}
	at := NeighbourCount
	for at > 0 && candidate.before(list[at-1]) {
		at--
	}
	if at == NeighbourCount {
		return false
	}
	copy(list[at+1:], list[at:])
	list[at] = candidate
	return true
}

func (n Neighbour) before(other Neighbour) bool {
	return other.Distance == 0 || n.Distance < other.Distance || n.Distance == other.Distance && n.Seed < other.Seed
}
