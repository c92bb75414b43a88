// Package triage sorts crashing inputs into bugs.
//
// A Session replays inputs as they come (files.go, replay.go), and files each crash at a site in
// the user's code (blame.go, site.go). Sites form groups, and a group is a bug (group.go).
//
// A Report first replays the bugs of earlier reports (known.go, earlier.go). It matches them with
// today's groups (compare.go), and decides which of the rest are fixed (fixed.go). Then it gives
// each bug a small reproducer and its likely causes (study.go).
//
// Nothing is called known, fixed or clean without evidence.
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
	// Whether the target has read any input, and whether it has left any unread.
	anyRead, anyUnread bool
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
	if err := inParallel(ctx, s, "replaying", faulty, s.replay); err != nil {
		return err
	}
	// A batch also runs in one process, to show the faults that take several inputs. A small one would show few.
	const smallestBatch, largestBatch = 16, 100
	size := min(max(len(queued)/s.Jobs, smallestBatch), largestBatch)
	batches := slices.Collect(slices.Chunk(queued, size))
	return inParallel(ctx, s, "screening", batches, s.screen)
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

// Offer names queue entries that need no replay. They serve as the earlier inputs of a crash that
// recurs only in a persistent process.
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

// inParallel calls do for each item, on all of the session's jobs, and stops at the first error.
func inParallel[T any](
	ctx context.Context, s *Session, step string, items []T, do func(context.Context, T) error,
) error {
	var done atomic.Int64
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(s.Jobs)
	for _, item := range items {
		if running.Err() != nil {
			break
		}
		group.Go(func() error {
			if running.Err() != nil {
				return nil
			}
			err := do(running, item)
			if err == nil && s.Progress != nil {
				s.Progress(step, int(done.Add(1)), len(items))
			}
			return err
		})
	}
	return cmp.Or(group.Wait(), context.Cause(ctx))
}

// anyBuild reports whether one of the session's builds passes a test.
func (s *Session) anyBuild(test func(*target.Build) bool) bool {
	return slices.ContainsFunc(s.Builds, test)
}

// Examine returns the kind and the place of the crash that one input causes, or nil if it causes none.
func Examine(ctx context.Context, build *target.Build, input target.Input, timeout time.Duration) (*Fault, error) {
	s, err := Open(Options{Builds: []*target.Build{build}, Timeout: timeout})
	if err != nil {
		return nil, err
	}
	conditions := s.fuzzersConditions(Input{}, input.Data)
	v, err := s.judge(ctx, trial{Input: input, tries: s.Tries, saved: true, conditions: conditions})
	// A leak counts only if the input has not crashed.
	i := slices.IndexFunc(v.hits, func(h hit) bool { return v.crashed() != h.site.isLeak() })
	if err != nil || i < 0 {
		return nil, err
	}
	c := v.hits[i].site.best().crash
	fault := faultOf(c, locate(c, nil))
	return &fault, nil
}

// buildID reads each build once, since every snapshot asks for each bug.
func (s *Session) buildID(build *target.Build) string {
	id, _ := s.buildIDs.LoadOrStore(build, sync.OnceValue(func() string {
		id, _ := build.ID()
		return cmp.Or(id, "unknown")
	}))
	return id.(func() string)()
}
