package triage

import (
	"context"
	"time"

	"github.com/dsssched/dsssched/clients/internal/triage/shrink"
	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/clients/target/crash"
)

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
		if e.showsAs(sub.reproducer) && s.isSameBug(sub, e.crash) {
			return &e
		}
	}
	return nil
}

// shrink gives the subject the shortest reproducer that it finds within the budget.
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

// confirm finds the command to print, by running it. Only a quick reproducer gets several tries.
func (s *Session) confirm(ctx context.Context, sub *subject, _ time.Duration) {
	s.completeStacks(ctx, sub)
	e := sub.reproducer
	for range s.Tries {
		command, err := e.build.Reproduce(ctx, e.crash, e.Input, e.limits)
		if err != nil {
			return
		}
		sub.command = &command
		if command.Confirmed || e.time >= s.Timeout/10 {
			return
		}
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
	if c := result.Crash; c != nil && c.Kind == e.crash.Kind && s.isSameBug(sub, c) {
		e.crash = c
		sub.reproducer = &e
	}
}
