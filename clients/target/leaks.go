package target

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/clients/target/stack"
)

// LeakSanitizer takes any word on the stack for a pointer, also one that a finished call has left
// there. Where such words lie changes from run to run, so it may miss a leak of one block in most
// runs. A strict search, which passes over the stack, misses none, but also reports the blocks that
// are still in use when a program calls exit. So the strict search names the suspects, and a
// suspect's stack counts once an ordinary search has shown it too.

// strictFlags are LeakSanitizer's for the strict search.
var strictFlags = []string{"use_stacks=0", "use_registers=0"}

const (
	// leakCheckTime is added to the timeout of a run whose heap is searched, which may be large.
	leakCheckTime = 10 * time.Second
	// quickRun is the time below which a run cannot allocate enough for the slow unwinder to matter.
	quickRun = 100 * time.Millisecond
	// leakTries is the number of ordinary searches that a stack gets, over all inputs. After that,
	// each input gets one.
	leakTries = 16
)

// suspects holds what ordinary searches have said of the stacks that strict ones have named.
type suspects struct {
	mu        sync.Mutex
	confirmed map[string]bool
	tries     map[string]int
}

// note records an ordinary search for the suspected leaks, which has shown those in found.
func (s *suspects) note(suspected, found []*crash.Crash) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tries == nil {
		s.confirmed, s.tries = map[string]bool{}, map[string]int{}
	}
	for _, c := range suspected {
		s.tries[signature(c)]++
	}
	for _, c := range found {
		s.confirmed[signature(c)] = true
	}
}

// sift returns the crashes that count, and whether any of the others is owed another search.
func (s *suspects) sift(suspected []*crash.Crash) (counted []*crash.Crash, owed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range suspected {
		if key := signature(c); c.Kind != crash.Leak || s.confirmed[key] {
			counted = append(counted, c)
		} else if s.tries[key] < leakTries {
			owed = true
		}
	}
	return counted, owed
}

// misleads reports whether the strict search has named blocks that were in use.
func (s *suspects) misleads() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, tries := range s.tries {
		if tries >= leakTries && !s.confirmed[key] {
			return true
		}
	}
	return false
}

// isRuntimesLeak knows the blocks that are not the program's: what a sanitizer allocates for a
// thread that is still starting at exit, and what libFuzzer allocates outside the harness.
func isRuntimesLeak(c *crash.Crash) bool {
	if c.Kind != crash.Leak || slices.ContainsFunc(c.Frames, func(f stack.Frame) bool { return f.Function != "main" }) {
		return false
	}
	isDrivers := strings.Contains(c.Text, " in fuzzer::") && !strings.Contains(c.Text, "::ExecuteCallback")
	return isDrivers || strings.Contains(c.Text, "__sanitizer::GetThreadStack")
}

// searchLeaks runs a job whose traced run has taken the given time.
func (b *Build) searchLeaks(ctx context.Context, j job, took time.Duration) (Result, error) {
	// Without whole stacks, the leaks of two callers of one function can look like one.
	j.checks = checks{leaks: true, strict: true, fullStacks: took < quickRun}
	j.timeout += leakCheckTime
	result, err := b.runJob(ctx, j)
	suspected := result.Crashes()
	counted, _ := b.suspects.sift(suspected)
	j.strict = false
	for owed := true; err == nil && owed && len(counted) < len(suspected); {
		var ordinary Result
		ordinary, err = b.runJob(ctx, j)
		b.suspects.note(suspected, ordinary.Crashes())
		counted, owed = b.suspects.sift(distinct(slices.Concat(suspected, ordinary.Crashes())))
		owed = owed && took < quickRun
	}
	result.setCrashes(counted)
	return result, err
}
