package policy

import (
	"math"
	"time"
)

// Auto is the policy that learns from rounds. It has no cycles: each pick is the seed
// of the highest Promise, for a round no longer than its RoundLimit.
func Auto() Policy { return Policy{name: "auto"} }

// Learns reports whether the policy is Auto, which cannot Rank.
func (p Policy) Learns() bool { return p.score == nil }

// History is what fuzzing a seed has cost and found on this machine.
type History struct {
	Rounds, Execs, Finds uint64
	Spent                time.Duration
	ExecTime             time.Duration // of the seed itself, or 0 if unknown
	// AllRounds also counts those of other machines.
	AllRounds uint64
}

// The exponents of Promise. docs/scheduling.md says how they were fitted.
const (
	edgeRarityPower  = 0.3
	classRarityPower = 0.25
	meanHitsPower    = -0.4
	execTimePower    = -0.15
	findsPower       = 0.35

	rarityFloor = 0.05                  // so that a seed with nothing rare still gets its share
	execFloor   = 30 * time.Microsecond // what any execution costs the fuzzer
	firstRound  = 50 * time.Millisecond
	lastRound   = 10 * time.Second
)

// Promise estimates, up to a factor that all seeds share, how many new edges the next
// second on a seed will find. It falls with the time that the seed has had, so always
// picking the highest shares time in proportion to the rest of the product, and lets a
// new seed catch up first.
func Promise(t Traits, h History) float64 {
	exec := h.ExecTime
	if h.Execs > 0 { // its mutants are what will run
		exec = h.Spent / time.Duration(min(h.Execs, math.MaxInt64))
	}
	return math.Exp(edgeRarityPower*math.Log(t.EdgeRarity+rarityFloor)+
		classRarityPower*math.Log(t.ClassRarity+rarityFloor)+
		meanHitsPower*math.Log(t.MeanHits)+
		execTimePower*math.Log(max(exec.Seconds(), 0)+execFloor.Seconds())+
		findsPower*math.Log(float64(h.Finds)+1)) / h.effort()
}

// effort is in seconds. Every round adds to it, even one that was refused or reported
// no time, or the same seed would be picked for ever. Rounds elsewhere count as much
// as those here.
func (h History) effort() float64 {
	here := max(h.Spent.Seconds(), 0) + firstRound.Seconds()*(1+float64(h.Rounds)/8)
	return here * float64(max(h.AllRounds, h.Rounds)+1) / float64(h.Rounds+1)
}

// RoundLimit keeps a seed's first rounds short, so that its finds get their turn soon.
// Later ones grow, so that picks cost less and less as a campaign ages.
func RoundLimit(h History) time.Duration { return min(firstRound+max(h.Spent, 0)/2, lastRound) }

// rankByPromise orders seeds that have had no round.
func rankByPromise(seeds Seeds, r *Ranking) {
	var rarity Rarity
	for trace := range seeds.Traces {
		rarity.Add(trace)
	}
	for id := range r.Keys {
		r.Keys[id] = Promise(rarity.Traits(id), History{})
	}
	r.divisor = 1
	everySeed(nil, r)
}

// Set gives seed i a key that is its score. A new seed's i is the number of keys.
func (r *Ranking) Set(i int, key float64) {
	if r.divisor = 1; i == len(r.Keys) {
		r.Keys, r.Eligible = append(r.Keys, 0), append(r.Eligible, true)
	}
	r.Keys[i] = key
}
