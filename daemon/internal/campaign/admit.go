package campaign

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/store"
	"github.com/dsssched/dsssched/shmproto"
)

// admit attaches a fuzzer to a campaign of its build, other than those that its traces have
// contradicted. The campaign is made or begins to load if need be.
func (r *Registry) admit(hello Hello, contradicted []*campaign) (*fuzzer, error) {
	groupName := hello.groupName()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dropIfFresh()
	c := r.likeliest(hello.Build, r.groups[groupName], contradicted)
	if c == nil {
		if len(r.campaigns) >= MaxCampaigns {
			return nil, fmt.Errorf("%w: the daemon has %d campaigns; remove old ones with `dsssched campaigns drop`",
				shmproto.ErrLimit, MaxCampaigns)
		}
		g := r.groupNamed(groupName)
		if groupName == "" && len(contradicted) > 0 { // fuzzers that name one build always share
			g = contradicted[0].group
		}
		c = r.begin(hello, g)
	}
	c.users++
	first := !c.attended()
	r.regroup(c, groupName, hello.Group != "")
	f := c.attach(hello, r.load(c))
	if first {
		r.onFirstClient(c.build)
	}
	return f, nil
}

// likeliest returns the campaign that a build most likely means, or nil. There are several
// only where different programs have gone by one name.
func (r *Registry) likeliest(build string, g *group, contradicted []*campaign) (best *campaign) {
	var bestAttached time.Time
	for _, c := range r.campaigns {
		if c.alias != build || slices.Contains(contradicted, c) {
			continue
		}
		attached := c.journal.Summary().LastAttached
		ours, bestIsOurs := c.group == g, best != nil && best.group == g
		if best == nil || (ours && !bestIsOurs) || (ours == bestIsOurs && attached.After(bestAttached)) {
			best, bestAttached = c, attached
		}
	}
	return best
}

// begin makes a campaign.
func (r *Registry) begin(hello Hello, g *group) *campaign {
	summary := store.Summary{Build: hello.Build, Created: time.Now()}
	for version := 2; r.campaigns[summary.Build] != nil; version++ {
		summary.Alias = hello.Build
		summary.Build = fmt.Sprintf("v%d-%.120s", version, hello.Build)
	}
	if earlier := r.predecessor(hello, g); earlier != nil {
		summary.Follows = earlier.build
		r.config.Log.Info("the target has been rebuilt; its inputs keep their history",
			"target", hello.Target, "was", earlier.build, "is", summary.Build)
	}
	c := newCampaign(r, r.writer.Begin(summary), g)
	r.campaigns[c.build] = c
	r.retire(c)
	return c
}

// predecessor returns the group's campaign of which a new build is a rebuild, or nil. Of several it is
// the latest that no other rebuild has claimed, as builds that run side by side may have one name.
func (r *Registry) predecessor(hello Hello, g *group) *campaign {
	var candidates []*campaign
	for _, c := range r.campaigns {
		if c.group != g {
			continue
		}
		summary := c.journal.Summary()
		replaced := summary.Target == hello.Target && c.alias != hello.Build
		// A CI job builds in another folder each time. But two programs that run side by side
		// with one file name, or behind one wrapper, are builds of their own. `fuzz` runs a copy in
		// the output folder, and `run` the original.
		moved := !exists(summary.Target) || hello.holds(hello.Target) != hello.holds(summary.Target)
		sameName := filepath.Base(summary.Target) == filepath.Base(hello.Target)
		succeeded := sameName && !c.inUse() && (c.alias == hello.Build || moved)
		if (replaced || succeeded) && hello.Target != "" && summary.Seeds > 0 {
			candidates = append(candidates, c)
		}
	}
	if len(candidates) == 0 {
		return nil
	}
	slices.SortFunc(candidates, func(a, b *campaign) int {
		return b.journal.Summary().LastAttached.Compare(a.journal.Summary().LastAttached)
	})
	superseded := r.superseded()
	return candidates[max(slices.IndexFunc(candidates, func(c *campaign) bool { return !superseded[c.build] }), 0)]
}

// holds reports whether a file is in the fuzzer's output folder.
func (h *Hello) holds(path string) bool {
	return h.Output != "" && strings.HasPrefix(path, filepath.Clean(h.Output)+"/")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (c *campaign) attended() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.fuzzers) > 0
}

// inUse leaves out fuzzers that may be about to move, as all do that start together on a changed program.
func (c *campaign) inUse() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.fuzzers, func(f *fuzzer) bool { return f.proven })
}
