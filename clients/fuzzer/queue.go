package fuzzer

import (
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/shmproto/trace"
)

const (
	// countWeight is what a hit count is worth beside an edge.
	countWeight = 0.03
	// One choice in randomEvery is of any entry: one that is not favoured may be the only way to somewhere.
	randomEvery = 20
)

// An entry is an input in the queue.
type entry struct {
	file   afl.File
	input  []byte
	trace  dss.Trace
	time   time.Duration // of one execution
	cost   time.Duration // time, unless the run must be repeatable
	steady bool          // its calibration runs agreed

	parent   *entry // nil unless it is this run's own find
	depth    int
	resumed  bool
	imported bool

	trimming trimming
	cmpLog   cmpLogStage

	index    int // in the queue, and its number for the daemon
	topRated int // for so many edges
	rounds   int
}

// pending reports whether the entry has had no round yet.
func (e *entry) pending() bool { return e.rounds == 0 }

func (e *entry) favoured() bool { return e.topRated > 0 }

// price is AFL's measure of which entry is the best to fuzz for an edge: the lower, the better.
func (e *entry) price() float64 { return float64(len(e.input)) * float64(e.cost) }

// A feature is an edge, or an edge with a certain class of hit count.
type feature struct {
	topRated *entry  // the cheapest entry that has it; nil if none has
	effort   float64 // rounds spent on entries that have it
	isEdge   bool
}

// edgeFeatures are the features of one edge.
type edgeFeatures struct {
	edge    feature
	classes [8]feature
}

// A queue holds the entries, and chooses among them when no daemon does. It
// draws a feature, preferring those that have had little effort, and answers
// with its top-rated entry. So new code is fuzzed at once, and rare code gets as much
// time as the code that every input passes through.
type queue struct {
	random    *rand.Rand
	entries   []*entry
	byEdge    []*edgeFeatures // nil for an edge that no entry reaches
	features  []*feature      // those that some entry has
	edges     int             // that some entry reaches
	totalCost time.Duration
	weights   []float64 // memory for choose
}

func newQueue(random *rand.Rand, mapSize int) *queue {
	return &queue{random: random, byEdge: make([]*edgeFeatures, mapSize)}
}

func (q *queue) add(e *entry) {
	e.index = len(q.entries)
	q.entries = append(q.entries, e)
	q.totalCost += e.cost
	for _, word := range e.trace {
		if edge := trace.Edge(word); q.byEdge[edge] == nil {
			q.byEdge[edge] = &edgeFeatures{edge: feature{isEdge: true}}
			q.edges++
		}
	}
	q.rate(e)
}

func (q *queue) featuresOf(e *entry) iter.Seq[*feature] {
	return func(yield func(*feature) bool) {
		for _, word := range e.trace {
			of := q.byEdge[trace.Edge(word)]
			if !yield(&of.edge) || !yield(&of.classes[trace.Class(word)]) {
				return
			}
		}
	}
}

// rate makes a new or newly trimmed entry the top-rated one wherever it is the cheapest.
func (q *queue) rate(e *entry) {
	price := e.price()
	for feature := range q.featuresOf(e) {
		former := feature.topRated
		switch {
		case former == nil:
			q.features = append(q.features, feature)
		case former.price() <= price:
			continue
		case feature.isEdge:
			former.topRated--
		}
		feature.topRated = e
		if feature.isEdge {
			e.topRated++
		}
	}
}

func (q *queue) any() *entry { return q.entries[q.random.IntN(len(q.entries))] }

func (q *queue) choose() *entry {
	// A libFuzzer harness may reject every seed, and then there is no feature yet.
	if q.random.IntN(randomEvery) == 0 || len(q.features) == 0 {
		return q.any()
	}
	total := 0.0
	q.weights = q.weights[:0]
	for _, feature := range q.features {
		weight := 1 / (1 + feature.effort)
		weight *= weight
		if !feature.isEdge {
			weight *= countWeight
		}
		total += weight
		q.weights = append(q.weights, total)
	}
	drawn, _ := slices.BinarySearch(q.weights, q.random.Float64()*total)
	return q.features[drawn].topRated
}

// charge records a round of fuzzing, whoever chose the entry.
func (q *queue) charge(e *entry, effort float64) {
	e.rounds++
	for feature := range q.featuresOf(e) {
		feature.effort += effort
	}
}

func (q *queue) meanCost() time.Duration { return q.totalCost / time.Duration(len(q.entries)) }
