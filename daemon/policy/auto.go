package policy

import (
	"math"
	"slices"
	"time"
)

const (
	firstRound = 15 * time.Millisecond
	lastRound  = 10 * time.Second
	// mostReviews bounds the work of one pick, as after a dry run, when every key is stale.
	mostReviews = 256
)

// autoRule has no cycles: each pick is the seed of the highest promise.
type autoRule struct{ arms []arm }

// Rank orders seeds that have had no round.
func (autoRule) Rank(seeds Seeds, r *Ranking) { *r = schedulerAtRest(seeds).Schedule().Ranking }

// MeasureAtRest returns what Auto reads in the trace of one of some seeds that have had no round.
func MeasureAtRest(seeds Seeds, id int) (freshness, unreached float64) {
	terms := schedulerAtRest(seeds).terms(id)
	return terms[freshnessTerm], terms[unreachedTerm]
}

func schedulerAtRest(seeds Seeds) *autoScheduler {
	s := &autoScheduler{arms: arms[:1]}
	for trace := range seeds.Traces {
		s.Add(trace, Facts{Length: seeds.Lengths[len(s.seeds)]})
	}
	return s
}

func (r autoRule) NewScheduler() Scheduler { return &autoScheduler{arms: r.arms} }

// autoScheduler is lazy. A round lowers the promise of all seeds that share a rare edge with
// its seed, but their keys stay as they were. A key that is too high does no harm until it
// comes to the top, and there it is reviewed.
type autoScheduler struct {
	arms     []arm
	schedule Schedule
	frontier frontier
	stall    stall
	near     Near   // nil until UseNeighbours
	focus    *Focus // or nil
	seeds    []autoSeed
	changed  []int32 // seeds whose promise may have risen, or that have no key yet
	events   uint32  // counts what can change a promise; it may wrap
}

type autoSeed struct {
	spent, runTime time.Duration
	effort         time.Duration // with which its edges are charged
	parent         uint32        // as in Facts
	rounds         uint32
	length         uint32
	reviewedAt     uint32 // the count of events
	hasNewEdge     bool
	changed        bool
	isExplored     bool // an explorer has had its latest round
}

func (s *autoScheduler) Expect(seeds int) {
	s.seeds, s.changed = slices.Grow(s.seeds, seeds), slices.Grow(s.changed, seeds)
	s.frontier.rare = slices.Grow(s.frontier.rare, seeds)
	s.schedule.expect(seeds)
}

func (s *autoScheduler) Add(trace []uint32, facts Facts) {
	s.seeds = append(s.seeds, autoSeed{hasNewEdge: s.frontier.add(trace)})
	b := &s.schedule
	b.Keys, b.Eligible, b.marks, b.divisor = append(b.Keys, 0), append(b.Eligible, true), append(b.marks, mark{}), 1
	id := len(s.seeds) - 1
	s.Amend(id, facts)
	// An explorer's find gets its rounds, but ends the stall only if those find more.
	if seed := &s.seeds[id]; seed.hasNewEdge && (seed.parent == 0 || !s.seeds[seed.parent-1].isExplored) {
		s.stall = stall{}
	}
	if s.focus != nil && s.focus.Add(trace) {
		s.Prefer(s.focus)
	}
}

func (s *autoScheduler) Prefer(focus *Focus) {
	s.focus = focus
	for id := range s.seeds {
		s.noteChange(id)
	}
}

func (s *autoScheduler) Amend(id int, facts Facts) {
	seed := &s.seeds[id]
	if seed.parent == 0 && facts.Parent != 0 && int(facts.Parent) <= id {
		seed.parent = facts.Parent
	}
	seed.spent, seed.runTime, seed.length = facts.countedTime(), facts.runTime(), facts.Length
	seed.rounds = uint32(min(facts.Rounds, math.MaxInt32-1))

	effort := seed.spent + effortOfGivenSeed
	if seed.parent != 0 {
		effort = seed.spent + effortOfFind
	}
	if effort != seed.effort {
		s.frontier.charge(id, effort-seed.effort)
		seed.effort = effort
	}
	s.events++
	s.noteChange(id)
}

func (s *autoScheduler) noteChange(id int) {
	if !s.seeds[id].changed {
		s.seeds[id].changed = true
		s.changed = append(s.changed, int32(id))
	}
}

func (s *autoScheduler) UseNeighbours(near Near) { s.near = near }

// neighbours lets a find's parent and the parent's neighbours stand in until its own are known.
func (s *autoScheduler) neighbours(id int) Neighbours {
	if s.near == nil {
		return Neighbours{}
	}
	near, known := s.near(id)
	if parent := s.seeds[id].parent; !known && parent != 0 {
		near, _ = s.near(int(parent) - 1)
		copy(near.Seeds[1:], near.Seeds[:])
		near.Seeds[0] = parent
	}
	return near
}

