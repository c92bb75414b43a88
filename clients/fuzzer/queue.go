package fuzzer

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/shmproto/trace"
)

const (
	// countWeight is what a hit count is worth beside an edge.
	countWeight   = 0.03
	anyEntryEvery = 20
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
	features []int32
	edgesWon int // of which it is the champion; it is favoured if there are any
	rounds   int
}

// pending reports whether the entry has had no round yet.
func (e *entry) pending() bool { return e.rounds == 0 }

func (e *entry) price() float64 { return float64(len(e.input)) * float64(e.cost) }

// A feature is an edge, or an edge with a certain class of hit count.
type feature struct {
	champion *entry  // the shortest and quickest entry that has it
	effort   float64 // rounds spent on entries that have it
	isEdge   bool
}

// A queue holds the entries, and chooses among them when no daemon does. It
// draws a feature, preferring those that have had little effort, and answers
// with its champion. So new code is fuzzed at once, and rare code gets as much
// time as the code that every input passes through.
type queue struct {
	random    *rand.Rand
	entries   []*entry
	features  []feature
	places    []int32 // by edge: 1 + its index in numbers, or 0
	numbers   []featureNumbers
	edges     int
	totalCost time.Duration
	varied    bool      // not all entries have the same trace
	weights   []float64 // memory for choose
}

// featureNumbers holds 1 + the number of each feature of one edge, or 0.
type featureNumbers struct {
	edge    int32
	classes [8]int32
}

func newQueue(random *rand.Rand, mapSize int) *queue {
	return &queue{random: random, places: make([]int32, mapSize)}
}

func (q *queue) add(e *entry) {
	e.index = len(q.entries)
	q.entries = append(q.entries, e)
	q.totalCost += e.cost
	q.varied = q.varied || !slices.Equal(e.trace, q.entries[0].trace)
	e.features = make([]int32, 0, 2*len(e.trace))
	for _, word := range e.trace {
		numbers := q.numbersOf(trace.Edge(word))
		edge, class := q.number(&numbers.edge, true), q.number(&numbers.classes[trace.Class(word)], false)
		e.features = append(e.features, edge, class)
	}
	q.contend(e)
}

func (q *queue) numbersOf(edge uint32) *featureNumbers {
	if q.places[edge] == 0 {
		q.numbers = append(q.numbers, featureNumbers{})
		q.places[edge] = int32(len(q.numbers))
		q.edges++
	}
	return &q.numbers[q.places[edge]-1]
}

func (q *queue) number(stored *int32, isEdge bool) int32 {
	if *stored == 0 {
		q.features = append(q.features, feature{isEdge: isEdge})
		*stored = int32(len(q.features))
	}
	return *stored - 1
}

// contend makes a new or newly trimmed entry the champion wherever it is cheaper.
func (q *queue) contend(e *entry) {
	price := e.price()
	for _, number := range e.features {
		feature := &q.features[number]
		loser := feature.champion
		if loser != nil && loser.price() <= price {
			continue
		}
		feature.champion = e
		if feature.isEdge {
			e.edgesWon++
			if loser != nil {
				loser.edgesWon--
			}
		}
	}
}

func (q *queue) any() *entry { return q.entries[q.random.IntN(len(q.entries))] }

func (q *queue) choose() *entry {
	// An entry that wins nothing may still be the only way to somewhere.
	if q.random.IntN(anyEntryEvery) == 0 {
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
	return q.features[drawn].champion
}

// charge records a round of fuzzing, whoever chose the entry.
func (q *queue) charge(e *entry, effort float64) {
	e.rounds++
	for _, number := range e.features {
		q.features[number].effort += effort
	}
}

func (q *queue) meanCost() time.Duration { return q.totalCost / time.Duration(len(q.entries)) }
