package matrix

import "slices"

// Scores holds all that comparing the pairs has yielded, by seed.
type Scores struct {
	Sums       []uint64
	Maxima     []uint32
	Neighbours [][NeighbourCount]Neighbour // unused slots have Distance 0
}

// Scores returns a copy of every seed's scores, for Restore.
func (m *Matrix) Scores() Scores {
	return Scores{slices.Clone(m.scores.sums), slices.Clone(m.scores.maxima), slices.Clone(m.scores.neighbours)}
}

// Restore returns an empty matrix that computes no pair among its first
// len(known.Sums) seeds, and takes their scores from known, whose memory it keeps.
// Those seeds must be added in their old order. Until all have been, scores and
// neighbours mean nothing.
func Restore(memory int64, known Scores) *Matrix {
	m := New(memory)
	m.known = known
	return m
}

func (m *Matrix) restoring() bool { return m.Len() < len(m.known.Sums) }

// restore stores the next of the known seeds.
func (m *Matrix) restore(s Seed) {
	seed := m.Len()
	m.scores.sums = m.known.Sums[:seed+1]
	m.scores.maxima = m.known.Maxima[:seed+1]
	m.scores.neighbours = m.known.Neighbours[:seed+1]
	m.scores.limits = append(m.scores.limits, limitOf(&m.scores.neighbours[seed]))
	m.scores.renewed = append(m.scores.renewed, 0)

	// Later seeds may have taken all the places among its neighbours.
	guess := seed - 1
	if 0 <= s.Parent && s.Parent < seed {
		guess = s.Parent
	}
	m.probe = m.positions.bitmap(m.probe, s.Positions)
	m.tree.add(m.probe, len(s.Positions), m.scores.nearestBefore(seed, int32(guess)))
	if !m.restoring() {
		m.known = Scores{}
	}
}
