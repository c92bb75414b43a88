package triage

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/dsssched/dsssched/clients/internal/cause"
	"github.com/dsssched/dsssched/clients/target/crash"
)

// The search for one bug's cause finds little in less than the shortest time, and little more after the longest.
const (
	shortestSearch = 2 * time.Second
	longestSearch  = 10 * time.Second
)

// findCauses searches for the subject's causes, and files the other crashes that the search runs into.
func (s *Session) findCauses(ctx context.Context, sub *subject, budget time.Duration) {
	e := sub.reproducer
	canSearch := budget > 0 && e.crash.Kind.IsQuick() && e.limits.Conditions.IsZero()
	if !canSearch || s.causesOf(sub.earlier, e) != nil {
		return
	}
	bug := s.causeBug(e)
	bug.Same = func(c *crash.Crash) bool { return s.isSameBug(sub, c) }
	for _, path := range sub.samples {
		if input, err := readInput(path); err == nil && len(input.Data) <= longestHeld {
			bug.Inputs = append(bug.Inputs, input.Data)
		}
	}
	result, err := cause.Find(ctx, bug, cause.Options{Time: min(budget, longestSearch), Timeout: s.quickTimeout(e)})
	if err != nil {
		return
	}
	sub.causes = result
	for _, stray := range result.Strays {
		_, _ = s.judge(ctx, trial{Input: stray, origin: fromMutant, tries: 1}) // an error is no crash
	}
}

// causeBug prepares an example for the search. It leaves the helpers out of the stack, since no fix belongs there.
func (s *Session) causeBug(e *example) cause.Bug {
	l, c := locate(e.crash, s.SkipFrames), *e.crash
	c.Frames = without(s.SkipFrames, l.frames)[l.blamed:]
	bug := cause.Bug{Build: e.build, Reproducer: e.Input, Crash: &c, Builds: s.Builds}
	if s.CmpLog != nil {
		bug.Builds = append(slices.Clip(bug.Builds), s.CmpLog)
	}
	return bug
}

// causesOf returns what an earlier search has found, if it had this build and this reproducer.
func (s *Session) causesOf(e *earlierBug, reproducer *example) *cause.Result {
	if e == nil || e.Edit == nil || e.Build != s.buildID(reproducer.build) || !slices.Equal(e.Data, reproducer.Data) {
		return nil
	}
	return &e.Result
}

// causes returns those of this run's search, or else of an earlier one, or else what the stacks suggest.
func (s *Session) causes(g *group, st *study) *cause.Result {
	found := st.causes
	for _, e := range g.earlier {
		found = cmp.Or(found, s.causesOf(e, st.reproducer))
	}
	if found == nil {
		found, _ = cause.Find(context.Background(), s.causeBug(st.reproducer), cause.Options{}) // runs nothing
	}
	return found
}
