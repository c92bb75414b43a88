package campaign

import (
	"time"

	"github.com/dsssched/dsssched/daemon/policy"
)

// Peers is the other machines that fuzz a campaign. A seed is given as the digests of all its
// forms. Each method is called under the campaign's mutex, and so must neither wait nor call
// the campaign.
type Peers interface {
	// Found follows a new seed, and Began a new lease.
	Found()
	Began()
	// Ended follows a round, with all that this machine has spent on the seed. turn is the
	// round's policy.Turn.Number, or 0 if the fuzzer chose it.
	Ended(seed []Digest, turn uint32, here policy.History)
	// Elsewhere says what they have done with a seed. Exchange.Refresh must follow a change.
	Elsewhere(seed []Digest) Elsewhere
	// Shortlist returns among how many seeds they would choose in place of the best one, and
	// Choose the index of their choice.
	Shortlist(best []Digest) int
	Choose(shortlist [][]Digest) int
}

// Elsewhere is what other machines have done with a seed.
type Elsewhere struct {
	History policy.History
	Turn    uint32 // the highest that they have finished
	Claimed bool   // one is fuzzing it now
}

// alone is the Peers of a campaign that has none.
type alone struct{}

func (alone) Found()                                 {}
func (alone) Began()                                 {}
func (alone) Ended([]Digest, uint32, policy.History) {}
func (alone) Elsewhere([]Digest) Elsewhere           { return Elsewhere{} }
func (alone) Shortlist([]Digest) int                 { return 1 }
func (alone) Choose([][]Digest) int                  { return 0 }

// OnFirstClient has notify called whenever a campaign without clients gets one. It must not
// call the registry. Call OnFirstClient before any client attaches.
func (r *Registry) OnFirstClient(notify func(build string)) { r.onFirstClient = notify }

// Exchange is a campaign as its Peers deal with it. A campaign has at most one at a time, and
// stays in memory until it is closed. It is safe for concurrent use.
type Exchange struct {
	campaign *campaign
	corpus   *corpus
	// Alias is the build that the campaign's fuzzers name, and Group their DSSSCHED_GROUP if any.
	Alias, Group string
	// Created tells this machine's campaign from those of others, across restarts.
	Created time.Time
	// Deserted is closed once the campaign has no client. It stays closed.
	Deserted <-chan struct{}
}

// Exchange opens a campaign to other machines, once it is loaded.
func (r *Registry) Exchange(build string, peers Peers) (*Exchange, error) {
	c, err := r.acquire(build)
	if err != nil {
		return nil, err
	}
	e := &Exchange{campaign: c, Alias: c.alias, Created: c.created}
	r.mu.Lock()
	e.corpus = r.load(c)
	if c.group.chosen {
		e.Group = c.group.name
	}
	r.mu.Unlock()
	<-e.corpus.loaded
	if e.corpus.err != nil {
		c.release()
		return nil, e.corpus.err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.peers, e.Deserted = peers, c.deserted
	return e, nil
}

// Close lets go of the campaign. The Peers have withdrawn their claims.
func (e *Exchange) Close() {
	c := e.campaign
	c.mu.Lock()
	c.peers = alone{}
	c.mu.Unlock()
	c.release()
}

// Census counts the campaign's clients and seeds, and returns the seeds that they are fuzzing.
func (e *Exchange) Census() (clients, seeds int, leased [][]Digest) {
	c := e.campaign
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range c.fuzzers {
		for _, l := range f.leases {
			if l.holdsSeed() {
				leased = append(leased, e.corpus.seeds.At(l.seed).Digests)
			}
		}
	}
	return len(c.fuzzers), c.summary.Seeds, leased
}

// Digests returns those of every form of seed id, or nil if there is no such seed
// yet. The first is of the bytes that Input returns. The slice must not be changed.
func (e *Exchange) Digests(id int) []Digest {
	e.campaign.mu.Lock()
	defer e.campaign.mu.Unlock()
	if id >= e.corpus.seeds.Len() {
		return nil
	}
	return e.corpus.seeds.At(id).Digests
}

// Input returns the bytes of seed id, or nil if they were not kept.
func (e *Exchange) Input(id int) ([]byte, error) { return e.campaign.journal.Input(id) }

// Import offers another machine's input to every client of the group, once, and reports
// whether it was news here. It keeps the slice. There is no room, and it must be called
// again later, while the memory for imports is taken by ones that have yet to be fetched.
func (e *Exchange) Import(digest Digest, input []byte) (news, room bool) {
	c := e.campaign
	id, known := c.find(digest)
	if known && c.journal.HasInput(id) {
		input = nil
	} else if input == nil {
		input = []byte{}
	}
	c.registry.mu.Lock()
	pool := c.group.pool
	c.registry.mu.Unlock()
	first, room := pool.Import(digest, input)
	return first && !known, room
}

// Refresh asks the Peers again about some inputs, which need not be seeds here yet.
func (e *Exchange) Refresh(digests []Digest) {
	c := e.campaign
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, digest := range digests {
		if id, known := e.corpus.seeds.Find(digest); known {
			c.reschedule(id)
		}
	}
}

// Reach notes a turn that another machine has finished. Machines divide a cycle among them
// as clients do, and do not each repeat it.
func (e *Exchange) Reach(turn uint32) {
	c := e.campaign
	c.mu.Lock()
	defer c.mu.Unlock()
	if turn > c.summary.Cycle+1 {
		c.summary.Cycle = turn - 1
		e.corpus.schedule.Reach(turn - 1)
		c.saveSummary()
	}
}
