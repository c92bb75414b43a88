package policy

import (
	"iter"
	"maps"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/dsssched/dsssched/shmproto/trace"
)

// A Focus knows which seeds reach some weighted edges, such as those of changed code. Each
// reached edge shares its weight among the seeds that hit it. So an edge that all seeds hit
// favours none, and the first seed to get further into a change is favoured most.
type Focus struct {
	edges   []uint32 // ascending
	weights []float64
	holders []int   // the seeds that hit each edge
	reached float64 // the telling weight of the edges that have a holder

	hits  [][]uint64 // by seed: a bit for each of the edges, or nil if it hits none
	words int        // in hits
	// scale is the number of seeds, rounded up to a power of two so that it seldom changes.
	scale int

	// The focus rests now and then, since the way into a change may start at any seed.
	resting         bool
	spent, phaseEnd time.Duration // in the limits of the rounds that have begun
}

const (
	// focusOdds is how much more time the seeds that reach the edges should get than all others.
	focusOdds = 16
	// A promise falls with about the square of the time that its seed has had, through its own
	// record, its edges and its neighbours. A factor must be squared to multiply that time.
	focusPower = 2

	// A rest is a restPart-th of the phase before it. The phases grow, as each change of phase
	// renews the scores of the seeds in the focus.
	firstPhase = 7 * time.Second
	restPart   = 8
)

// NewFocus returns a focus that has seen no seed. Only the ratios of the weights count.
func NewFocus(weights map[uint32]float32) *Focus {
	f := &Focus{edges: slices.Sorted(maps.Keys(weights)), holders: make([]int, len(weights)), scale: 1}
	f.phaseEnd = firstPhase
	for _, edge := range f.edges {
		f.weights = append(f.weights, float64(weights[edge]))
	}
	return f
}

// Len returns the number of seeds that it has seen.
func (f *Focus) Len() int { return len(f.hits) }

// Add takes the next seed's trace, and reports whether the factors of earlier seeds have risen.
func (f *Focus) Add(t trace.Trace) (risen bool) {
	var hit []uint64
	for i, edge := range f.edges {
		at, _ := slices.BinarySearch(t, trace.Word(edge, 0))
		if t = t[at:]; len(t) == 0 {
			break
		}
		if trace.Edge(t[0]) != edge {
			continue
		}
		if hit == nil {
			hit = make([]uint64, (len(f.edges)+63)/64)
		}
		hit[i/64] |= 1 << (i % 64)
		f.holders[i]++
	}
	f.hits = append(f.hits, hit)
	f.words += len(hit)
	f.reached = 0
	for i, holders := range f.holders {
		if holders > 0 {
			f.reached += f.telling(i)
		}
	}
	if len(f.hits) <= f.scale {
		return false
	}
	f.scale *= 2
	return true
}

// telling is an edge's weight, less the part of the seeds that hit it.
func (f *Focus) telling(i int) float64 {
	return f.weights[i] * (1 - float64(f.holders[i])/float64(len(f.hits)))
}

// factor multiplies a seed's score. It is 1 without a focus, and for a seed outside it.
func (f *Focus) factor(id int) float64 {
	if f == nil || f.resting || f.hits[id] == nil || f.reached == 0 {
		return 1
	}
	var weight float64
	for i := range setBits(f.hits[id]) {
		weight += f.telling(i) / float64(f.holders[i])
	}
	return math.Pow(1+focusOdds*float64(f.scale)*weight/f.reached, focusPower)
}

// spend counts a round, and reports whether a rest has begun or ended with it.
func (f *Focus) spend(round time.Duration) (changed bool) {
	if f == nil {
		return false
	}
	if f.spent += round; f.spent < f.phaseEnd {
		return false
	}
	f.resting = !f.resting
	phase := max(firstPhase, f.spent/2)
	if f.resting {
		phase = max(firstPhase, f.spent/3) / restPart
	}
	f.phaseEnd = f.spent + phase
	return true
}

// Reach counts the weighted edges, those of them that a seed hits, and the seeds that hit any.
func (f *Focus) Reach() (edges, reached, seeds int) {
	for _, holders := range f.holders {
		reached += min(holders, 1)
	}
	return len(f.edges), reached, f.words / max((len(f.edges)+63)/64, 1)
}

func (f *Focus) bytes() int64 {
	if f == nil {
		return 0
	}
	const edge, seed, word = 20, 24, 8
	return int64(edge*len(f.edges) + seed*cap(f.hits) + word*f.words)
}

func setBits(words []uint64) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range words {
			for ; word != 0; word &= word - 1 {
				if !yield(64*i + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}
