package policy

// Rarity keeps, for each seed, how much of its coverage few others have. Every
// position has one unit to give, and splits it among the seeds that set it. That is
// the part of the average distance that differs between seeds, once each position is
// weighted by 1 / (seeds that set it). Sums are whole numbers, so they do not depend
// on the order of arrival. The zero value is ready for use.
type Rarity struct {
	holders     map[uint32][]int32 // by position; nil once it is common
	holderBytes int64
	seeds       []raritySums
	changed     []int32
}

type raritySums struct {
	sums     [2]uint64 // by kind of position
	meanHits float32
	changed  bool
}

// The kinds of position. A trace word is below 1<<31, which leaves a bit for the kind.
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
var typicalHits = [8]float32{1, 2, 3, 5, 11, 23, 64, 180}

// Traits is what a seed's trace says of it.
type Traits struct {
	EdgeRarity  float64 // in edges: 1 for each that it alone hits, ½ for each that two hit, and so on
	ClassRarity float64 // the same for edges with their hit-count classes
	MeanHits    float64 // of an edge that it hits; high if it spends its time in loops
}

// Add takes the next seed's trace.
func (r *Rarity) Add(trace []uint32) {
	if r.holders == nil {
		r.holders = map[uint32][]int32{}
	}
	id := int32(len(r.seeds))
	r.seeds = append(r.seeds, raritySums{})
	r.note(id)
	var hits float32
	for i, word := range trace {
		hits += typicalHits[word&7]
		r.join(id, ofClasses, word)
		if i == 0 || word>>3 != trace[i-1]>>3 {
			r.join(id, ofEdges, word>>3)
		}
	}
	r.seeds[id].meanHits = max(hits/float32(max(len(trace), 1)), 1)
}

func (r *Rarity) join(id int32, kind, position uint32) {
	key := kind<<31 | position
	holders, seen := r.holders[key]
	if seen && holders == nil {
		return
	}
	before, after := share(len(holders)), share(len(holders)+1)
	for _, other := range holders {
		r.seeds[other].sums[kind] -= before - after
		r.note(other)
	}
	r.seeds[id].sums[kind] += after
	r.holderBytes -= 4 * int64(cap(holders))
	if holders = append(holders, id); len(holders) > common {
		holders = nil
	}
	r.holderBytes += 4 * int64(cap(holders))
	r.holders[key] = holders
}

func share(holders int) uint64 {
	if holders == 0 || holders > common {
		return 0
	}
	return unit / uint64(holders)
}

func (r *Rarity) note(id int32) {
	if !r.seeds[id].changed {
		r.seeds[id].changed, r.changed = true, append(r.changed, id)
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
	const mapEntry, seed = 56, 28
	return r.holderBytes + mapEntry*int64(len(r.holders)) + seed*int64(cap(r.seeds))
}
