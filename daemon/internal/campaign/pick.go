package campaign

import (
	"fmt"
	"math"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/policy"
	"github.com/dsssched/dsssched/shmproto"
)

// Pick is a seed chosen for one client.
type Pick struct {
	Build, Client string
	Entry         uint32
	Name          string // of the client's queue file
	Digest        Digest
	Score         float64
	Length        uint32
	Cycle         uint32        // counted from 1; without cycles, which of the seed's rounds this is
	Limit         time.Duration // on the round, or 0
	Partners      []uint32
	Began, Ended  time.Time
}

// Round is how a pick ended, and what it cost and found.
type Round struct {
	Outcome shmproto.Outcome
	Execs   uint64
	Time    time.Duration
	Finds   uint64
	Crashes uint64
}

type lease struct {
	Pick
	seed int
}

// Next leases the best seed that the client holds, under the given number. It
// returns no pick if the client should choose for itself: it holds no scored seed,
// or it is still sending seeds (partial) and the cycle would end without them.
func (client *Client) Next(number uint64, partial bool) (*Pick, error) {
	c := client.campaign
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, open := client.leases[number]; open {
		return nil, fmt.Errorf("%w: request number %d already names an open lease", shmproto.ErrMalformed, number)
	} else if len(client.leases) >= shmproto.MaxLeases {
		return nil, fmt.Errorf("%w: the client has %d open picks; end each with done", shmproto.ErrLimit, len(client.leases))
	}
	id, cycle := client.choose()
	if id < 0 || partial && cycle > client.cycle {
		return nil, nil
	}
	id = client.divide(id, cycle)
	s, entry := c.seeds[id], client.held[id]-1
	pick := Pick{
		Build: c.build, Client: client.hello.Name, Entry: entry, Name: client.entries[entry].name, Digest: s.Digests[0],
		Score: c.ranking.Score(id), Length: s.Length, Began: time.Now(),
	}
	if client.cycle = cycle; c.learns() {
		pick.Cycle, pick.Limit = s.Due+1, policy.RoundLimit(s.history())
	} else {
		pick.Cycle = max(cycle, c.summary.Cycle) + 1
	}
	c.summary.Cycle = max(c.summary.Cycle, pick.Cycle-1)
	client.leases[number] = lease{pick, id}
	client.picks++
	client.pickedBytes += uint64(s.Length)
	c.turns[id].leases++
	c.summary.Picks++
	c.summary.PickedBytes += uint64(s.Length)
	c.touchSummary()
	signal(c.picked)
	return &pick, nil
}

// Obstacles to a pick, from the least to the gravest. A seed is picked despite one
// only when every seed of the client has one as grave.
const (
	ineligible = 1 << (32 + iota)
	claimedElsewhere
	leasedHere // times the number of leases
)

// choose is choose_best of the paper's Algorithm 1, with cycles and leases added.
// It returns the seed, or -1, and the cycle in which that seed's turn falls.
//
// The order is: fewest obstacles, earliest cycle, highest key, first arrival. A
// seed that was due earlier, a new one for instance, counts as due in the client's
// cycle. Clients hold different seeds and work at different speeds, so each has a
// cycle of its own, and a fast one cannot restart the round of a slow one.
func (client *Client) choose() (best int, cycle uint32) {
	c := client.campaign
	n := min(len(client.held), len(c.ranking.Keys))
	held, turns, eligible := client.held[:n], c.turns[:n], c.ranking.Eligible[:n]
	best, bestRank, bestKey := -1, uint64(math.MaxUint64), math.Inf(-1)
	unbeatable := uint64(client.cycle)
	for id, key := range c.ranking.Keys[:n] {
		if bestRank == unbeatable && key <= bestKey || held[id] == 0 {
			continue
		}
		t := turns[id]
		rank := uint64(max(t.due, client.cycle)) + uint64(t.leases)*leasedHere
		if t.claimed {
			rank += claimedElsewhere
		}
		if !eligible[id] {
			rank += ineligible
		}
		if rank < bestRank || rank == bestRank && key > bestKey {
			best, bestRank, bestKey = id, rank, key
		}
	}
	return best, uint32(bestRank)
}

// Done ends a lease; it ignores one that is not open. Only now is the seed's turn
// spent, so a pick that a crash cuts short is made again after the restart.
func (client *Client) Done(number uint64, round Round) {
	c := client.campaign
	c.mu.Lock()
	l, open := client.leases[number]
	if open {
		delete(client.leases, number)
		l.Ended = time.Now() // under the lock, so that it precedes the seed's next pick
		c.turns[l.seed].leases--
		if round.Outcome != shmproto.Abandoned {
			client.record(l, round)
		}
	}
	c.mu.Unlock()
	if onEnd := c.registry.config.OnPickEnd; open && onEnd != nil {
		onEnd(l.Pick, round)
	}
}

func (client *Client) record(l lease, round Round) {
	c := client.campaign
	s := c.seeds[l.seed]
	if s.Picks++; s.Picks == 1 {
		c.summary.SeedsPicked++
		for _, other := range c.clients {
			if other.holds(l.seed) {
				other.neverPicked--
			}
		}
	}
	s.LastPicked = l.Began
	s.Execs += round.Execs
	s.Spent += round.Time
	s.Finds += round.Finds
	c.spendTurn(l.seed, l.Cycle)
	c.noteTurn(l)
	if round.Outcome == shmproto.Fuzzed {
		client.fuzzed++
		client.missedInARow = 0
		c.summary.Fuzzed++
	} else {
		client.refused++
		c.summary.Refused++
	}
}

// spendTurn keeps a seed from being picked before the given cycle, counted from 0.
func (c *Campaign) spendTurn(id int, due uint32) {
	s := c.seeds[id]
	s.Due = max(s.Due, due)
	c.turns[id].due = s.Due
	c.learnHistory(id)
	c.touch(id)
}
