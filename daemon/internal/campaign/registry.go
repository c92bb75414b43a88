package campaign

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/policy"
	"github.com/dsssched/dsssched/daemon/internal/store"
	"github.com/dsssched/dsssched/shmproto"
)

// MaxCampaigns bounds the builds that one daemon remembers.
const MaxCampaigns = 4096

// Config is what all campaigns of a daemon share.
type Config struct {
	Policy       policy.Policy
	Bits         policy.Bits
	MatrixMemory int64 // for each campaign's stored distances
	MaxSeeds     int   // in each campaign
	MaxMemory    int64 // for all matrices together
	Share        bool  // offer each client's seeds to the others
	// State is the state folder. Without one, nothing outlives the daemon.
	State string
	// Fresh drops what the folder holds, but only once a client attaches: until then
	// the fuzzer may still refuse to overwrite the run that the state belongs to.
	Fresh bool
	// OnPickEnd, if set, hears of every pick that ends. No lock is held.
	OnPickEnd func(Pick, Round)
	Log       *slog.Logger
}

// Registry is every campaign of a daemon. It is safe for concurrent use.
type Registry struct {
	config  Config
	store   *store.Store // nil without a state folder
	changed chan struct{}
	stop    chan struct{}
	saver   sync.WaitGroup

	onFirstClient func(build string)

	saving sync.Mutex // keeps a save from reviving a campaign that is being dropped; taken before mu
	fresh  bool       // Config.Fresh is yet to be acted on

	mu        sync.Mutex
	campaigns map[string]*Campaign
	saveError error
}

// Open reads the state folder's list of campaigns. Each is loaded when first needed.
func Open(config Config) (*Registry, error) {
	r := &Registry{
		config: config, campaigns: map[string]*Campaign{}, fresh: config.Fresh,
		changed: make(chan struct{}, 1), stop: make(chan struct{}),
	}
	if config.State == "" {
		return r, nil
	}
	var summaries []store.Summary
	var err error
	if r.store, summaries, err = store.Open(config.State); err != nil {
		return nil, err
	}
	for _, summary := range summaries {
		r.campaigns[summary.Build] = &Campaign{registry: r, build: summary.Build, summary: summary}
	}
	r.saver.Go(r.keepSaving)
	return r, nil
}

// Close saves what has changed. Every client must have detached.
func (r *Registry) Close() error {
	if r.store == nil {
		return nil
	}
	close(r.stop)
	r.saver.Wait()
	return errors.Join(r.saveAll(), r.store.Close())
}

// all returns the campaigns, oldest first.
func (r *Registry) all() []*Campaign {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(maps.Values(r.campaigns), func(a, b *Campaign) int {
		return cmp.Or(a.summary.Created.Compare(b.summary.Created), cmp.Compare(a.build, b.build)) // Created never changes
	})
}

func (r *Registry) memory() (bytes int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.campaigns {
		bytes += c.memory.Load()
	}
	return bytes
}

// Acquire returns a campaign, and keeps its seeds in memory until Release.
func (r *Registry) Acquire(build string) (*Campaign, error) { return r.acquire(build, false) }

func (r *Registry) acquire(build string, create bool) (*Campaign, error) {
	if create {
		r.dropIfFresh()
	}
	r.mu.Lock()
	c := r.campaigns[build]
	if c == nil && create && len(r.campaigns) < MaxCampaigns {
		c = &Campaign{registry: r, build: build, summary: store.Summary{Build: build, Created: time.Now()}}
		r.campaigns[build] = c
	}
	if c != nil {
		c.users++
	}
	r.mu.Unlock()
	switch {
	case c == nil && create:
		return nil, fmt.Errorf("%w: the daemon has %d campaigns; remove old ones with `dsssched campaigns drop`", shmproto.ErrLimit, MaxCampaigns)
	case c == nil:
		return nil, unknownCampaign(build)
	}
	if err := c.load(); err != nil {
		c.Release()
		return nil, err
	}
	return c, nil
}

func unknownCampaign(build string) error {
	return fmt.Errorf("there is no campaign %q; `dsssched campaigns` lists them", build)
}

// Release undoes Acquire.
func (c *Campaign) Release() {
	c.registry.mu.Lock()
	defer c.registry.mu.Unlock()
	c.users--
	c.lastUsed = time.Now()
}

// Drop forgets a campaign that nobody is using.
func (r *Registry) Drop(build string) error {
	r.saving.Lock()
	defer r.saving.Unlock()
	return r.drop(build)
}

func (r *Registry) drop(build string) error {
	r.mu.Lock()
	defer r.mu.Unlock() // held over the write, or a client could attach to what is being removed
	c := r.campaigns[build]
	switch {
	case c == nil:
		return unknownCampaign(build)
	case c.users > 0:
		return fmt.Errorf("campaign %.12s is in use; stop its fuzzers first", build)
	case r.store != nil:
		if err := r.store.Drop(build); err != nil {
			return err
		}
	}
	delete(r.campaigns, build)
	return nil
}

func (r *Registry) dropIfFresh() {
	if !r.config.Fresh {
		return
	}
	r.saving.Lock()
	defer r.saving.Unlock()
	if r.fresh {
		for _, c := range r.all() {
			if err := r.drop(c.build); err != nil {
				r.config.Log.Warn("an earlier run's campaign stays", "error", err)
			}
		}
		r.fresh = false
	}
}
