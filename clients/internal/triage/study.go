package triage

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dsssched/dsssched/clients/internal/cause"
	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/clients/target/crash"
)

// A Budget bounds the work on all bugs together. With no time for a step, it is left out.
type Budget struct {
	Shrink, Causes time.Duration
}

// A study is what a Report finds out about a bug by running it again.
type study struct {
	reproducer *example
	command    *target.Command // nil if none was found
	causes     *cause.Result   // nil if there was no search
	split      *Split
}

// A subject is a bug under study. It has copies of what the study needs, so that this takes no lock.
type subject struct {
	*study
	home    *site
	keys    []siteKey
	cycle   []string
	samples []string // the paths of some of its files
	earlier *earlierBug
}

// subjects returns the bugs that have not been studied, new and grave ones first.
func (s *Session) subjects() (subjects []*subject) {
	s.mu.Lock()
	defer s.mu.Unlock()
	groups := slices.DeleteFunc(s.groups(), func(g *group) bool { return g.studied() != nil })
	slices.SortStableFunc(groups, func(a, b *group) int {
		switch {
		case a.known && !b.known:
			return 1
		case b.known && !a.known:
			return -1
		}
		return cmp.Compare(b.best().crash.Severity(), a.best().crash.Severity())
	})
	for _, g := range groups {
		sub := &subject{study: &study{reproducer: g.shortest()}, home: g.sites[0]}
		sub.samples = g.samples(sub.reproducer.on)
		for _, at := range g.sites {
			sub.keys = append(sub.keys, at.key)
			sub.cycle = append(sub.cycle, at.cycle...)
		}
		for _, e := range g.earlier {
			if e.on == sub.reproducer.on {
				sub.earlier = e
			}
		}
		subjects = append(subjects, sub)
	}
	return subjects
}

func (g *group) studied() *study {
	for _, at := range g.sites {
		if at.study != nil {
			return at.study
		}
	}
	return nil
}

// shortest prefers the reproducer of an earlier report to the best file, if it shows the same.
func (g *group) shortest() *example {
	best := g.best()
	if held := g.bestOf(fromReport); held != nil && held.showsAs(best) && len(held.Data) < len(best.Data) {
		return held
	}
	return best
}

// showsAs reports whether two examples show a fault in the same harness and in the same way.
func (e *example) showsAs(other *example) bool {
	return e.on == other.on && e.crash.Kind == other.crash.Kind && e.crash.Access == other.crash.Access &&
		e.limits.Conditions.IsZero() == other.limits.Conditions.IsZero()
}

// isSameBug reports whether a crash is the subject's bug.
func (s *Session) isSameBug(sub *subject, c *crash.Crash) bool {
	l := locate(c, s.SkipFrames)
	return slices.Contains(sub.keys, l.key) ||
		slices.ContainsFunc(l.cycle, func(function string) bool { return slices.Contains(sub.cycle, function) })
}

// study does what there is time for. What matters most comes first, in case ctx ends.
func (s *Session) study(ctx context.Context, budget Budget) {
	subjects := s.subjects()
	s.shareTime(ctx, "shrinking", subjects, budget.Shrink, 0, (*Session).shrink)
	s.shareTime(ctx, "confirming", subjects, 0, 0, (*Session).confirm)
	s.shareTime(ctx, "finding causes", subjects, budget.Causes, shortestSearch, (*Session).findCauses)
	s.shareTime(ctx, "clustering", subjects, 0, 0, (*Session).findSplit)
	s.keep(subjects)

	nearby := s.subjects() // which the search for causes has run into
	s.shareTime(ctx, "confirming nearby bugs", nearby, 0, 0, (*Session).confirm)
	s.keep(nearby)
}

func (s *Session) keep(subjects []*subject) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sub := range subjects {
		sub.home.study = sub.study
	}
}

// shareTime does one step for each subject. Each gets an equal part of the time that is left when its
// turn comes, but no less than least. The last ones may then get none.
func (s *Session) shareTime(ctx context.Context, step string, subjects []*subject, total, least time.Duration,
	do func(*Session, context.Context, *subject, time.Duration),
) {
	end := time.Now().Add(total)
	var begun atomic.Int64
	_ = inParallel(ctx, s, step, subjects, func(ctx context.Context, sub *subject) error { // only ctx can end it
		waiting := len(subjects) - int(begun.Add(1)) + 1
		rounds := (waiting + s.Jobs - 1) / s.Jobs
		left := time.Until(end)
		equalPart := left / time.Duration(rounds)
		on := sub.reproducer.on
		do(on, ctx, sub, min(max(equalPart, least), left))
		if s.isProject { // it may have hundreds of builds, whose idle processes would add up
			for _, build := range on.Builds {
				build.Rest()
			}
		}
		return nil
	})
}
