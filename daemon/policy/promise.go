package policy

import (
	"math"
	"time"
)

// The exponents of promise. docs/internals/scheduling.md says how they were fitted.
const (
	freshnessPower     = 0.8
	findsPower         = 0.4
	lengthPower        = -0.2
	execTimePower      = -0.1
	spentPower         = -0.8
	findsAroundPower   = 0.2
	spentAroundPower   = -0.75
	leastSpentAround   = 200 * time.Millisecond
	execFloor          = 30 * time.Microsecond // what any execution costs the fuzzer
	longestCountedTime = 365 * 24 * time.Hour  // so that the sum of a client's claims cannot overflow
)

// What a seed's arrival says about the effort on its edges. One that was given to the fuzzer
// has usually been fuzzed before, and a find shows that mutants are passing there.
const (
	effortOfGivenSeed = 300 * time.Millisecond
	effortOfFind      = 10 * time.Millisecond
)

// A seed's promise estimates, up to a factor that all seeds share, how many new edges the
// next second on it will find. It is the product of what its edges, its own record and its
// neighbours' say. Each falls with the time spent, so always picking the highest moves on
// from a seed, an edge or a neighbourhood that is worn out. The user's Focus is one more factor.
func promise(freshness float64, own, around record, focus float64) float64 {
	return focus * own.factor * math.Exp(freshnessPower*math.Log(freshness)+
		findsPower*math.Log(1+float64(own.finds))+
		findsAroundPower*math.Log(1+float64(around.finds))+
		spentAroundPower*math.Log((leastSpentAround+around.spent).Seconds()))
}

// A record is what rounds have cost and brought, on one seed or on several.
type record struct {
	spent  time.Duration
	finds  uint32  // of seeds with a new edge
	factor float64 // the part of a seed's promise that follows from its facts alone
}

func (f Facts) factor() float64 {
	exec := f.ExecTime
	if f.Execs > 0 { // its mutants are what will run
		exec = f.Spent / time.Duration(min(f.Execs, math.MaxInt64))
	}
	return math.Exp(execTimePower*math.Log(max(exec.Seconds(), 0)+execFloor.Seconds()) +
		lengthPower*math.Log(float64(f.Length)+1) +
		spentPower*math.Log(f.secondsInRounds()))
}

// secondsInRounds rises with every round, even one that was refused or reported no time,
// or the same seed would be picked for ever.
func (f Facts) secondsInRounds() float64 {
	return max(f.Spent.Seconds(), 0) + firstRound.Seconds()*(1+float64(f.Rounds)/8)
}

func (f Facts) countedTime() time.Duration { return min(max(f.Spent, 0), longestCountedTime) }
