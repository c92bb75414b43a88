package campaign

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/dsssched/dsssched/daemon/internal/pool"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/status"
)

// group is the builds of one target. Registry.mu guards it, and every function of this file
// that is not exported needs it held.
type group struct {
	name   string // empty for the one build of fuzzers that name no group
	chosen bool   // the user named it, so it means the same on other machines
	pool   *pool.Pool
	bugs   *status.Bugs
}

// GroupName returns the name of the group that a greeting means, or "".
func GroupName(group, output string) string {
	if group != "" || output == "" {
		return group
	}
	if resolved, err := filepath.EvalSymlinks(output); err == nil {
		return resolved
	}
	return filepath.Clean(output)
}

func (h *Hello) groupName() string { return GroupName(h.Group, h.Output) }

func (r *Registry) groupNamed(name string) *group {
	g := r.groups[name]
	if g == nil {
		g = &group{name: name, pool: pool.New(r.config.Share)}
		if name != "" {
			r.groups[name] = g
		}
	}
	return g
}

// regroup puts a campaign in the group of a fuzzer that is about to attach. Fuzzers of one
// build always share, so if it is being fuzzed in another group, the two become one.
func (r *Registry) regroup(c *campaign, name string, chosen bool) {
	if name == "" {
		return
	}
	wanted, present := r.groupNamed(name), c.group
	wanted.chosen = wanted.chosen || chosen
	switch {
	case wanted == present:
	case !c.attended():
		c.moveTo(wanted)
	case present.name == "" || wanted.chosen && !present.chosen:
		r.merge(present, wanted)
	default:
		r.merge(wanted, present)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.summary.Group = name
	if name == r.config.Home {
		c.summary.Group = ""
	}
	r.forgetEmptyGroups()
}

func (r *Registry) merge(from, into *group) {
	into.bugs = cmp.Or(into.bugs, from.bugs)
	for _, c := range r.campaigns {
		if c.group == from {
			c.moveTo(into)
		}
	}
	for name, g := range r.groups {
		if g == from {
			r.groups[name] = into
		}
	}
}

func (c *campaign) moveTo(g *group) {
	c.group = g
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range c.fuzzers {
		f.changePool(g.pool)
	}
}

// forgetEmptyGroups keeps fuzzers that pass through ever new folders from filling memory.
func (r *Registry) forgetEmptyGroups() {
	if len(r.groups) <= 2*len(r.campaigns) {
		return
	}
	used := map[*group]bool{}
	for _, c := range r.campaigns {
		used[c.group] = true
	}
	for name, g := range r.groups {
		if !used[g] && g.bugs == nil {
			delete(r.groups, name)
		}
	}
}

// SetBugs notes what a group's crashes come down to. Its fuzzers need not have attached yet.
func (r *Registry) SetBugs(name string, bugs status.Bugs) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case name == "":
		return fmt.Errorf("%w: bugs names neither a group nor an output folder", shmproto.ErrMalformed)
	case r.groups[name] == nil && len(r.groups) >= 2*MaxCampaigns:
		return fmt.Errorf("%w: the daemon has %d groups; restart it", shmproto.ErrLimit, len(r.groups))
	}
	r.groupNamed(name).bugs = &bugs
	return nil
}

// kin returns the campaigns of c's group, c first. It takes Registry.mu.
func (c *campaign) kin() []*campaign {
	r := c.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	kin := []*campaign{c}
	for _, other := range r.campaigns {
		if other.group == c.group && other != c {
			kin = append(kin, other)
		}
	}
	return kin
}
