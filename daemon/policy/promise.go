package policy

import (
	"iter"
	"math"
	"time"
)

// Terms are what a seed's promise is made of. Those that have been worked out are above 0.
type Terms [termCount]float64

const (
	freshnessTerm = iota
	unreachedTerm
	pioneerTerm
	spentTerm
	lengthTerm
	runTimeTerm
	nearSpentTerm
	distanceTerm
	termCount
)

// model has each term's key in the pick log, and its power. bench/picks fits the powers.
var model = [termCount]struct {
	name  string
	power float64
}{
	freshnessTerm: {"freshness", 0.35},
	unreachedTerm: {"unreached", 0.55},
	pioneerTerm:   {"pioneer", 1.4},
	spentTerm:     {"spent", -0.9},
	lengthTerm:    {"length", -0.2},
	runTimeTerm:   {"run_time", -0.4},
	// These two are only logged, for the next fit. Runs with them have found no more than runs without.
	nearSpentTerm: {"near_spent", 0},
	distanceTerm:  {"distance", 0},
}

const (
	leastNearSpent     = 200 * time.Millisecond
	execFloor          = 30 * time.Microsecond // what any execution costs the fuzzer
	longestCountedTime = 365 * 24 * time.Hour  // so that the sum of a client's claims cannot overflow
)

// What a seed's arrival says about the effort on its edges. One that was given to the fuzzer
// has usually been fuzzed before, and a find shows that mutants are passing there.
const (
	effortOfGivenSeed = 300 * time.Millisecond
	effortOfFind      = 40 * time.Millisecond
)

// promise estimates, up to a factor that all seeds share, how many new edges the next second on
// a seed will find. It is the product of what its edges and its own record say. Each falls
// with the time spent, so always picking the highest moves on from a seed or an edge that is worn out.
func (t *Terms) promise() float64 {
	var sum float64
	for i, term := range t {
		if power := model[i].power; power != 0 {
			sum += power * math.Log(term)
		}
	}
	return math.Exp(sum)
}

// All returns the terms by name. The zero value has none.
func (t *Terms) All() iter.Seq2[string, float64] {
	return func(yield func(string, float64) bool) {
		for i, term := range t {
			if term > 0 && !yield(model[i].name, term) {
				return
			}
		}
	}
}

// runTime is that of the seed's mutants once it has had some, since they are what will run.
func (f Facts) runTime() time.Duration {
	if f.Execs == 0 {
		return bounded(f.ExecTime)
	}
	return bounded(f.Spent) / time.Duration(min(f.Execs, math.MaxInt64))
}

// countedTime takes a round to last at least as long as a first one may. Otherwise a seed that is
// always refused, or whose rounds report no time, would be picked for ever.
func (f Facts) countedTime() time.Duration {
	return bounded(max(f.Spent, firstRound*time.Duration(min(f.Rounds, math.MaxInt32))))
}

func bounded(claimed time.Duration) time.Duration { return min(max(claimed, 0), longestCountedTime) }
