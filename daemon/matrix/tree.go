package matrix

import (
	"slices"
	"unsafe"
)

const (
	// emptySeed is the root of the tree: it sets no position, and is the base of
	// each seed that resembles no earlier one.
	emptySeed = -1

	// maxDepth bounds the work of reading a seed back, and a sweep's stack.
	maxDepth = 64

	// A seed keeps its bitmap if that is shorter than a list of its changes, those are
	// most of its ids, and there are so many that reading it word by word pays.
	leastDenseChanges = 4096
)

// A tree stores each seed as its difference from an earlier one, its base. Any
// base gives the same distances; a near one gives them for less work.
type tree struct {
	bases   []int32
	weights []uint32 // how many positions each seed sets
	nodes   []node
	changes int64 // the ids that all nodes have gained or lost
	stored  int64 // the bytes of their lists and bitmaps

	// twins finds an equal seed by its fingerprint. Neighbours cannot, since they
	// leave out distance 0.
	twins map[uint32]int32

	// The cursor holds one seed in full. It moves through the tree, because the
	// next base is usually few steps from the last.
	cursor      bitmap
	cursorAfter int32 // its seed + 1, which makes a new tree's the empty seed

	// Scratch space, kept so that adding a seed makes no garbage.
	gained, lost []uint32
	encoded      gapList
}

type node struct {
	changes gapList // the ids gained against the base, then those lost
	dense   *bitmap // if not nil, the ids of a seed whose base is the empty one, in place of changes
	split   uint32
	depth   uint32 // steps from the empty seed
}

func (n *node) gained() gapList { return n.changes[:n.split] }
func (n *node) lost() gapList   { return n.changes[n.split:] }

// flip inverts in b the ids in which the seed differs from its base.
func (n *node) flip(b bitmap) {
	if n.dense != nil {
		n.dense.flip(b)
		return
	}
	n.gained().flip(b)
	n.lost().flip(b)
}

func (t *tree) len() int { return len(t.bases) }

func (t *tree) bytes() int64 {
	const twinBytes = 16 // a map's slot, with its share of the empty ones
	words := cap(t.bases) + cap(t.weights) + cap(t.gained) + cap(t.lost)
	nodes := int64(cap(t.nodes)) * int64(unsafe.Sizeof(node{}))
	return int64(4*words+2*cap(t.encoded)+twinBytes*len(t.twins)) + nodes + t.stored + t.cursor.bytes()
}

func (t *tree) depth(seed int32) uint32 {
	if seed == emptySeed {
		return 0
	}
	return t.nodes[seed].depth
}

// growth returns how many more positions a seed sets than its base.
func (t *tree) growth(seed int) int32 {
	if base := t.bases[seed]; base != emptySeed {
		return int32(t.weights[seed] - t.weights[base])
	}
	return int32(t.weights[seed])
}

// travel inverts in b the ids in which two seeds differ.
func (t *tree) travel(b bitmap, from, to int32) {
	for from != to {
		// A base is earlier than its seed, so the later one is not where they meet.
		from, to = max(from, to), min(from, to)
		t.nodes[from].flip(b)
		from = t.bases[from]
	}
}

// add stores a seed with so many ids. Its base is an equal seed, or else near,
// unless the empty seed is nearer.
func (t *tree) add(ids bitmap, weight int, near int32) {
	t.cursor = t.cursor.widened(64 * len(ids))
	fingerprint := ids.fingerprint()
	base, isTwin := t.twins[fingerprint]
	isTwin = isTwin && ids.distance(t.seek(base)) == 0
	if !isTwin {
		base = near
	}
	changes := int(ids.distance(t.seek(base)))
	if changes > weight || t.depth(base) == maxDepth {
		base, changes, isTwin = emptySeed, weight, false
	}
	if changes >= leastDenseChanges && 2*changes > 8*len(ids) && 4*changes > 3*weight {
		base = emptySeed
		t.nodes = append(t.nodes, t.denseNode(ids, weight))
	} else {
		t.nodes = append(t.nodes, t.listNode(ids, base))
	}
	if !isTwin {
		if t.twins == nil {
			t.twins = map[uint32]int32{}
		}
		t.twins[fingerprint] = int32(t.len())
	}

	t.bases = append(t.bases, base)
	t.weights = append(t.weights, uint32(weight))

	copy(t.cursor, ids)
	t.cursorAfter = int32(t.len())
}

// seek moves the cursor to a seed, and returns it.
func (t *tree) seek(seed int32) bitmap {
	if seed == emptySeed {
		clear(t.cursor)
	} else {
		t.travel(t.cursor, t.cursorAfter-1, seed)
	}
	t.cursorAfter = seed + 1
	return t.cursor
}

func (t *tree) denseNode(ids bitmap, weight int) node {
	dense := slices.Clone(ids)
	t.changes += int64(weight)
	t.stored += dense.bytes()
	return node{dense: &dense, depth: 1}
}

func (t *tree) listNode(ids bitmap, base int32) node {
	t.gained, t.lost = ids.differences(t.seek(base), t.gained, t.lost)
	t.encoded = t.encoded[:0].appendIDs(t.gained)
	split := len(t.encoded)
	t.encoded = t.encoded.appendIDs(t.lost)
	changes := slices.Clone(t.encoded[:len(t.encoded):len(t.encoded)])
	t.changes += int64(len(t.gained) + len(t.lost))
	t.stored += 2 * int64(cap(changes))
	return node{changes: changes, split: uint32(split), depth: t.depth(base) + 1}
}

// scan completes a row of distances from ids, of which it has those to the seeds
// before first. It reads the whole difference of every other seed.
func (t *tree) scan(row []uint32, first int, ids bitmap) {
	weight := ids.distance(nil)
	for seed := first; seed < len(row); seed++ {
		n := &t.nodes[seed]
		if n.dense != nil {
			row[seed] = ids.distance(*n.dense)
			continue
		}
		fromBase := weight
		if base := t.bases[seed]; base != emptySeed {
			fromBase = row[base]
		}
		row[seed] = fromBase + uint32(t.growth(seed)) - 2*n.gained().countIn(ids) + 2*n.lost().countIn(ids)
	}
}

// preorder lists the seeds so that each is followed by its descendants. It
// reuses the memory of order, and of places, which it also returns.
func (t *tree) preorder(order, places []int32) (_, _ []int32) {
	// places[seed+1] first counts the seed's descendants.
	places = resized(places, t.len()+1)
	clear(places)
	for seed, base := range slices.Backward(t.bases) {
		places[base+1] += places[seed+1] + 1
	}
	// Once a seed is placed, it says where the seed's next child goes.
	order = resized(order, t.len())
	places[0] = 0
	for seed, base := range t.bases {
		at := places[base+1]
		order[at] = int32(seed)
		places[base+1] += places[seed+1] + 1
		places[seed+1] = at + 1
	}
	return order, places
}
