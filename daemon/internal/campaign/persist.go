package campaign

import (
	"errors"
	"slices"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/matrix"
	"github.com/dsssched/dsssched/daemon/internal/policy"
	"github.com/dsssched/dsssched/daemon/internal/store"
)

const (
	// savePause spaces the commits. It bounds both their cost and the history that a
	// SIGKILL can take; seeds lost with it are sent again by their clients.
	savePause  = 500 * time.Millisecond
	retryPause = 2 * time.Second
	// A campaign that nobody has used for idleLimit gives its memory back.
	idleLimit = 10 * time.Minute
	// loadBatch bounds the traces that are decoded ahead of the matrix, in words.
	loadBatch = 4 << 20
)

// touch notes that a seed differs from its stored form. The caller holds mu.
func (c *Campaign) touch(id int) {
	if s := c.seeds[id]; !s.unsaved && c.registry.store != nil {
		s.unsaved, c.unsaved = true, append(c.unsaved, id)
	}
	c.touchSummary()
}

func (c *Campaign) touchSummary() {
	c.summaryUnsaved = true
	signal(c.registry.changed)
}

// keepSaving writes behind the scheduler, which therefore never waits for the disk
// and goes on when the disk is full.
func (r *Registry) keepSaving() {
	sweep := time.NewTicker(idleLimit / 10)
	defer sweep.Stop()
	for failed := false; ; {
		if !failed {
			select {
			case <-r.changed:
			case now := <-sweep.C:
				r.unloadIdle(now.Add(-idleLimit))
				continue
			case <-r.stop:
				return
			}
		}
		err, pause := r.saveAll(), savePause
		if err != nil {
			pause = retryPause
		}
		if err != nil && !failed {
			r.config.Log.Warn("state is not being saved; scheduling goes on", "error", err)
		} else if err == nil && failed {
			r.config.Log.Info("state is being saved again")
		}
		failed = err != nil
		select {
		case <-time.After(pause):
		case <-r.stop:
			return
		}
	}
}

func (r *Registry) saveAll() (err error) {
	r.saving.Lock()
	defer r.saving.Unlock()
	for _, c := range r.all() {
		err = errors.Join(err, c.save())
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.saveError = err
	return err
}

func (c *Campaign) save() error {
	c.mu.Lock()
	if !c.summaryUnsaved {
		c.mu.Unlock()
		return nil
	}
	summary, changes := c.summary, make([]store.Change, len(c.unsaved))
	for i, id := range c.unsaved {
		s := c.seeds[id]
		s.unsaved, changes[i] = false, store.Change{ID: id, Seed: s.Seed, Trace: s.trace, Input: s.input}
	}
	c.summaryUnsaved, c.unsaved = false, nil
	c.mu.Unlock()

	slices.SortFunc(changes, func(a, b store.Change) int { return a.ID - b.ID }) // bbolt is quadratic on unordered keys
	err := c.registry.store.Save(summary, changes)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.summaryUnsaved = c.summaryUnsaved || err != nil
	for _, change := range changes {
		if s := c.seeds[change.ID]; err != nil {
			c.touch(change.ID)
		} else {
			c.inputBytes -= len(s.input)
			s.trace, s.input = nil, nil
		}
	}
	return err
}

// load brings the seeds into memory, unless they are there. The matrix is not
// stored: rebuilding it takes seconds, and --bits may have changed.
func (c *Campaign) load() error {
	c.mu.Lock()
	loaded := c.corpus != nil
	c.mu.Unlock()
	if loaded { // without waiting behind a batch
		return nil
	}
	c.scoring.Lock()
	defer c.scoring.Unlock()
	if c.corpus != nil {
		return nil
	}
	config := &c.registry.config
	// Stored distances are only a cache, and must not crowd out seeds.
	c.matrix, c.spare = matrix.New(min(config.MatrixMemory, config.MaxMemory/4)), &policy.Ranking{}
	loading := newCorpus()
	var batch [][]uint32
	if words := 0; c.summary.Seeds > 0 {
		err := c.registry.store.Load(c.build, c.summary.Seeds, func(stored store.Seed, trace []uint32) {
			loading.place(stored, hashTrace(trace))
			loading.edges.mark(trace)
			if batch, words = append(batch, trace), words+len(trace); words >= loadBatch {
				c.measure(loading, batch)
				batch, words = nil, 0
			}
		})
		if err != nil {
			c.matrix = nil
			return err
		}
	}
	c.measure(loading, batch)
	c.rank(loading)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.corpus = loading
	return nil
}

// unloadIdle frees the campaigns that are saved and were last used before a time.
func (r *Registry) unloadIdle(before time.Time) {
	r.saving.Lock()
	defer r.saving.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.campaigns {
		if c.users > 0 || c.lastUsed.After(before) {
			continue
		}
		c.mu.Lock() // with no user, nobody holds or can take scoring
		if !c.summaryUnsaved {
			c.corpus, c.matrix, c.spare = nil, nil, nil
			c.memory.Store(0)
		}
		c.mu.Unlock()
	}
}
