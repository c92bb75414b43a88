// Package triage sorts crashing inputs into bugs.
//
// A Session replays inputs as they come (replay.go), and files each crash at a site in the user's
// code (blame.go). Sites form groups, which are the bugs (group.go). A Report compares them with
// those of earlier reports (known.go, earlier.go, fixed.go), and gives each a small reproducer and its
// likely causes (study.go). Nothing is called known, fixed or clean without evidence.
package triage

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dsssched/dsssched/clients/target"
)

// The defaults of a Session and of its builds.
const (
	DefaultTimeout     = 3 * time.Second
	DefaultTries       = 5
	DefaultMemoryLimit = 4 << 30
)

// Options describes a Session. Only Builds is required.
type Options struct {
	// Builds has those with a sanitizer first. They stay the caller's to close.
	Builds []*target.Build
	// CmpLog, which may be nil, shows the search for causes which values were compared.
	CmpLog *target.Build
	// A run that passes Timeout gets ten times as long before it counts as a hang.
	Timeout time.Duration
	Jobs    int
	Tries   int // how often a crash is run before it counts as not reproduced
	// Known holds the bugs that are not new.
	Known *Known
	// Previous is the last report on the same campaign. Its bugs keep their ids, and are shown as
	// fixed when they are. It makes none of them known.
	Previous *Known
	// SkipFrames match the functions or files that are never to blame.
	SkipFrames []*regexp.Regexp

	Notes    *Notes
	Progress func(step string, done, total int) // may be called concurrently
}

// A Session holds what has been replayed. Count, Snapshot, Offer and Postpone may be called at any
// time, and the other methods by one goroutine at a time.
type Session struct {
	Options
	*ledger
	harness string // "" unless it has joined a project

	// These are under the ledger's lock.
	queue    []Input // what a fuzzer may have run before a crash
	contents map[Digest]*content
}

// A ledger is what the sessions of a project share; see harnesses.go.
type ledger struct {
	isProject bool
	buildIDs  sync.Map // see buildID

	mu      sync.Mutex
	builds  []*target.Build // of all sessions
	earlier []*earlierBug
	files   map[string]*file // by absolute path
	sites   map[siteKey]*site
	sources Sources
	read    struct{ some, notAll bool } // of the inputs, by the target
}

// Open starts a session. It runs nothing yet.
func Open(options Options) (*Session, error) {
	if len(options.Builds) == 0 {
		return nil, errors.New("no target: name the program to run and its arguments")
	}
	s := newSession(options)
	for _, e := range s.earlier {
		e.on = s
	}
	return s, nil
}

func newSession(options Options) *Session {
	options.Timeout = cmp.Or(options.Timeout, DefaultTimeout)
	options.Jobs = cmp.Or(options.Jobs, runtime.GOMAXPROCS(0))
	options.Tries = cmp.Or(options.Tries, DefaultTries)
	options.Notes = cmp.Or(options.Notes, &Notes{})
	return &Session{Options: options, contents: map[Digest]*content{}, ledger: &ledger{
		builds:  slices.Clip(options.Builds),
		earlier: slices.Concat(options.Known.bugs(true), options.Previous.bugs(false)),
		files:   map[string]*file{},
		sites:   map[siteKey]*site{},
		sources: Sources{},
	}}
}

// Add replays inputs, and before the first of them those of the earlier bugs. It passes over a
// path that it has done or that is gone. Equal contents are run only once. Inputs that it does not
// get to, because of an error or because ctx ends, are postponed.
func (s *Session) Add(ctx context.Context, inputs ...Input) error {
	var faulty, queued []*file
	for _, f := range s.enter(inputs) {
		if f.Role == Queue {
			queued = append(queued, f)
		} else {
			faulty = append(faulty, f)
		}
	}
	if err := s.replayEarlier(ctx); err != nil {
		return err
	}
	err := s.each(ctx, "replaying", len(faulty), func(ctx context.Context, i int) error { return s.replay(ctx, faulty[i]) })
	if err != nil {
		return err
	}
	// The inputs of a batch also meet in one process, so it is never very small.
	const smallestBatch, largestBatch = 16, 100
	size := min(max(len(queued)/s.Jobs, smallestBatch), largestBatch)
	batches := slices.Collect(slices.Chunk(queued, size))
	return s.each(ctx, "screening", len(batches), func(ctx context.Context, i int) error { return s.screen(ctx, batches[i]) })
}

// AddFound replays what Find has listed. Of a queue it takes only the files of earlier bugs, unless
// withQueues is set or the queue's own folder was named.
func (s *Session) AddFound(ctx context.Context, inputs []Input, withQueues bool) error {
	var replayed, queued []Input
	for _, input := range inputs {
		if input.Role == Queue && !withQueues && !input.named && !s.Previous.lists(input.Path) {
			queued = append(queued, input)
		} else {
			replayed = append(replayed, input)
		}
	}
	switch {
	case s.harness != "": // most of a project's harnesses have no crash
	case withQueues && !slices.ContainsFunc(inputs, func(input Input) bool { return input.Role == Queue }):
		s.Notes.Add("--queue has no effect: there is no fuzzer's queue among the inputs")
	case len(replayed) == 0 && len(queued) > 0:
		s.Notes.Add("the fuzzers have saved no crash and no hang; --queue replays their queues")
	case len(replayed) == 0:
		s.Notes.Add("there are no input files")
	}
	s.Offer(queued...)
	return s.Add(ctx, replayed...)
}

// Postpone names inputs for which there is no time yet. A report lists them as unchecked, unless
// Add has replayed them meanwhile.
func (s *Session) Postpone(inputs ...Input) { s.enter(inputs) }

// Offer names queue entries that need no replay. A crash that does not recur by itself is tried
// after them.
func (s *Session) Offer(inputs ...Input) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = append(s.queue, inputs...)
}

// Count returns the number of bugs so far, and how many of them are not known.
func (s *Session) Count() (bugs, fresh int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range s.groups() {
		if g.isNearby() {
			continue
		}
		bugs++
		if !g.known {
			fresh++
		}
	}
	return bugs, fresh
}

// each calls do for 0 to n-1, on all jobs.
func (s *Session) each(ctx context.Context, step string, n int, do func(ctx context.Context, i int) error) error {
	var done atomic.Int64
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(s.Jobs)
	for i := 0; i < n && running.Err() == nil; i++ {
		group.Go(func() error {
			if running.Err() != nil {
				return nil
			}
			err := do(running, i)
			if err == nil && s.Progress != nil {
				s.Progress(step, int(done.Add(1)), n)
			}
			return err
		})
	}
	return cmp.Or(group.Wait(), context.Cause(ctx))
}
