package triage

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/clients/target/crash"
)

// A trial is an input, and how hard to try it.
type trial struct {
	target.Input
	origin origin
	path   string // of a file
	// tries is the most runs in a fresh process on each build. With none, only what is known of
	// the content is returned.
	tries  int
	builds []*target.Build // nil for all
	// saved is set if a fuzzer saw it crash. A leak does not explain that.
	saved bool
	// conditions, which may be nil, gives the other ways to run it if no fresh process crashes.
	conditions conditionsFunc
}

// on returns the trial's input as an example for one run.
func (t trial) on(build *target.Build, limits target.Limits) example {
	return example{Input: t.Input, origin: t.origin, path: t.path, build: build, limits: limits}
}

// A content holds the verdict on the bytes that one or more files have.
type content struct {
	mu sync.Mutex // held while it is run, so that a copy waits for the verdict
	verdict
}

// A verdict is what the runs of one content have shown.
type verdict struct {
	hits      []hit // the bugs that it shows
	tries     int   // on every build
	screened  bool  // it has passed as a queue entry, or has been run on the builds that it did not pass
	recreated bool  // it crashes only under a fuzzer's conditions
	unread    bool  // some build gave no sign of having read it
	longest   time.Duration
	ending    string // how it finished, in words
}

// A hit is one crash of a content: where it is filed, and by which stack it came there.
type hit struct {
	site  *site
	stack *distinctStack
}

// crashed reports whether the input shows more than leaks. A run that only leaks has reached its end.
func (v verdict) crashed() bool {
	return v.recreated || slices.ContainsFunc(v.hits, func(h hit) bool { return !h.site.isLeak() })
}

func (s *Session) content(digest Digest) *content {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.contents[digest] == nil {
		s.contents[digest] = &content{}
	}
	return s.contents[digest]
}

func (c *content) isJudged() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.screened || c.tries > 0
}

// judge runs an input until it shows a bug or has had its tries.
func (s *Session) judge(ctx context.Context, t trial) (verdict, error) {
	c := s.content(digestOf(t.Data))
	c.mu.Lock()
	defer c.mu.Unlock()
	if t.builds != nil || t.tries == 0 {
		if err := s.tryFresh(ctx, &c.verdict, t, t.builds); err != nil {
			return verdict{}, err
		}
		c.screened = true
		return s.promote(t, c.verdict), nil
	}
	for s.needsTry(c.verdict, t) {
		if err := s.tryFresh(ctx, &c.verdict, t, s.Builds); err != nil {
			return verdict{}, err
		}
		c.tries++
	}
	if t.conditions != nil && !c.crashed() {
		if err := s.recreate(ctx, &c.verdict, t); err != nil {
			return verdict{}, err
		}
	}
	return s.promote(t, c.verdict), nil
}

// needsTry reports whether an input is due another run in a fresh process.
func (s *Session) needsTry(v verdict, t trial) bool {
	switch {
	case v.crashed():
		return false
	case v.tries == 0:
		return true
	case len(v.hits) > 0 && !t.saved: // it leaks, and no fuzzer has seen it do worse
		return false
	}
	// A slow input is not tried again, since each try would cost as much.
	return v.tries < t.tries && v.longest < s.Timeout
}

// tryFresh runs an input on one build after another, so that a bug which several show counts once.
// A leak or undefined behaviour may be known, and must not hide what another sanitizer would see.
func (s *Session) tryFresh(ctx context.Context, v *verdict, t trial, builds []*target.Build) error {
	var undefined *crash.Crash
	for _, build := range builds {
		if v.crashed() && !build.Sanitized() {
			if undefined == nil {
				return nil
			}
			return s.tryPastUndefined(ctx, v, t, build, undefined)
		}
		e, result, err := s.runToEnd(ctx, build, t)
		if err != nil {
			return err
		}
		s.record(v, e, result)
		switch c := result.Crash; {
		case c == nil || c.Kind == crash.Leak:
		case c.Sanitizer != crash.UndefinedSanitizer:
			return nil
		// After a bad access, the other build could crash anywhere.
		case len(result.Others) == 0 && !c.Kind.IsBadAccess() && (c.Signal == 0 || c.Signal == syscall.SIGILL):
			undefined = c
		}
	}
	return nil
}

// tryPastUndefined looks on a build without a sanitizer for a crash that undefined behaviour has
// hidden, since a build whose checks are traps cannot go on after one.
func (s *Session) tryPastUndefined(
	ctx context.Context, v *verdict, t trial, build *target.Build, undefined *crash.Crash,
) error {
	e := t.on(build, target.Limits{Timeout: s.Timeout})
	result, err := build.Run(ctx, t.Input, e.limits)
	if err == nil && result.Crash != nil && !undefined.Explains(result.Crash) {
		s.record(v, e, result)
	}
	return err
}

// hangTimeout is how long a run may take before it is a hang: ten times Timeout, but at most a minute more.
func (s *Session) hangTimeout() time.Duration { return s.Timeout + min(s.Timeout, time.Minute/9)*9 }

// runToEnd runs an input, and again with the hangTimeout if it times out. It spares that wait if the
// run is in a loop that is already known to hang.
func (s *Session) runToEnd(ctx context.Context, build *target.Build, t trial) (example, target.Result, error) {
	e := t.on(build, target.Limits{Timeout: s.Timeout, HangIsBug: true})
	result, err := build.Run(ctx, t.Input, e.limits)
	if err != nil || !result.TimedOut || s.isKnownHang(result.Crash) {
		return e, result, err
	}
	patient := target.Limits{Timeout: s.hangTimeout(), HangIsBug: true}
	result, err = build.Run(ctx, t.Input, patient)
	if !result.TimedOut {
		e.limits = patient
	}
	return e, result, err
}

func (s *Session) isKnownHang(c *crash.Crash) bool {
	if c == nil || len(c.Frames) == 0 {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sites[locate(c, s.SkipFrames).key] != nil
}

// record adds one run to a verdict.
func (s *Session) record(v *verdict, e example, result target.Result) {
	e.time = result.Time
	v.longest = max(v.longest, result.Time)
	flaky := v.tries > 0 && e.limits.Conditions.IsZero() // an earlier run of the same sort has passed
	for _, c := range result.Crashes() {
		e.crash = c
		h := s.place(e, flaky)
		if !slices.ContainsFunc(v.hits, func(other hit) bool { return other.site == h.site }) {
			v.hits = append(slices.Clip(v.hits), h)
		}
	}
	if result.Crash != nil && result.Crash.Kind != crash.Leak {
		return
	}
	v.unread = v.unread || result.Unread
	v.ending = describeEnding(result)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !result.Unread {
		s.anyRead = true
	} else if len(e.Data) > 0 {
		s.anyUnread = true
	}
}

func describeEnding(result target.Result) string {
	ending := "finished"
	if result.Status != 0 {
		ending = fmt.Sprintf("exited with status %d", result.Status)
	}
	if result.Unread {
		ending += ", without reading its input"
	}
	if result.Status != 0 && result.LastWords != "" {
		ending += ": " + result.LastWords
	}
	return ending
}
