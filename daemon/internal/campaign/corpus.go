package campaign

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dsssched/dsssched/daemon/internal/distance"
	"github.com/dsssched/dsssched/daemon/internal/memory"
	"github.com/dsssched/dsssched/daemon/internal/persist"
	"github.com/dsssched/dsssched/daemon/internal/seeds"
	"github.com/dsssched/dsssched/daemon/internal/store"
	"github.com/dsssched/dsssched/daemon/matrix"
	"github.com/dsssched/dsssched/daemon/policy"
)

const (
	// A campaign that nobody has used for idleLimit gives its memory back.
	idleLimit = 10 * time.Minute
	// A load that has failed is not tried again for every reconnection: it may have taken all
	// the memory that the other campaigns had left.
	reloadPause = 5 * time.Minute
)

// corpus is the part of a campaign that grows with its seeds. Until loaded is closed, it
// belongs to the goroutine that loads it. After that the campaign's mutex guards it.
type corpus struct {
	loaded   chan struct{}
	cancel   context.CancelFunc
	share    *memory.Share
	err      error // why loading failed
	loadedAt time.Time

	seeds     seeds.Set
	rare      seeds.RareFilter
	scheduler policy.Scheduler
	schedule  *policy.Schedule // the scheduler's, for what does not need it up to date
	focus     *policy.Focus    // the scheduler's, or nil
	distances *distance.Tracker
	legacy    map[Digest]*store.History // of the builds that this one follows
}

// ready reports whether the seeds are in memory.
func (corp *corpus) ready() bool { return corp != nil && !corp.loading() && corp.err == nil }

func (corp *corpus) loading() bool {
	if corp == nil {
		return false
	}
	select {
	case <-corp.loaded:
		return false
	default:
		return true
	}
}

func (corp *corpus) charge() {
	const legacyEntry = 150
	corp.share.Set(corp.seeds.Bytes() + corp.rare.Bytes() + corp.scheduler.Bytes() +
		legacyEntry*int64(len(corp.legacy)))
}

// load returns a campaign's corpus, which it begins to load if need be. The caller holds r.mu.
func (r *Registry) load(c *campaign) *corpus {
	ancestors := r.ancestors(c)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.corpus.ready() || c.corpus.loading() || c.corpus != nil && time.Since(c.corpus.loadedAt) < reloadPause {
		return c.corpus
	}
	ctx, cancel := context.WithCancel(r.working)
	corp := &corpus{loaded: make(chan struct{}), cancel: cancel, share: r.budget.Share(),
		rare: seeds.RareFilter{Most: policy.Common}, scheduler: r.config.Policy.NewScheduler()}
	corp.setFocus(r.preferences[c.alias].newFocus())
	c.corpus = corp
	go func() {
		defer close(corp.loaded)
		if corp.err = c.read(ctx, corp, ancestors); corp.err != nil {
			corp.err = fmt.Errorf("campaign %.12s cannot be loaded: %w", c.build, corp.err)
			corp.seeds, corp.scheduler = seeds.Set{}, nil
			corp.share.Set(0)
		}
		corp.loadedAt = time.Now()
	}()
	return corp
}

// ancestors returns the journals of the builds whose history a campaign may still lack,
// latest first. There is more than one if a rebuild was stopped in its dry run.
func (r *Registry) ancestors(c *campaign) (journals []*persist.Journal) {
	const most = 3
	summary := c.journal.Summary()
	had := summary.Seeds
	for len(journals) < most && r.campaigns[summary.Follows] != nil {
		journal := r.campaigns[summary.Follows].journal
		if summary = journal.Summary(); summary.Seeds <= had {
			break
		}
		journals, had = append(journals, journal), summary.Seeds
	}
	return journals
}

