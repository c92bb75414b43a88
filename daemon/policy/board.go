package policy

import (
	"math"
	"slices"
)

// Board is the order of a campaign's seeds, as all its fuzzers share it.
//
// The order is: fewest obstacles, earliest cycle, highest key, first arrival. It is
// choose_best of the paper's Algorithm 1, with cycles and leases added.
type Board struct {
	Ranking
	cycle uint32 // the latest that any fuzzer has reached, counted from 0
	marks []mark // by seed, also for those that have no key yet
	hands []*Hand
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
func (b *Board) Len() int { return len(b.Keys) }

// Reach notes a cycle, counted from 0, that the campaign has come to before or elsewhere.
func (b *Board) Reach(cycle uint32) { b.cycle = max(b.cycle, cycle) }

// Lease counts one more fuzzer on a seed.
func (b *Board) Lease(id int) {
	b.marks[id].leases++
	b.touch(id)
}

// Release undoes Lease.
func (b *Board) Release(id int) {
	b.marks[id].leases--
	b.touch(id)
}

// Leased reports whether a fuzzer here is working on a seed.
func (b *Board) Leased(id int) bool { return b.marks[id].leases > 0 }

// Claim says whether another machine is working on a seed.
func (b *Board) Claim(id int, claimed bool) {
	b.marks[id].claimed = claimed
	b.touch(id)
}

// handicap is what counts before a seed's key. A seed that was due earlier than the
// given cycle, a new one for instance, counts as due in it.
func (b *Board) handicap(id int, cycle uint32) uint64 {
	m := b.marks[id]
	handicap := uint64(max(m.due, cycle)) + uint64(m.leases)*leasedHere
	if m.claimed {
		handicap += claimedElsewhere
	}
	if !b.Eligible[id] {
		handicap += ineligible
	}
	return handicap
}

// touch notes that a seed's place may have changed.
func (b *Board) touch(id int) {
	for _, hand := range b.hands {
		if hand.Holds(id) {
			hand.unsettle(id)
		}
	}
}

func (b *Board) bytes() int64 {
	const key, eligible, mark = 8, 1, 12
	return (key+eligible)*int64(cap(b.Keys)) + mark*int64(cap(b.marks))
}

// Join returns a new fuzzer's hand, which is empty.
func (b *Board) Join() *Hand {
	hand := &Hand{board: b, cycle: b.cycle, levels: [][]match{{nobody}}, held: []uint32{0}}
	b.hands = append(b.hands, hand)
	return hand
}

// Leave takes the hand off its board.
func (h *Hand) Leave() {
	h.board.hands = slices.DeleteFunc(h.board.hands, func(other *Hand) bool { return other == h })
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
