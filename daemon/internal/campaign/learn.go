package campaign

import (
	"math"
	"slices"

	"github.com/dsssched/dsssched/daemon/internal/policy"
)

// Under a policy that learns, a seed's key changes with its own rounds and with the
// seeds that share its rare coverage. Those are few, so the ranking is not rebuilt and
// swapped but amended under mu. Seed.Due then counts the seed's rounds on all machines.

// noCycles is the cycle of every client under such a policy: all seeds are due.
const noCycles = math.MaxUint32

// traitsSlice is how many keys are amended in one hold of mu: some tens of microseconds' worth.
const traitsSlice = 256

func (c *Campaign) learns() bool { return c.registry.config.Policy.Learns() }

// learnTraits amends the keys that new traces have changed. The caller holds scoring
// and not mu.
func (c *Campaign) learnTraits(of *corpus) {
	for ids := range slices.Chunk(of.rarity.Changed(), traitsSlice) {
		c.mu.Lock()
		for _, id := range ids {
			s := of.seeds[id]
			s.traits = of.rarity.Traits(int(id))
			of.ranking.Set(int(id), policy.Promise(s.traits, s.history()))
		}
		c.mu.Unlock()
	}
}

// learnHistory amends the key of a seed that has had a round. The caller holds mu.
func (c *Campaign) learnHistory(id int) {
	if s := c.seeds[id]; c.learns() && id < len(c.ranking.Keys) {
		c.ranking.Set(id, policy.Promise(s.traits, s.history()))
	}
}

func (s *seed) history() policy.History {
	return policy.History{Rounds: s.Picks, Execs: s.Execs, Finds: s.Finds, Spent: s.Spent, ExecTime: s.ExecTime, AllRounds: uint64(s.Due)}
}
