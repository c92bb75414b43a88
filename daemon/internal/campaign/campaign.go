// Package campaign schedules the seeds of each build of a target: their identity,
// their leases and cycles, and their way to and from the store.
package campaign

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/matrix"
	"github.com/dsssched/dsssched/daemon/internal/policy"
	"github.com/dsssched/dsssched/daemon/internal/store"
)

// Digest is the SHA-256 of an input.
type Digest = store.Digest

// Campaign is the seeds of one build, and the clients that fuzz them. It is safe
// for concurrent use.
//
// Two locks keep a pick from waiting behind a batch. scoring is held for the long
// work on the matrix, and mu only for bookkeeping; a pick needs mu alone, and
// reads the ranking that the last batch left. scoring is taken first.
type Campaign struct {
	registry *Registry
	build    string
	memory   atomic.Int64 // the matrix's bytes after the last batch

	// Registry.mu guards these.
	users    int
	lastUsed time.Time

	scoring sync.Mutex
	matrix  *matrix.Matrix
	spare   *policy.Ranking // the next ranking is built here, then swapped in

	mu             sync.Mutex
	summary        store.Summary
	summaryUnsaved bool
	clients        []*Client
	lastFault      string
	*corpus        // nil while the seeds are only in the store; set under both locks
}

// corpus is the part of a campaign that grows with its seeds. Its slices are
// indexed by seed number.
type corpus struct {
	seeds    []*seed
	turns    []turn
	lengths  []uint32        // written under both locks, so either lets one read it
	ranking  *policy.Ranking // of the seeds scored so far, which may be fewer
	byDigest map[Digest]int
	byTrace  map[uint64][]int
	edges    edgeSet       // that any seed hits
	rarity   policy.Rarity // empty unless the policy learns; scoring guards it

	unsaved    []int
	inputBytes int // of the inputs held in memory
	exchange
}

type seed struct {
	store.Seed
	traits  policy.Traits // zero unless the policy learns
	holders int           // clients that hold it
	unsaved bool          // it is listed in corpus.unsaved
	offered bool          // it is listed in exchange.offers
	// trace and input are held until they are stored.
	trace []uint32
	input []byte
}

// turn is what a pick reads of every seed, packed so that the scan stays in cache.
type turn struct {
	due     uint32 // a copy of Seed.Due
	leases  int32
	claimed bool // another machine is fuzzing it
}

func newCorpus() *corpus {
	return &corpus{
		ranking: &policy.Ranking{}, byDigest: map[Digest]int{}, byTrace: map[uint64][]int{},
		exchange: newExchange(),
	}
}

// Build returns the campaign's name.
func (c *Campaign) Build() string { return c.build }

// score adds the newest seeds' traces to the matrix, and ranks all seeds afresh.
// The caller holds scoring and not mu.
func (c *Campaign) score(traces [][]uint32) {
	c.measure(c.corpus, traces)
	c.rank(c.corpus)
}

// measure takes the traces of a corpus's next seeds, and overwrites the list.
func (c *Campaign) measure(of *corpus, traces [][]uint32) {
	for i, trace := range traces {
		if c.learns() {
			of.rarity.Add(trace)
		}
		traces[i] = c.registry.config.Bits.Positions(trace)
	}
	c.matrix.Add(traces...)
}

// rank brings a corpus's ranking up to what has been measured.
func (c *Campaign) rank(of *corpus) {
	c.memory.Store(c.matrix.Bytes() + of.rarity.Bytes())
	if c.learns() {
		c.learnTraits(of)
		return
	}
	c.registry.config.Policy.Rank(policy.Seeds{Sums: c.matrix.Sums(), Maxima: c.matrix.Maxima(), Lengths: of.lengths}, c.spare)
	c.mu.Lock()
	defer c.mu.Unlock()
	of.ranking, c.spare = c.spare, of.ranking
}
