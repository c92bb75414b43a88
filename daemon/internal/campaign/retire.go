package campaign

import (
	"path/filepath"
	"slices"
	"time"
)

const (
	// keptVanished is how many runs' builds a group keeps once their executables have gone. A CI
	// job builds in a new folder each time, and the next job's builds take over their history.
	keptVanished = 2
	// keptIdle bounds the other idle builds of a group, and those of output folders that have gone.
	keptIdle = 16
)

// retire drops the campaigns that a new one leaves behind, so that the state does not grow with
// each rebuild. They hold no input that a fuzzer's queue lacks. The caller holds mu.
func (r *Registry) retire(newest *campaign) {
	superseded := r.superseded()
	needed := r.needed(newest, superseded)
	var leaving, vanished, idle, orphaned []*campaign
	for _, c := range r.campaigns {
		summary := c.journal.Summary()
		switch {
		case needed[c.build]:
		case superseded[c.build]:
			leaving = append(leaving, c)
		case c.group == newest.group && filepath.IsAbs(summary.Target) && !exists(summary.Target):
			vanished = append(vanished, c)
		case c.group == newest.group:
			idle = append(idle, c)
		case summary.Output != "" && !exists(summary.Output):
			orphaned = append(orphaned, c)
		}
	}
	leaving = slices.Concat(leaving, older(vanished, keptVanished), older(idle, keptIdle), older(orphaned, keptIdle))
	for _, c := range leaving {
		if err := r.drop(c); err != nil {
			r.config.Warnings.Incident("drop", "an old build's campaign stays", err)
			continue
		}
		r.config.Log.Info("dropped an old build's campaign", "build", c.build)
	}
}

// superseded returns the builds that have been rebuilt, or replaced at their path by an earlier
// one, and not fuzzed since.
func (r *Registry) superseded() map[string]bool {
	type place struct {
		group  *group
		target string
	}
	lastAt, followedAt := map[place]time.Time{}, map[string]time.Time{}
	for _, c := range r.campaigns {
		s := c.journal.Summary()
		followedAt[s.Follows] = latest(followedAt[s.Follows], c.created)
		if at := (place{c.group, s.Target}); s.Target != "" && s.Seeds > 0 {
			lastAt[at] = latest(lastAt[at], s.LastAttached)
		}
	}
	builds := map[string]bool{}
	for _, c := range r.campaigns {
		replaced := latest(followedAt[c.build], lastAt[place{c.group, c.journal.Summary().Target}])
		builds[c.build] = c.lastHeard().Before(replaced)
	}
	return builds
}

// needed returns the builds that are in use, and those whose history a present build may lack.
func (r *Registry) needed(newest *campaign, superseded map[string]bool) map[string]bool {
	builds := map[string]bool{}
	for _, c := range r.campaigns {
		busy := c == newest || c.users > 0
		builds[c.build] = builds[c.build] || busy
		if busy || !superseded[c.build] {
			for _, journal := range r.ancestors(c) {
				builds[journal.Summary().Build] = true
			}
		}
	}
	return builds
}

// older returns all but the latest few campaigns and those that ran beside them.
func older(campaigns []*campaign, keep int) []*campaign {
	if len(campaigns) <= keep {
		return nil
	}
	attached := func(c *campaign) time.Time { return c.journal.Summary().LastAttached }
	slices.SortFunc(campaigns, func(a, b *campaign) int { return attached(b).Compare(attached(a)) })
	since := attached(campaigns[keep-1])
	return slices.DeleteFunc(campaigns, func(c *campaign) bool { return !c.lastHeard().Before(since) })
}

func (c *campaign) lastHeard() time.Time {
	summary := c.journal.Summary()
	return latest(summary.LastAttached, summary.LastHeard)
}
