package corpus

import "github.com/dsssched/dsssched/shmproto"

// A pairSet holds (edge, class) pairs: a byte for each edge, and in it a bit for
// each class. It costs only the pages that are touched.
type pairSet []uint8

func newPairSet() pairSet { return make(pairSet, shmproto.MaxMapSize) }

// add reports whether the trace had a pair that the set lacked.
func (p pairSet) add(trace shmproto.Trace) (grew bool) {
	for _, word := range trace {
		grew = grew || !p.has(word)
		p[word>>3] |= 1 << (word & 7)
	}
	return grew
}

func (p pairSet) has(word uint32) bool { return p[word>>3]&(1<<(word&7)) != 0 }

// hasOnly reports whether the set has the word's edge in that class and no other.
func (p pairSet) hasOnly(word uint32) bool { return p[word>>3] == 1<<(word&7) }

func (p pairSet) hasEdgeOf(word uint32) bool { return p[word>>3] != 0 }

// edges returns the number of edges that any of the seeds takes.
func (c *Corpus) edges(seeds []int) (n int) {
	seen := newPairSet()
	for _, i := range seeds {
		n += seen.newEdges(c.Seeds[i].Trace)
		seen.add(c.Seeds[i].Trace)
	}
	return n
}

func (p pairSet) newEdges(trace shmproto.Trace) (n int) {
	for _, word := range trace {
		if !p.hasEdgeOf(word) {
			n++
		}
	}
	return n
}

// UniqueEdges returns the number of edges that only this seed takes.
func (c *Corpus) UniqueEdges(seed int) int {
	others := newPairSet()
	for i := range c.Seeds {
		if i != seed {
			others.add(c.Seeds[i].Trace)
		}
	}
	return others.newEdges(c.Seeds[seed].Trace)
}