func (s *autoScheduler) terms(id int) Terms {
	seed := &s.seeds[id]
	pioneer := 1.0
	if seed.hasNewEdge && seed.parent != 0 { // among given seeds it tells only their order
		pioneer = 2
	}
	freshness, unreached := s.frontier.measure(id, seed.spent+effortOfGivenSeed)
	return Terms{
		freshnessTerm: freshness,
		unreachedTerm: unreached,
		pioneerTerm:   pioneer,
		spentTerm:     (firstRound + seed.spent).Seconds(),
		lengthTerm:    1 + float64(seed.length),
		runTimeTerm:   (execFloor + seed.runTime).Seconds(),
	}
}

// withNeighbours adds the terms that are only logged.
func (s *autoScheduler) withNeighbours(terms Terms, near Neighbours) Terms {
	spent := leastNearSpent
	for _, neighbour := range near.Seeds {
		if neighbour != 0 {
			spent += s.seeds[neighbour-1].spent
		}
	}
	terms[nearSpentTerm], terms[distanceTerm] = spent.Seconds(), 1+float64(near.Distance)
	return terms
}

// review brings a seed's key up to date.
func (s *autoScheduler) review(id int) {
	seed, terms := &s.seeds[id], s.terms(id)
	seed.reviewedAt, seed.changed = s.events, false
	if key := terms.promise() * s.focus.factor(id); key != s.schedule.Keys[id] {
		s.schedule.Keys[id] = key
		s.schedule.touch(id)
	}
}

// Measure has no use here: of the distances, only the neighbours count.
func (*autoScheduler) Measure([]uint64, []uint32) {}

func (s *autoScheduler) Scored() int { return len(s.seeds) }

func (s *autoScheduler) Schedule() *Schedule {
	for _, id := range s.changed {
		s.review(int(id))
	}
	s.changed = s.changed[:0]
	return &s.schedule
}

func (s *autoScheduler) Due(queue *Queue, _ bool) (id int, ok bool) {
	s.Schedule()
	id = int(queue.best().id)
	for reviews := 0; id >= 0 && s.seeds[id].reviewedAt != s.events && reviews < mostReviews; reviews++ {
		s.review(id)
		id = int(queue.best().id)
	}
	return id, id >= 0
}

func (s *autoScheduler) NoteRound(execs uint64, took time.Duration) {
	s.stall.noteRound(execs, bounded(took), len(s.seeds))
}

// Explore leaves a campaign that is aimed at a change alone, since an explorer knows nothing of that.
func (s *autoScheduler) Explore(id int) (limit time.Duration) {
	if s.focus == nil {
		limit = s.stall.claim()
	}
	s.seeds[id].isExplored = s.seeds[id].isExplored || limit > 0
	return limit
}

func (s *autoScheduler) Begin(_ *Queue, id int) Turn {
	s.seeds[id].isExplored = false
	rounds, near := s.seeds[id].rounds, s.neighbours(id)
	arm := s.arms[(uint(id)+uint(rounds))%uint(len(s.arms))] // each begins on as many seeds
	turn := Turn{
		Score: s.schedule.Score(id), Terms: s.withNeighbours(s.terms(id), near), Arm: arm.name, Number: rounds + 1,
		Partners: s.partners(id, near, arm.masks),
	}
	if arm.donors != arm.masks {
		turn.Donors = s.partners(id, near, arm.donors)
	}
	if s.focus.spend(s.Limit(History{Spent: s.seeds[id].spent})) {
		s.Prefer(s.focus)
	}
	return turn
}

func (s *autoScheduler) partners(id int, near Neighbours, byChance bool) (partners []int) {
	if byChance {
		near = near.byChance(id, len(s.seeds))
	}
	for _, neighbour := range near.Seeds {
		if partner := int(neighbour) - 1; partner >= 0 && partner != id && !slices.Contains(partners, partner) {
			partners = append(partners, partner)
		}
	}
	return partners
}

// Limit keeps a seed's first rounds short, so that many seeds are tried and finds get their
// turn soon. Later ones grow, so that picks cost less and less as a campaign ages.
func (*autoScheduler) Limit(h History) time.Duration {
	return min(firstRound+max(h.Spent, 0)/2, lastRound)
}

func (s *autoScheduler) Bytes() int64 {
	const seed = 48
	return s.schedule.bytes() + s.frontier.bytes() + s.focus.bytes() + seed*int64(cap(s.seeds)) +
		4*int64(cap(s.changed))
}
