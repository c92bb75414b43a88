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
	for {
		positions = positions[x.setKnown(dst, positions):]
		if len(positions) == 0 {
			return dst[:(len(x.byID)+63)/64]
		}
		x.number(positions[0])
	}
}

// setKnown puts positions into dst until it meets a new one, and returns how many
// it put. It calls nothing, which keeps its variables in registers.
//
//go:noinline
func (x *positionIndex) setKnown(dst bitmap, positions []uint32) int {
	for k, p := range positions {
		b := x.root[p>>(branchBits+leafBits)]
		if b == nil {
			return k
		}
		l := b[p>>leafBits%(1<<branchBits)]
		if l == nil || l[p%(1<<leafBits)] == 0 {
			return k
		}
		id := l[p%(1<<leafBits)] - 1
		dst[id/64] |= 1 << (id % 64)
	}
	return len(positions)
}

// number gives a new position the next id.
func (x *positionIndex) number(p uint32) {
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
	x.byID = append(x.byID, p)
	(*l)[p%(1<<leafBits)] = uint32(len(x.byID))
}

func (x *positionIndex) bytes() int64 {
	return 8<<rootBits + x.branches*8<<branchBits + x.leaves*4<<leafBits + 4*int64(cap(x.byID))
}
