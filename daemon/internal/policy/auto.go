package policy

import (
	"math"
	"time"
)

// The exponents of promise. docs/scheduling.md says how they were fitted.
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

// A seed's promise estimates, up to a factor that all seeds share, how many new edges the
// next second on it will find. It is the product of its appeal and its record. It falls
// with the time that the seed has had, so always picking the highest shares time in
// proportion to the rest of the product, and lets a new seed catch up first.

// appeal is the part of a seed's promise that comes from its coverage.
func (t Traits) appeal() float64 {
	return math.Exp(edgeRarityPower*math.Log(t.EdgeRarity+rarityFloor) +
		classRarityPower*math.Log(t.ClassRarity+rarityFloor) +
		meanHitsPower*math.Log(t.MeanHits))
}

// record is the part that comes from its rounds.
func (f Facts) record() float64 {
	exec := f.ExecTime
	if f.Execs > 0 { // its mutants are what will run
		exec = f.Spent / time.Duration(min(f.Execs, math.MaxInt64))
	}
	return math.Exp(execTimePower*math.Log(max(exec.Seconds(), 0)+execFloor.Seconds())+
		findsPower*math.Log(float64(f.Finds)+1)) / f.effort()
}

// effort is in seconds. Every round adds to it, even one that was refused or reported
// no time, or the same seed would be picked for ever.
func (f Facts) effort() float64 {
	known := max(f.Spent.Seconds(), 0) + firstRound.Seconds()*(1+float64(f.Rounds)/8)
	return known * (float64(f.allRounds()) + 1) / (float64(f.Rounds) + 1)
}

// allRounds also counts rounds that were announced without their cost, as earlier
// releases announce them. Each is taken to have cost as much as the known ones.
func (f Facts) allRounds() uint64 { return max(f.Rounds, uint64(f.Uncosted)) }

// autoRule has no cycles: each pick is the seed of the highest promise.
type autoRule struct{}

// Rank orders seeds that have had no round.
func (autoRule) Rank(seeds Seeds, r *Ranking) {
	var s autoScheduler
	for trace := range seeds.Traces {
		s.Add(trace, Facts{})
	}
	*r = s.Board().Ranking
}

func (autoRule) NewScheduler() Scheduler { return &autoScheduler{} }

// autoScheduler amends single keys. A seed's promise changes only with its own rounds,
// and with the few seeds that share its rare coverage.
type autoScheduler struct {
	board   Board
	rarity  Rarity
	records []float64
	rounds  []uint32
}

func (s *autoScheduler) Add(trace []uint32, facts Facts) {
	s.rarity.Add(trace)
	s.records = append(s.records, 0)
	s.rounds = append(s.rounds, 0)
	b := &s.board
	b.Keys, b.Eligible, b.marks, b.divisor = append(b.Keys, 0), append(b.Eligible, true), append(b.marks, mark{}), 1
	s.Amend(len(s.records)-1, facts)
}

func (s *autoScheduler) Amend(id int, facts Facts) {
	s.records[id] = facts.record()
	s.rounds[id] = uint32(min(facts.allRounds(), math.MaxInt32-1))
	s.rarity.note(int32(id))
}

// Measure does nothing: the distances choose a pick's partners, and not the pick.
func (*autoScheduler) Measure([]uint64, []uint32) {}

func (s *autoScheduler) Scored() int { return len(s.records) }

func (s *autoScheduler) Board() *Board {
	for _, id := range s.rarity.Changed() {
		s.board.Keys[id] = s.rarity.Traits(int(id)).appeal() * s.records[id]
		s.board.touch(int(id))
	}
	return &s.board
}

func (s *autoScheduler) Due(hand *Hand, _ bool) (id int, ok bool) {
	s.Board()
	id = int(hand.best().id)
	return id, id >= 0
}

func (s *autoScheduler) Begin(_ *Hand, id int) Turn {
	return Turn{Score: s.board.Score(id), Number: s.rounds[id] + 1, Cross: true}
}

// Limit keeps a seed's first rounds short, so that its finds get their turn soon.
// Later ones grow, so that picks cost less and less as a campaign ages.
func (*autoScheduler) Limit(h History) time.Duration {
	return min(firstRound+max(h.Spent, 0)/2, lastRound)
}

func (s *autoScheduler) Bytes() int64 {
	return s.board.bytes() + s.rarity.Bytes() + 12*int64(cap(s.records))
}
