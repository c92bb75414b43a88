package triage

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dsssched/dsssched/clients/internal/cause"
	"github.com/dsssched/dsssched/clients/internal/triage/shrink"
	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/clients/target/crash"
)

// A Budget bounds the work on all bugs together. With no time for a step, it is left out.
type Budget struct {
	Shrink, Causes time.Duration
}

// The search for one bug's cause gains little after the longest time, and little before the shortest.
const (
	longestSearch  = 10 * time.Second
	shortestSearch = 2 * time.Second
)

// A study is what a Report finds out about a bug by running it again.
type study struct {
	reproducer *example
	command    *target.Command // nil if none was found
	causes     *cause.Result   // nil if there was no search
	split      *Split
}

// A subject is a bug under study, apart from the session's state.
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
		if a.known != b.known {
			return map[bool]int{true: 1, false: -1}[a.known]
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

func (e *example) showsAs(other *example) bool {
	return e.on == other.on && e.crash.Kind == other.crash.Kind && e.crash.Access == other.crash.Access &&
		e.limits.Conditions.IsZero() == other.limits.Conditions.IsZero()
}

// holds reports whether a crash is the subject's bug.
func (s *Session) holds(sub *subject, c *crash.Crash) bool {
	l := locate(c, s.SkipFrames)
	return slices.Contains(sub.keys, l.key) ||
		slices.ContainsFunc(l.cycle, func(function string) bool { return slices.Contains(sub.cycle, function) })
}

// study does what there is time for. What matters most comes first, in case ctx ends.
func (s *Session) study(ctx context.Context, budget Budget) {
	subjects := s.subjects()
	s.share(ctx, "shrinking", subjects, budget.Shrink, 0, (*Session).shrink)
	s.share(ctx, "confirming", subjects, 0, 0, (*Session).confirm)
	s.share(ctx, "finding causes", subjects, budget.Causes, shortestSearch, (*Session).findCauses)
	s.share(ctx, "clustering", subjects, 0, 0, (*Session).findSplit)
	s.keep(subjects)

	strays := s.subjects()
	s.share(ctx, "confirming nearby bugs", strays, 0, 0, (*Session).confirm)
	s.keep(strays)
}

func (s *Session) keep(subjects []*subject) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sub := range subjects {
		sub.home.study = sub.study
	}
}

// share gives each subject an equal part of the time that is left when its turn comes, but no less
// than the least that is of use. The last may then get none.
func (s *Session) share(ctx context.Context, step string, subjects []*subject, total, least time.Duration,
	do func(*Session, context.Context, *subject, time.Duration),
) {
	end := time.Now().Add(total)
	var begun atomic.Int64
	_ = s.each(ctx, step, len(subjects), func(ctx context.Context, i int) error { // only ctx can end it
		waiting := len(subjects) - int(begun.Add(1)) + 1
		rounds := (waiting + s.Jobs - 1) / s.Jobs
		left := time.Until(end)
		on := subjects[i].reproducer.on
		do(on, ctx, subjects[i], min(max(left/time.Duration(rounds), least), left))
		if s.isProject { // which may have hundreds of builds
			for _, build := range on.Builds {
				build.Rest()
			}
		}
		return nil
	})
}

// quickTimeout keeps an edit that makes the target hang from using up a budget.
func (s *Session) quickTimeout(e *example) time.Duration {
	return min(e.limits.Timeout, max(10*e.time, time.Second/2))
}

// rerun returns the example that other bytes make of the subject's reproducer, or nil if they do
// not show the same bug in the same way.
func (s *Session) rerun(ctx context.Context, sub *subject, data []byte, timeout time.Duration) *example {
	e := *sub.reproducer
	e.Data, e.path = data, ""
	limits := target.Limits{Timeout: timeout, SkipLeaks: e.crash.Kind != crash.Leak, Conditions: e.limits.Conditions}
	result, _ := e.build.Run(ctx, e.Input, limits) // an error is no crash
	for _, e.crash = range result.Crashes() {
		if e.showsAs(sub.reproducer) && s.holds(sub, e.crash) {
			return &e
		}
	}
	return nil
}

func (s *Session) shrink(ctx context.Context, sub *subject, budget time.Duration) {
	const confirmations = 2 // how often in a row the result must crash as its bug does
	start := sub.reproducer
	if budget <= 0 || !start.crash.Kind.IsQuick() {
		return
	}
	timeout := s.quickTimeout(start)
	limited, cancel := context.WithTimeout(ctx, budget)
	defer cancel()
	// Most edits do not crash at all, which a fork server shows much sooner, if it sees this bug.
	crashesQuickly := func(data []byte) bool {
		_, crashed, _ := start.build.Trace(limited, target.Input{Data: data, Extension: start.Extension}, timeout)
		return crashed
	}
	screens := start.build.Instrumented() && start.limits.Conditions.IsZero() && crashesQuickly(start.Data)
	steps := shrink.Shrink(limited, start.Data, start.crash.Kind == crash.StackOverflow, func(data []byte) bool {
		return (!screens || crashesQuickly(data)) && s.rerun(limited, sub, data, timeout) != nil
	})
	// The last steps may have crashed by luck. Going back ever farther bounds the runs that this takes.
	for back := 1; back <= len(steps); back *= 2 {
		e := start
		for i := 0; i < confirmations && e != nil; i++ {
			e = s.rerun(ctx, sub, steps[len(steps)-back], start.limits.Timeout)
		}
		if e != nil {
			sub.reproducer = e
			return
		}
	}
}

// confirm finds the command to print, by running it.
func (s *Session) confirm(ctx context.Context, sub *subject, _ time.Duration) {
	s.completeStacks(ctx, sub)
	e := sub.reproducer
	for try := 0; try < s.Tries && (sub.command == nil || !sub.command.Confirmed && e.time < s.Timeout/10); try++ {
		command, err := e.build.Reproduce(ctx, e.crash, e.Input, e.limits)
		if err != nil {
			return
		}
		sub.command = &command
	}
}

// completeStacks takes the whole stacks that allocated and freed the memory, which is too slow for
// every run.
func (s *Session) completeStacks(ctx context.Context, sub *subject) {
	e := *sub.reproducer
	if len(e.crash.Related) == 0 || e.time > s.Timeout/10 {
		return
	}
	limits := e.limits
	limits.FullStacks = true
	result, _ := e.build.Run(ctx, e.Input, limits) // an error is no crash
	if c := result.Crash; c != nil && c.Kind == e.crash.Kind && s.holds(sub, c) {
		e.crash = c
		sub.reproducer = &e
	}
}

func (s *Session) findCauses(ctx context.Context, sub *subject, budget time.Duration) {
	e := sub.reproducer
	if budget <= 0 || !e.crash.Kind.IsQuick() || !e.limits.Conditions.IsZero() || s.causesOf(sub.earlier, e) != nil {
		return
	}
	bug := s.causeBug(e)
	bug.Same = func(c *crash.Crash) bool { return s.holds(sub, c) }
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

// causeBug leaves out the helpers that the fault has passed through, since no fix belongs there.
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

// buildID reads each build once, since every snapshot asks for each bug.
func (s *Session) buildID(build *target.Build) string {
	id, _ := s.buildIDs.LoadOrStore(build, sync.OnceValue(func() string {
		id, _ := build.ID()
		return cmp.Or(id, "unknown")
	}))
	return id.(func() string)()
}
