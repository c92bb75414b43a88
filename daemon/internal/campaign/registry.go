package campaign

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/memory"
	"github.com/dsssched/dsssched/daemon/internal/persist"
	"github.com/dsssched/dsssched/daemon/internal/warnings"
	"github.com/dsssched/dsssched/daemon/policy"
)

// MaxCampaigns bounds the builds that one daemon remembers.
const MaxCampaigns = 4096

// Config is what all campaigns of a daemon share.
type Config struct {
	Policy    policy.Policy
	Bits      policy.Bits
	MaxSeeds  int   // in each campaign
	MaxMemory int64 // for all campaigns together
	Machine   memory.Allowance
	Share     bool // offer each fuzzer's seeds to the others of its group
	// State is the state folder. Without one, nothing outlives the daemon.
	State           string
	SetAsideDamaged bool
	// Home is the output folder around State, if it is in one. Campaigns are stored as that
	// folder's and not under its path, so it may be moved or copied.
	Home string
	// Fresh drops what the folder holds, but only once a fuzzer attaches: until then
	// it may still refuse to overwrite the run that the state belongs to.
	Fresh bool
	// OnPickEnd, if set, hears of every pick that ends. No lock is held.
	OnPickEnd func(Pick, Round)
	Log       *slog.Logger
	Warnings  *warnings.Registry // nil only logs them
}

// Registry is every campaign of a daemon. It is safe for concurrent use.
type Registry struct {
	config   Config
	ownLimit time.Duration // on a round that a fuzzer chooses itself
	budget   *memory.Budget
	writer   *persist.Writer

	working   context.Context
	interrupt context.CancelFunc
	sweeper   sync.WaitGroup

	onFirstClient func(build string)

	// preferring is held over a change of weights, and taken before mu.
	preferring  sync.Mutex
	preferences map[string]*preference // by build; a change takes both locks

	mu        sync.Mutex
	campaigns map[string]*campaign
	groups    map[string]*group // by every name that leads to each
	fresh     bool              // Config.Fresh is yet to be acted on
}

// Open reads the state folder's list of campaigns. Each is loaded when first needed.
func Open(config Config) (*Registry, error) {
	config.Warnings = cmp.Or(config.Warnings, warnings.New(config.Log))
	r := &Registry{
		config: config, ownLimit: config.Policy.NewScheduler().Limit(policy.History{}),
		budget:      memory.NewBudget(config.MaxMemory, config.Machine.Ceiling),
		preferences: map[string]*preference{},
		campaigns:   map[string]*campaign{}, groups: map[string]*group{}, fresh: config.Fresh,
		onFirstClient: func(string) {},
	}
	var journals []*persist.Journal
	var err error
	r.writer, journals, err = persist.Open(persist.Config{
		Folder: config.State, SetAsideDamaged: config.SetAsideDamaged, CountMapping: config.Machine.CountsMappings,
		Budget: r.budget, Warnings: config.Warnings,
	})
	if err != nil {
		return nil, err
	}
	for _, journal := range journals {
		c := newCampaign(r, journal, r.groupNamed(cmp.Or(journal.Summary().Group, config.Home)))
		r.campaigns[c.build] = c
	}
	r.working, r.interrupt = context.WithCancel(context.Background())
	if config.State != "" {
		r.sweeper.Go(r.keepEvicting)
	}
	return r, nil
}

// Interrupt ends all loading and measuring, and every wait for them. It is for a daemon that
// is stopping: what its fuzzers have sent is still taken.
func (r *Registry) Interrupt() { r.interrupt() }

// Close saves what has changed. Every client must have detached.
func (r *Registry) Close() error {
	r.Interrupt()
	r.sweeper.Wait()
	for _, c := range r.all() {
		c.unload()
	}
	return r.writer.Close()
}

// all returns the campaigns, oldest first.
func (r *Registry) all() []*campaign {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.sorted()
}

func (r *Registry) sorted() []*campaign {
	return slices.SortedFunc(maps.Values(r.campaigns), func(a, b *campaign) int {
		return cmp.Or(a.created.Compare(b.created), cmp.Compare(a.build, b.build))
	})
}

// acquire returns a campaign, which is neither dropped nor evicted until release.
func (r *Registry) acquire(build string) (*campaign, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.campaigns[build]
	if c == nil {
		return nil, unknownCampaign(build)
	}
	c.users++
	return c, nil
}

func unknownCampaign(build string) error {
	return fmt.Errorf("there is no campaign %q; `dsssched campaigns` lists them", build)
}

func (c *campaign) release() {
	c.registry.mu.Lock()
	defer c.registry.mu.Unlock()
	c.users--
	c.lastUsed = time.Now()
}

// Drop forgets a campaign that nobody is using, and gives its part of the state file back to the disk.
func (r *Registry) Drop(build string) error {
	if err := r.dropNamed(build); err != nil {
		return err
	}
	if err := r.writer.Compact(); err != nil {
		return fmt.Errorf("campaign %.12s is dropped, but its space is not yet free: %w", build, err)
	}
	return nil
}

func (r *Registry) dropNamed(build string) error {
	r.mu.Lock()
	defer r.mu.Unlock() // held over the write, or a fuzzer could attach to what is being removed
	c := r.campaigns[build]
	if c == nil {
		return unknownCampaign(build)
	}
	return r.drop(c)
}

func (r *Registry) drop(c *campaign) error {
	if c.users > 0 {
		return fmt.Errorf("campaign %.12s is in use; stop its fuzzers first", c.build)
	}
	c.unload()
	if err := r.writer.Drop(c.journal); err != nil {
		return err
	}
	delete(r.campaigns, c.build)
	return nil
}

// dropIfFresh is called with mu held.
func (r *Registry) dropIfFresh() {
	if !r.fresh {
		return
	}
	r.fresh = false
	for _, c := range r.campaigns {
		if err := r.drop(c); err != nil {
			r.config.Warnings.Incident("drop", "an earlier run's campaign stays", err)
		}
	}
}
