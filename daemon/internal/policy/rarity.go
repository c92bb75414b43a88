package policy

// Rarity keeps, for each seed, how much of its coverage few others have. Every
// position has one unit to give, and splits it among the seeds that set it. That is
// the part of the average distance that differs between seeds, once each position is
// weighted by 1 / (seeds that set it). Sums are whole numbers, so they do not depend
// on the order of arrival. The zero value is ready for use.
//
// Edges come in bunches that the same seeds hit, a function's for instance. So a position
// names a shared set of holders, and a new seed costs one visit to each set, however many
// positions have it.
type Rarity struct {
	pages   []*edgePage // by edge / pageEdges
	used    int         // pages that exist
	classes [][8]holders
	sets    holderSets
	seeds   []raritySums
	changed []int32
	levies  []levy // scratch
}

const pageEdges = 512

type edgePage struct {
	// common has a bit for each class that is known to have manyHolders. It repeats
	// what edges says, in few enough bytes to stay in the cache.
	common [pageEdges]uint8
	edges  [pageEdges]edgeHolders
}

// edgeHolders says who hits an edge, and with which hit-count classes.
type edgeHolders struct {
	any holders
	// While all have one class, this is that class. After that it is 8 + an index of
	// Rarity.classes.
	class uint32
}

type raritySums struct {
	sums     [2]uint64 // by kind of position
	meanHits float32
	changed  bool
}

// The kinds of position.
const (
	ofClasses = iota
	ofEdges
)

const (
	unit = 1 << 24
	// A position that more than common seeds set gives nothing. That bounds both the
	// work for a new seed and the memory for a position.
	common = 64
)

// typicalHits is a hit count for each class.
var typicalHits = [8]uint32{1, 2, 3, 5, 11, 23, 64, 180}

// Traits is what a seed's trace says of it.
type Traits struct {
	EdgeRarity  float64 // in edges: 1 for each that it alone hits, ½ for each that two hit, and so on
	ClassRarity float64 // the same for edges with their hit-count classes
	MeanHits    float64 // of an edge that it hits; high if it spends its time in loops
}

// Add takes the next seed's trace.
func (r *Rarity) Add(trace []uint32) {
	id := int32(len(r.seeds))
	r.seeds = append(r.seeds, raritySums{})
	r.note(id)
	r.sets.begin(id)
	var hits uint64
	for i := 0; ; i++ {
		skipped, skippedHits := r.skipCommon(trace[i:])
		i += skipped
		hits += skippedHits
		if i == len(trace) {
			break
		}
		word := trace[i]
		class := word & 7
		hits += uint64(typicalHits[class])
		e := r.edge(word >> 3)
		if e.any == manyHolders && (e.class == class || e.class >= 8 && r.classes[e.class-8][class] == manyHolders) {
			r.pages[word>>3/pageEdges].common[word>>3%pageEdges] |= 1 << class
			continue
		}
		if i+1 < len(trace) && trace[i+1]>>3 == word>>3 { // no real trace has an edge twice
			r.split(e)
		}
		r.joinClass(e, class)
		if i == 0 || trace[i-1]>>3 != word>>3 {
			e.any = r.sets.join(e.any, ofEdges)
		}
	}
	r.seeds[id].meanHits = max(float32(hits)/float32(max(len(trace), 1)), 1)
	r.reshare(id)
}

// skipCommon passes over the first words, as long as each is known to be common.
// That is most of a large program's trace, so this loop calls nothing and stays in registers.
//
//go:noinline
func (r *Rarity) skipCommon(trace []uint32) (words int, hits uint64) {
	pages := r.pages
	for i, word := range trace {
		page, class := int(word>>3/pageEdges), word&7
		if page >= len(pages) || pages[page] == nil || pages[page].common[word>>3%pageEdges]>>class&1 == 0 {
			return i, hits
		}
		hits += uint64(typicalHits[class])
	}
	return len(trace), hits
}

func (r *Rarity) edge(edge uint32) *edgeHolders {
	page := int(edge / pageEdges)
	if page >= len(r.pages) || r.pages[page] == nil {
		r.addPage(page)
	}
	return &r.pages[page].edges[edge%pageEdges]
}

func (r *Rarity) addPage(page int) {
	if missing := page + 1 - len(r.pages); missing > 0 {
		r.pages = append(r.pages, make([]*edgePage, missing)...)
	}
	r.pages[page] = new(edgePage)
	r.used++
}

// joinClass must come before the seed joins e.any.
func (r *Rarity) joinClass(e *edgeHolders, class uint32) {
	if e.class < 8 && (e.any == noHolders || e.class == class) {
		e.class = class
		r.sets.join(e.any, ofClasses) // the result is what e.any is about to become
		return
	}
	r.split(e)
	set := &r.classes[e.class-8][class]
	*set = r.sets.join(*set, ofClasses)
}

// split gives an edge a set of holders for each class.
func (r *Rarity) split(e *edgeHolders) {
	if e.class < 8 {
		var byClass [8]holders
		byClass[e.class] = e.any
		r.classes = append(r.classes, byClass)
		e.class = 8 + uint32(len(r.classes)-1)
	}
}

// A levy is what each remaining member of a set gives up.
type levy struct {
	members holders
	amounts [2]uint64 // by kind of position
}

// reshare gives a new seed its part of its positions, and takes it from their holders.
func (r *Rarity) reshare(id int32) {
	levies := r.levies[:0]
	for _, g := range r.sets.grown {
		size := r.sets.size(g.from)
		before, after := share(size), share(size+1)
		l := levy{members: g.from}
		for kind, positions := range g.positions {
			r.seeds[id].sums[kind] += after * positions
			l.amounts[kind] = (before - after) * positions
		}
		if size > 0 {
			levies = append(levies, l)
		}
	}
	r.levies = levies
	// Each step along a set misses the cache. Taking the sets in turn lets those misses overlap.
	for len(levies) > 0 {
		unfinished := levies[:0]
		for _, l := range levies {
			node := r.sets.nodes[l.members]
			sums := &r.seeds[node.seed].sums
			sums[ofClasses] -= l.amounts[ofClasses]
			sums[ofEdges] -= l.amounts[ofEdges]
			r.note(node.seed)
			if node.rest != noHolders {
				unfinished = append(unfinished, levy{node.rest, l.amounts})
			}
		}
		levies = unfinished
	}
}

func share(holders int) uint64 {
	if holders == 0 || holders > common {
		return 0
	}
	return unit / uint64(holders)
}

func (r *Rarity) note(id int32) {
	if !r.seeds[id].changed {
		r.seeds[id].changed = true
		r.changed = append(r.changed, id)
	}
}

// Changed returns the seeds whose traits are new or have changed since the last call.
// New ones come in order. The slice is valid until the next Add.
func (r *Rarity) Changed() []int32 {
	changed := r.changed
	for _, id := range changed {
		r.seeds[id].changed = false
	}
	r.changed = changed[:0]
	return changed
}

// Traits describes a seed as the corpus now stands.
func (r *Rarity) Traits(id int) Traits {
	s := &r.seeds[id]
	return Traits{float64(s.sums[ofEdges]) / unit, float64(s.sums[ofClasses]) / unit, float64(s.meanHits)}
}

// Bytes returns about the memory held.
func (r *Rarity) Bytes() int64 {
	const edge, classes, seed = 9, 32, 28
	return int64(edge*pageEdges*r.used+classes*cap(r.classes)+seed*cap(r.seeds)) + r.sets.bytes()
}
