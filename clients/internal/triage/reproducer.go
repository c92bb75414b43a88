package triage

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dsssched/dsssched/clients/internal/triage/shrink"
	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/clients/target/crash"
)

// confirmations is how often in a row a shrunk input must crash as its bug does.
const confirmations = 2

// shrinkAll returns a reproducer for each group. Each gets an equal share of the time that is
// left when its turn comes.
func (s *Session) shrinkAll(ctx context.Context, groups []*group, budget time.Duration) ([]example, error) {
	reproducers := make([]example, len(groups))
	end := time.Now().Add(budget)
	var begun atomic.Int64
	return reproducers, s.each(ctx, "shrinking", len(groups), func(ctx context.Context, i int) (err error) {
		waiting := len(groups) - int(begun.Add(1)) + 1
		rounds := (waiting + s.Jobs - 1) / s.Jobs
		reproducers[i], err = s.shrinkOne(ctx, groups[i], time.Until(end)/time.Duration(rounds))
		return err
	})
}

func (s *Session) shrinkOne(ctx context.Context, g *group, budget time.Duration) (example, error) {
	start := g.shortest()
	if budget <= 0 || !start.crash.Kind.IsQuick() {
		return start, nil
	}
	// An edit that makes the target hang should not use up the budget.
	timeout := min(s.Timeout, max(10*start.time, time.Second/2))
	limits := target.Limits{Timeout: timeout, SkipLeaks: start.crash.Kind != crash.Leak}
	rerun := func(ctx context.Context, data []byte) (example, bool) {
		e := example{Input: target.Input{Data: data, Extension: start.Extension}, build: start.build}
		result, _ := e.build.Run(ctx, e.Input, limits) // an error is no crash
		e.crash = result.Crash
		return e, e.crash != nil && e.showsAs(start) && g.holds(locate(e.crash))
	}

	limited, cancel := context.WithTimeout(ctx, budget)
	defer cancel()
	// Most edits do not crash at all, which a fork server shows much sooner, if it sees this bug.
	crashesQuickly := func(data []byte) bool {
		_, crashed, _ := start.build.Trace(limited, target.Input{Data: data, Extension: start.Extension}, timeout)
		return crashed
	}
	screens := start.build.Instrumented() && crashesQuickly(start.Data)
	steps := shrink.Shrink(limited, start.Data, start.crash.Kind == crash.StackOverflow, func(data []byte) bool {
		if screens && !crashesQuickly(data) {
			return false
		}
		_, same := rerun(limited, data)
		return same
	})
	// The last steps may have crashed by luck. Going back ever farther bounds the runs that this takes.
	limits.Timeout = s.Timeout
	for back := 1; back <= len(steps); back *= 2 {
		var e example
		same := true
		for i := 0; i < confirmations && same; i++ {
			e, same = rerun(ctx, steps[len(steps)-back])
		}
		if same {
			return e, nil
		}
	}
	return start, context.Cause(ctx)
}

// shortest prefers the reproducer of a known bug to the best file, if it shows the same.
func (g *group) shortest() example {
	best := g.best()
	i := slices.IndexFunc(g.sites, func(at *site) bool {
		return at.known != nil && at.known.showsAs(best) && len(at.known.Data) < len(best.Data)
	})
	if i < 0 {
		return best
	}
	return *g.sites[i].known
}

func (e example) showsAs(other example) bool {
	return e.crash.Kind == other.crash.Kind && e.crash.Access == other.crash.Access
}