// read fills a corpus from the journal, and starts its tracker. Picks need only the seeds
// and their edges; the tracker puts the matrix back while they are served.
func (c *campaign) read(ctx context.Context, corp *corpus, ancestors []*persist.Journal) error {
	config, n := &c.registry.config, c.journal.Len()
	var known matrix.Scores
	var traces []traceFacts
	common := make(chan bool, n) // for each seed, whether it is known to have no rare edge
	work, reading := errgroup.WithContext(ctx)
	work.Go(func() error {
		known = c.readScores()
		corp.legacy = readLegacy(reading, ancestors)
		return nil
	})
	work.Go(func() error {
		defer close(common)
		corp.seeds.Expect(n)
		return c.journal.Seeds(reading, n, func(seed store.Seed) {
			corp.seeds.Add(seed)
			common <- seed.Common >= policy.Common
		})
	})
	work.Go(func() (err error) {
		traces, err = c.readTraces(reading, corp, n, common)
		return err
	})
	if err := work.Wait(); err != nil && n > 0 {
		return err
	}
	waiting := make([]distance.Seed, n)
	var indexing sync.WaitGroup
	indexing.Go(func() {
		for id, trace := range traces {
			corp.seeds.Index(id, trace.hash)
			waiting[id] = distance.Seed{Parent: int32(corp.seeds.At(id).Parent) - 1, Size: trace.size}
		}
	})
	for id := range traces {
		corp.scheduler.Amend(id, factsOf(&corp.seeds.At(id).Seed, Elsewhere{}))
	}
	corp.scheduler.Measure(known.Sums, known.Maxima)
	corp.schedule = corp.scheduler.Schedule()
	indexing.Wait()
	corp.charge()
	c.recount(corp)
	corp.distances = distance.Start(ctx, distance.Config{
		Journal: c.journal, Bits: config.Bits, Budget: c.registry.budget,
		Measured: func(sums []uint64, maxima []uint32) {
			c.mu.Lock()
			defer c.mu.Unlock()
			corp.scheduler.Measure(sums, maxima)
		},
		Stalled: func(err error) {
			if err != nil {
				err = fmt.Errorf("campaign %.12s is getting no distances: %w", c.build, err)
			}
			config.Warnings.Condition("distances "+c.build, err)
		},
	}, waiting, known)
	c.mu.Lock() // the tracker may be calling Measure
	defer c.mu.Unlock()
	corp.scheduler.UseNeighbours(corp.distances.Near)
	return nil
}

func (c *campaign) readScores() matrix.Scores {
	config := &c.registry.config
	known, err := c.journal.Scores(config.Bits.String())
	if err != nil {
		config.Warnings.Incident("scores", "distances are being computed again", err)
	}
	return known
}

// readLegacy leaves out what it cannot read: an ancestor may be dropped at any time.
func readLegacy(ctx context.Context, ancestors []*persist.Journal) map[Digest]*store.History {
	legacy := map[Digest]*store.History{}
	for _, journal := range ancestors {
		_ = journal.Seeds(ctx, journal.Len(), func(seed store.Seed) {
			history := seed.History
			for _, digest := range seed.Digests {
				if legacy[digest] == nil {
					legacy[digest] = &history
				}
			}
		})
	}
	return legacy
}

type traceFacts struct {
	hash seeds.TraceHash
	size int32 // in bytes, which are at least as many as its words
}

// readTraces gives every trace to the scheduler and to the set's edges, and touches no more.
func (c *campaign) readTraces(ctx context.Context, corp *corpus, n int, common <-chan bool) ([]traceFacts, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	corp.scheduler.Expect(n)
	facts := make([]traceFacts, 0, n)
	var whole []uint32
	err := c.journal.Traces(ctx, 0, n, func(trace store.Trace) {
		var words []uint32
		if !<-common {
			words = corp.rare.Next(trace)
		}
		if corp.focus != nil {
			whole = trace.AppendWords(whole[:0])
			words = whole
		}
		corp.scheduler.Add(words, policy.Facts{})
		corp.seeds.Edges.Mark(words)
		facts = append(facts, traceFacts{seeds.HashTrace(trace), int32(len(trace))})
		corp.share.Set(corp.scheduler.Bytes())
		if c.registry.budget.Exhausted() {
			stop(errors.New("its seeds do not fit in memory; give the daemon more, or drop other campaigns"))
		}
	})
	return facts, err
}

// recount mends the totals of a summary that was saved ahead of its seeds.
func (c *campaign) recount(corp *corpus) {
	var bytes uint64
	picked := 0
	for id := range corp.seeds.Len() {
		seed := corp.seeds.At(id)
		bytes += uint64(seed.Length)
		if seed.Picks > 0 {
			picked++
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.summary.SeedBytes, c.summary.SeedsPicked, c.summary.Edges = bytes, picked, corp.seeds.Edges.Len()
	corp.schedule.Reach(c.summary.Cycle)
}

// unload frees the seeds of a campaign that nobody uses.
func (c *campaign) unload() {
	c.mu.Lock()
	corp := c.corpus
	c.corpus = nil
	c.mu.Unlock()
	if corp == nil {
		return
	}
	corp.cancel()
	<-corp.loaded
	if corp.ready() {
		corp.distances.Close()
	}
	corp.share.Set(0)
	c.registry.config.Warnings.Condition("distances "+c.build, nil)
}

func (r *Registry) keepEvicting() {
	sweep := time.NewTicker(idleLimit / 10)
	defer sweep.Stop()
	for {
		select {
		case now := <-sweep.C:
			r.evict(now.Add(-idleLimit))
		case <-r.working.Done():
			return
		}
	}
}

// evict unloads the campaigns that are saved and were last used before a time.
func (r *Registry) evict(before time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.campaigns {
		if c.users == 0 && c.lastUsed.Before(before) && c.journal.Saved() {
			c.unload()
		}
	}
}
