package policy

import "math/bits"

const (
	fanBits = 5
	fan     = 1 << fanBits // the bits of a word of Hand.held
)

// Hand is the seeds that one fuzzer holds, as a tournament. A change to a seed marks the
// matches above it as stale, and the next pick replays only those: four matches of 32
// among a million seeds.
type Hand struct {
	board *Board
	// Fuzzers hold different seeds and work at different speeds, so each has a cycle of
	// its own, and a fast one cannot restart the cycle of a slow one.
	cycle  uint32
	held   []uint32  // a bit for each seed
	levels [][]match // levels[0][i] is among the seeds of held[i]; the last level is the final
}

// Holds reports whether the fuzzer holds a seed.
func (h *Hand) Holds(id int) bool {
	return id/fan < len(h.held) && h.held[id/fan]>>(id%fan)&1 != 0
}

// Hold adds a seed.
func (h *Hand) Hold(id int) {
	h.reach(id)
	h.held[id/fan] |= 1 << (id % fan)
	h.unsettle(id)
}

// Drop removes a seed that it holds.
func (h *Hand) Drop(id int) {
	h.held[id/fan] &^= 1 << (id % fan)
	h.unsettle(id)
}

// reach grows the tournament until it has a place for a seed.
func (h *Hand) reach(id int) {
	for len(h.held) <= id/fan {
		h.held = append(h.held, 0)
	}
	for level, size := 0, len(h.held); ; level, size = level+1, (size+fan-1)/fan {
		if level == len(h.levels) { // the old final becomes the first entrant of the new one
			h.levels = append(h.levels, []match{h.levels[level-1][0]})
		}
		for len(h.levels[level]) < size {
			h.levels[level] = append(h.levels[level], nobody)
		}
		if size == 1 {
			return
		}
	}
}

// unsettle keeps the invariant that every match above a stale one is stale.
func (h *Hand) unsettle(id int) {
	for _, level := range h.levels {
		id >>= fanBits
		if level[id].stale {
			return
		}
		level[id].stale = true
	}
}

func (h *Hand) unsettleAll() {
	for _, level := range h.levels {
		for i := range level {
			level[i].stale = true
		}
	}
}

// best returns the winner, whose id is -1 if the fuzzer holds no scored seed.
func (h *Hand) best() match { return h.replay(len(h.levels)-1, 0) }

func (h *Hand) replay(level, i int) match {
	if !h.levels[level][i].stale {
		return h.levels[level][i]
	}
	winner := nobody
	if level == 0 {
		winner = h.firstRound(i)
	} else {
		for below := i * fan; below < min((i+1)*fan, len(h.levels[level-1])); below++ {
			if entrant := h.replay(level-1, below); entrant.beats(winner) {
				winner = entrant
			}
		}
	}
	h.levels[level][i] = winner
	return winner
}

func (h *Hand) firstRound(i int) match {
	b, winner := h.board, nobody
	for held := h.held[i]; held != 0; held &= held - 1 {
		id := i*fan + bits.TrailingZeros32(held)
		if id >= len(b.Keys) {
			break
		}
		if entrant := (match{handicap: b.handicap(id, h.cycle), key: b.Keys[id], id: int32(id)}); entrant.beats(winner) {
			winner = entrant
		}
	}
	return winner
}

// Rivals returns the best seed and, in order, up to n-1 that lose to it only by their score.
func (h *Hand) Rivals(n int) (ids []int) {
	first := h.best()
	for next := first; next.id >= 0 && next.handicap == first.handicap && len(ids) < n; next = h.best() {
		ids = append(ids, int(next.id))
		h.Drop(int(next.id))
	}
	for _, id := range ids {
		h.Hold(id)
	}
	return ids
}
