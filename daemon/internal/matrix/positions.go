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

// appendIDs appends the id of each position to ids, numbering the new ones.
func (x *positionIndex) appendIDs(ids, positions []uint32) []uint32 {
	for _, p := range positions {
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
		ids = append(ids, *entry-1)
	}
	return ids
}

func (x *positionIndex) bytes() int64 {
	return 8<<rootBits + x.branches*8<<branchBits + x.leaves*4<<leafBits + 4*int64(cap(x.byID))
}
