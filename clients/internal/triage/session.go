// Package triage sorts crashing inputs into bugs. A Session replays inputs as they come, and
// groups the crashes by their place in the user's code. Its Report gives each bug a small
// reproducer, and compares the bugs with those of an earlier report.
package triage

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dsssched/dsssched/clients/target"
)

// The defaults of Options.
const (
	DefaultTimeout     = 3 * time.Second
	DefaultTries       = 5
	DefaultMemoryLimit = 4 << 30
)

// Options describes a Session. Only Builds is required.
type Options struct {
	// Builds holds the command of each build, with sanitizers first. An input is run on one
	// after another until it crashes, so a bug that several builds show counts once.
	Builds      [][]string
	Timeout     time.Duration
	MemoryLimit int64 // resident bytes of one run; negative for no limit
	Jobs        int
	Tries       int // how often a crash is run before it counts as not reproduced
	Known       *Known

	Note     func(text string)                  // receives each remark once, as a line that is safe to print
	Progress func(step string, done, total int) // may be called concurrently
}

// A Session holds what has been replayed. Count may be called at any time, and the other
// methods by one goroutine at a time.
type Session struct {
	Options
	builds  []*target.Build
	earlier []*earlierBug // nil until the known bugs have been replayed

	mu         sync.Mutex
	notes      []string
	seen       map[string]bool // paths
	contents   map[digest]*content
	sites      map[siteKey]*site
	candidates []Input // inputs that may be the nearest that does not crash
	passed     []File  // crashes and hangs that finished
	hangs      []File
	replayed   int
}

// Open inspects the builds. The caller must Close the result.
func Open(options Options) (*Session, error) {
	if len(options.Builds) == 0 {
		return nil, errors.New("no target: name the program to run and its arguments")
	}
	options.Timeout = cmp.Or(options.Timeout, DefaultTimeout)
	options.MemoryLimit = cmp.Or(options.MemoryLimit, DefaultMemoryLimit)
	options.Jobs = cmp.Or(options.Jobs, runtime.GOMAXPROCS(0))
	options.Tries = cmp.Or(options.Tries, DefaultTries)
	s := &Session{Options: options, seen: map[string]bool{}, contents: map[digest]*content{}, sites: map[siteKey]*site{}}
	for _, command := range options.Builds {
		build, err := target.Open(target.Settings{Command: command, MemoryLimit: max(options.MemoryLimit, 0), Note: s.note})
		if err != nil {
			s.Close()
			return nil, err
		}
		s.builds = append(s.builds, build)
	}
	return s, nil
}

// Close ends the session's processes. A Report stays usable.
func (s *Session) Close() {
	for _, build := range s.builds {
		build.Close()
	}
}

// Add replays inputs, and before the first of them the reproducers of the known bugs. It passes
// over a path that it has seen or that is gone. Equal contents are run only once.
func (s *Session) Add(ctx context.Context, inputs ...Input) error {
	if err := s.replayKnown(ctx); err != nil {
		return err
	}
	return s.each(ctx, "replaying", len(inputs), func(ctx context.Context, i int) error { return s.add(ctx, inputs[i]) })
}

// AddFound replays what Find has listed. A queue is only offered, unless withQueues is set or its
// own folder was named.
func (s *Session) AddFound(ctx context.Context, inputs []Input, withQueues bool) error {
	var replayed, queued []Input
	for _, input := range inputs {
		if input.Role == Queue && !withQueues && !input.named {
			queued = append(queued, input)
		} else {
			replayed = append(replayed, input)
		}
	}
	switch {
	case withQueues && !slices.ContainsFunc(inputs, func(input Input) bool { return input.Role == Queue }):
		s.note("--queue has no effect: there is no fuzzer's queue among the inputs")
	case len(replayed) == 0 && len(queued) > 0:
		s.note("the fuzzers have saved no crash and no hang; --queue replays their queues")
	case len(replayed) == 0:
		s.note("there are no input files")
	}
	s.Offer(queued...)
	return s.Add(ctx, replayed...)
}

// Offer names inputs among which to look for the nearest that does not crash. They are not replayed.
func (s *Session) Offer(inputs ...Input) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.candidates = append(s.candidates, inputs...)
}

// Count returns the number of bugs so far, and how many of them are not known.
func (s *Session) Count() (bugs, fresh int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	groups := s.groups()
	identify(groups, s.earlier)
	for _, g := range groups {
		if g.earlier == nil {
			fresh++
		}
	}
	return len(groups), fresh
}

// each calls do for 0 to n-1, on all jobs.
func (s *Session) each(ctx context.Context, step string, n int, do func(ctx context.Context, i int) error) error {
	var next, done atomic.Int64
	group, running := errgroup.WithContext(ctx)
	for range min(s.Jobs, n) {
		group.Go(func() error {
			for running.Err() == nil {
				i := int(next.Add(1)) - 1
				if i >= n {
					break
				}
				if err := do(running, i); err != nil {
					return err
				}
				if s.Progress != nil {
					s.Progress(step, int(done.Add(1)), n)
				}
			}
			return nil
		})
	}
	return cmp.Or(group.Wait(), context.Cause(ctx))
}

// note must be called without the lock.
func (s *Session) note(text string) {
	s.mu.Lock()
	said := slices.Contains(s.notes, text)
	if !said {
		s.notes = append(s.notes, text)
	}
	s.mu.Unlock()
	if !said && s.Note != nil {
		s.Note(text)
	}
}
