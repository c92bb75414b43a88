// Package campaign is where fuzzers meet the seeds of their build: it keeps who holds and
// who is fuzzing which seed, and composes the packages that do the rest.
//
// A campaign has one mutex, which is never held over I/O, a batch of distances or a wait.
// Registry.mu is taken before it. The journal, the pool, the distance tracker and the Peers
// each have a lock of their own, taken after it, under which they do not call back.
package campaign

import (
	"cmp"
	"io/fs"
	"sync"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/persist"
	"github.com/dsssched/dsssched/daemon/internal/store"
	"github.com/dsssched/dsssched/daemon/policy"
)

// Digest is the SHA-256 of an input.
type Digest = store.Digest

// campaign is the seeds of one build, and the fuzzers that work on them.
type campaign struct {
	// These never change.
	registry *Registry
	build    string
	alias    string // the build that its fuzzers name
	created  time.Time
	journal  *persist.Journal

	// Registry.mu guards these.
	users    int
	lastUsed time.Time
	group    *group

	mu         sync.Mutex
	summary    store.Summary
	corpus     *corpus // nil while the seeds are only on disk
	fuzzers    []*fuzzer
	lastFault  fault
	provenCopy fs.FileInfo // the pinned build that a proven fuzzer ran last, or nil
	peers      Peers
	deserted   chan struct{} // closed when the last fuzzer leaves
}

func newCampaign(r *Registry, journal *persist.Journal, g *group) *campaign {
	summary := journal.Summary()
	c := &campaign{
		registry: r, build: summary.Build, alias: cmp.Or(summary.Alias, summary.Build), created: summary.Created,
		journal: journal, group: g, summary: summary, peers: alone{}, deserted: make(chan struct{}),
	}
	close(c.deserted)
	return c
}

// saveSummary follows every change of the summary. The caller holds mu, as for the rest of this file.
func (c *campaign) saveSummary() { c.journal.SetSummary(&c.summary) }

// amend follows every change of a seed.
func (c *campaign) amend(id int) {
	c.journal.Amend(id, c.corpus.seeds.At(id).Seed)
	c.reschedule(id)
}

// reschedule tells the policy what is known of a seed, here and on other machines.
func (c *campaign) reschedule(id int) {
	seed := &c.corpus.seeds.At(id).Seed
	elsewhere := c.peers.Elsewhere(seed.Digests)
	c.corpus.scheduler.Amend(id, factsOf(seed, elsewhere))
	c.corpus.schedule.Claim(id, elsewhere.Claimed)
}

func factsOf(seed *store.Seed, elsewhere Elsewhere) policy.Facts {
	return policy.Facts{
		History: historyOf(seed).Plus(elsewhere.History), ExecTime: seed.ExecTime, Length: seed.Length,
		Parent: seed.Parent, Due: seed.Due, Heard: elsewhere.Turn,
	}
}

func historyOf(seed *store.Seed) policy.History {
	return policy.History{Rounds: seed.Picks + seed.OwnRounds, Execs: seed.Execs, Finds: seed.Finds, Spent: seed.Spent}
}
