package policy

// holders names a set of seeds. Seeds only ever join a set, and in the order of their
// numbers, so a set is an earlier set and one more seed. Equal sets are one node of that tree.
type holders uint32

const (
	noHolders   holders = iota
	manyHolders         // more than common; who they are is forgotten
)

type holderSets struct {
	nodes []holderNode
	sizes []uint8

	// What the seed that is being added has done so far.
	seed    int32
	grown   []growth
	indexOf map[holders]int // in grown
	last    int             // the index that was used last; neighbouring edges repeat it
}

type holderNode struct {
	rest holders
	seed int32
}

// growth is the positions that had one set before the new seed, and have another with it.
type growth struct {
	from, to  holders
	positions [2]uint64 // by kind
}

func (s *holderSets) begin(seed int32) {
	if s.nodes == nil {
		s.nodes = make([]holderNode, manyHolders+1)
		s.sizes = make([]uint8, manyHolders+1)
		s.indexOf = map[holders]int{}
	}
	for _, g := range s.grown { // clear would take as long as the largest seed ever did
		delete(s.indexOf, g.from)
	}
	s.seed, s.grown, s.last = seed, s.grown[:0], 0
}

// join returns a position's set with the new seed in it, and counts the position.
func (s *holderSets) join(from holders, kind int) holders {
	if from == manyHolders {
		return from
	}
	if len(s.grown) == 0 || s.grown[s.last].from != from {
		s.last = s.grow(from)
	}
	g := &s.grown[s.last]
	g.positions[kind]++
	return g.to
}

func (s *holderSets) grow(from holders) (index int) {
	index, known := s.indexOf[from]
	if known {
		return index
	}
	to := manyHolders
	if s.sizes[from] < common {
		to = holders(len(s.nodes))
		s.nodes = append(s.nodes, holderNode{from, s.seed})
		s.sizes = append(s.sizes, s.sizes[from]+1)
	}
	s.indexOf[from] = len(s.grown)
	s.grown = append(s.grown, growth{from: from, to: to})
	return len(s.grown) - 1
}

func (s *holderSets) size(set holders) int { return int(s.sizes[set]) }

func (s *holderSets) bytes() int64 { return 8*int64(cap(s.nodes)) + int64(cap(s.sizes)) }
