package policy

import "time"

// paperRule is one of the paper's policies.
type paperRule struct {
	score    score
	selector selector
}

func (p paperRule) Rank(seeds Seeds, r *Ranking) {
	r.resize(len(seeds.Lengths))
	r.divisor = p.score(seeds, r.Keys)
	p.selector(seeds.Lengths, r)
}

func (p paperRule) NewScheduler() Scheduler { return &paperScheduler{rule: p} }

// paperScheduler picks each eligible seed once in a cycle. The paper's Algorithm 1 alone
// would return one seed for ever.
type paperScheduler struct {
	rule     paperRule
	schedule Schedule
	focus    *Focus // or nil
	seeds    Seeds  // Lengths runs ahead of the others
	// A new seed changes every score. So they are worked out when next wanted, and once
	// for all the seeds that have come since.
	outdated bool
}

func (s *paperScheduler) Expect(seeds int) { s.schedule.expect(seeds) }

func (s *paperScheduler) Add(trace []uint32, facts Facts) {
	if s.focus != nil {
		s.focus.Add(trace)
	}
	s.seeds.Lengths = append(s.seeds.Lengths, facts.Length)
	s.schedule.marks = append(s.schedule.marks, mark{due: max(facts.Due, facts.Heard)})
}

func (s *paperScheduler) Amend(id int, facts Facts) {
	s.outdated = s.outdated || facts.Length != s.seeds.Lengths[id]
	s.seeds.Lengths[id] = facts.Length
	s.schedule.marks[id].due = max(facts.Due, facts.Heard)
	s.schedule.touch(id)
}

func (s *paperScheduler) Measure(sums []uint64, maxima []uint32) {
	s.seeds.Sums = append(s.seeds.Sums[:0], sums...)
	s.seeds.Maxima = append(s.seeds.Maxima[:0], maxima...)
	s.outdated = true
}

// Prefer puts the focus first in each cycle. It gets no more turns than other seeds.
func (s *paperScheduler) Prefer(focus *Focus) {
	s.focus = focus
	s.outdated = true
}

func (*paperScheduler) UseNeighbours(Near) {}

func (s *paperScheduler) Scored() int { return len(s.seeds.Sums) }

func (s *paperScheduler) Schedule() *Schedule {
	if s.outdated {
		measured := s.seeds
		measured.Lengths = measured.Lengths[:s.Scored()]
		s.rule.Rank(measured, &s.schedule.Ranking)
		if s.focus != nil {
			for id := range s.schedule.Keys {
				s.schedule.Keys[id] *= s.focus.factor(id)
			}
		}
		for _, queue := range s.schedule.queues {
			queue.unsettleAll()
		}
		s.outdated = false
	}
	return &s.schedule
}

func (s *paperScheduler) Due(queue *Queue, partial bool) (id int, ok bool) {
	s.Schedule()
	best := queue.best()
	endsCycle := uint32(best.handicap) > queue.cycle
	return int(best.id), best.id >= 0 && (!partial || !endsCycle)
}

func (s *paperScheduler) Begin(queue *Queue, id int) Turn {
	b := &s.schedule
	if due := b.marks[id].due; due > queue.cycle {
		queue.cycle = due
		queue.unsettleAll()
	}
	b.Reach(queue.cycle)
	return Turn{Score: b.Score(id), Number: b.cycle + 1, Due: b.cycle + 1}
}

func (*paperScheduler) NoteRound(uint64, time.Duration) {}

func (*paperScheduler) Explore(int) time.Duration { return 0 }

// Limit leaves each round the length that the fuzzer gives it.
func (*paperScheduler) Limit(History) time.Duration { return 0 }

func (s *paperScheduler) Bytes() int64 {
	scores := 8*cap(s.seeds.Sums) + 4*cap(s.seeds.Maxima) + 4*cap(s.seeds.Lengths)
	return s.schedule.bytes() + s.focus.bytes() + int64(scores)
}
