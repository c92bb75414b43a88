package policy

import (
	"math"
	"slices"
)

// Schedule is the order of a campaign's seeds, as all its fuzzers share it.
//
// The order is: fewest obstacles, earliest cycle, highest key, first arrival. It is
// choose_best of the paper's Algorithm 1, with cycles and leases added.
type Schedule struct {
	Ranking
	cycle  uint32 // the latest that any fuzzer has reached, counted from 0
	marks  []mark // by seed, also for those that have no key yet
	queues []*Queue
}

type mark struct {
	due     uint32
	leases  uint32
	claimed bool
}

// Obstacles to a pick, from the least to the gravest. A seed is picked despite one
// only when every seed of the fuzzer has one as grave.
const (
	ineligible = 1 << (32 + iota)
	claimedElsewhere
	leasedHere // times the number of leases
)

// Len returns the number of seeds that have a score.
func (s *Schedule) Len() int { return len(s.Keys) }

// Reach notes a cycle, counted from 0, that the campaign has come to before or elsewhere.
func (s *Schedule) Reach(cycle uint32) { s.cycle = max(s.cycle, cycle) }

// Lease counts one more fuzzer on a seed.
func (s *Schedule) Lease(id int) {
	s.marks[id].leases++
	s.touch(id)
}

// Release undoes Lease.
func (s *Schedule) Release(id int) {
	s.marks[id].leases--
	s.touch(id)
}

// Leased reports whether a fuzzer here is working on a seed.
func (s *Schedule) Leased(id int) bool { return s.marks[id].leases > 0 }

// Claim says whether another machine is working on a seed.
func (s *Schedule) Claim(id int, claimed bool) {
	s.marks[id].claimed = claimed
	s.touch(id)
}

// handicap is what counts before a seed's key. A seed that was due earlier than the
// given cycle, a new one for instance, counts as due in it.
func (s *Schedule) handicap(id int, cycle uint32) uint64 {
	m := s.marks[id]
	handicap := uint64(max(m.due, cycle)) + uint64(m.leases)*leasedHere
	if m.claimed {
		handicap += claimedElsewhere
	}
	if !s.Eligible[id] {
		handicap += ineligible
	}
	return handicap
}

// touch notes that a seed's place may have changed.
func (s *Schedule) touch(id int) {
	for _, queue := range s.queues {
		if queue.Holds(id) {
			queue.unsettle(id)
		}
	}
}

func (s *Schedule) expect(seeds int) {
	s.Keys, s.Eligible = slices.Grow(s.Keys, seeds), slices.Grow(s.Eligible, seeds)
	s.marks = slices.Grow(s.marks, seeds)
}

func (s *Schedule) bytes() int64 {
	const key, eligible, mark = 8, 1, 12
	return (key+eligible)*int64(cap(s.Keys)) + mark*int64(cap(s.marks))
}

// Join returns a new fuzzer's queue, which is empty.
func (s *Schedule) Join() *Queue {
	queue := &Queue{schedule: s, cycle: s.cycle, levels: [][]match{{nobody}}, held: []uint32{0}}
	s.queues = append(s.queues, queue)
	return queue
}

// Leave takes the queue off its schedule.
func (q *Queue) Leave() {
	q.schedule.queues = slices.DeleteFunc(q.schedule.queues, func(other *Queue) bool { return other == q })
}

// match is the winner of some seeds, with what it won by.
type match struct {
	handicap uint64
	key      float64
	id       int32
	stale    bool // something below it has changed
}

var nobody = match{handicap: math.MaxUint64, id: -1}

// beats leaves a tie to m's rival, which is the earlier seed wherever it is called.
func (m match) beats(rival match) bool {
	return m.handicap < rival.handicap || m.handicap == rival.handicap && m.key > rival.key
}
