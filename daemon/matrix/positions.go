package matrix

// A position has 27 bits, which the index takes in three steps.
const (
	rootBits   = 10
	branchBits = 10
	leafBits   = 7
)

type (
	leaf   [1 << leafBits]uint32 // id + 1, or 0 for a position never seen
	branch [1 << branchBits]*leaf
)

// A positionIndex gives positions dense ids in order of first appearance.
// It is a radix tree, so a high position costs no more than a low one.
type positionIndex struct {
	root             [1 << rootBits]*branch
	byID             []uint32
	branches, leaves int64
}

// bitmap returns the ids of positions as a set, in dst if it has room. It numbers
// the new ones.
func (x *positionIndex) bitmap(dst bitmap, positions []uint32) bitmap {
	dst = dst.cleared(len(x.byID) + len(positions))
	for len(positions) > 0 {
		// Positions that first came together have consecutive ids, and mostly come
		// together again. Comparing them is quicker than looking each one up.
		id := x.id(positions[0])
		n := commonPrefix(positions, x.byID[id:])
		dst.setRange(id, uint32(n))
		positions = positions[n:]
	}
	return dst[:(len(x.byID)+63)/64]
}

func commonPrefix(a, b []uint32) int {
	a = a[:min(len(a), len(b))]
	for k, v := range a {
		if v != b[k] {
			return k
		}
	}
	return len(a)
}

// id gives a position the next id, unless it has one.
func (x *positionIndex) id(p uint32) uint32 {
	b := &x.root[p>>(branchBits+leafBits)]
	if *b == nil {
		*b = new(branch)
		x.branches++
	}
	l := &(*b)[p>>leafBits%(1<<branchBits)]
	if *l == nil {
		*l = new(leaf)
		x.leaves++
	}
	entry := &(*l)[p%(1<<leafBits)]
	if *entry == 0 {
		x.byID = append(x.byID, p)
		*entry = uint32(len(x.byID))
	}
	return *entry - 1
}

func (x *positionIndex) bytes() int64 {
	return 8<<rootBits + x.branches*8<<branchBits + x.leaves*4<<leafBits + 4*int64(cap(x.byID))
}
