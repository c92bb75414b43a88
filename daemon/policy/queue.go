package policy

import "math/bits"

const (
	fanBits = 5
	fan     = 1 << fanBits // the bits of a word of Queue.held
)

// Queue is the seeds that one fuzzer holds, as a tournament. A change to a seed marks the
// matches above it as stale, and the next pick replays only those: four matches of 32
// among a million seeds.
type Queue struct {
	schedule *Schedule
	// Fuzzers hold different seeds and work at different speeds, so each has a cycle of
	// its own, and a fast one cannot restart the cycle of a slow one.
	cycle  uint32
	held   []uint32  // a bit for each seed
	levels [][]match // levels[0][i] is among the seeds of held[i]; the last level is the final
}

// Holds reports whether the fuzzer holds a seed.
func (q *Queue) Holds(id int) bool {
	return id/fan < len(q.held) && q.held[id/fan]>>(id%fan)&1 != 0
}

// Hold adds a seed.
func (q *Queue) Hold(id int) {
	q.reach(id)
	q.held[id/fan] |= 1 << (id % fan)
	q.unsettle(id)
}

// Drop removes a seed that it holds.
func (q *Queue) Drop(id int) {
	q.held[id/fan] &^= 1 << (id % fan)
	q.unsettle(id)
}

// reach grows the tournament until it has a place for a seed.
func (q *Queue) reach(id int) {
	for len(q.held) <= id/fan {
		q.held = append(q.held, 0)
	}
	for level, size := 0, len(q.held); ; level, size = level+1, (size+fan-1)/fan {
		if level == len(q.levels) { // the old final becomes the first entrant of the new one
			q.levels = append(q.levels, []match{q.levels[level-1][0]})
		}
		for len(q.levels[level]) < size {
			q.levels[level] = append(q.levels[level], nobody)
		}
		if size == 1 {
			return
		}
	}
}

// unsettle keeps the invariant that every match above a stale one is stale.
func (q *Queue) unsettle(id int) {
	for _, level := range q.levels {
		id >>= fanBits
		if level[id].stale {
			return
		}
		level[id].stale = true
	}
}

func (q *Queue) unsettleAll() {
	for _, level := range q.levels {
		for i := range level {
			level[i].stale = true
		}
	}
}

// best returns the winner, whose id is -1 if the fuzzer holds no scored seed.
func (q *Queue) best() match { return q.replay(len(q.levels)-1, 0) }

func (q *Queue) replay(level, i int) match {
	if !q.levels[level][i].stale {
		return q.levels[level][i]
	}
	winner := nobody
	if level == 0 {
		winner = q.firstRound(i)
	} else {
		for below := i * fan; below < min((i+1)*fan, len(q.levels[level-1])); below++ {
			if entrant := q.replay(level-1, below); entrant.beats(winner) {
				winner = entrant
			}
		}
	}
	q.levels[level][i] = winner
	return winner
}

func (q *Queue) firstRound(i int) match {
	s, winner := q.schedule, nobody
	for held := q.held[i]; held != 0; held &= held - 1 {
		id := i*fan + bits.TrailingZeros32(held)
		if id >= len(s.Keys) {
			break
		}
		entrant := match{handicap: s.handicap(id, q.cycle), key: s.Keys[id], id: int32(id)}
		if entrant.beats(winner) {
			winner = entrant
		}
	}
	return winner
}

// Rivals returns the best seed and, in order, up to n-1 that lose to it only by their score.
func (q *Queue) Rivals(n int) (ids []int) {
	first := q.best()
	for next := first; next.id >= 0 && next.handicap == first.handicap && len(ids) < n; next = q.best() {
		ids = append(ids, int(next.id))
		q.Drop(int(next.id))
	}
	for _, id := range ids {
		q.Hold(id)
	}
	return ids
}
