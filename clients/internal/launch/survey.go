package launch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/internal/corpus"
	"github.com/dsssched/dsssched/clients/internal/coverage"
	"github.com/dsssched/dsssched/clients/internal/diff"
	"github.com/dsssched/dsssched/clients/internal/triage"
)

const (
	// surveyCPU is the part of the fuzzers' CPU time that the survey may take while they run.
	surveyCPU   = 0.01
	surveyPause = 3 * time.Second
	// A round is paid for afterwards, so the first is small, and each may be twice the one before.
	firstRound, largestRound = 40, 2000
)

// A survey runs the queues' entries on the plain build, and measures which lines of the source
// they and the corpus reach. It writes the live page's source view, and tells the daemon which
// edges lead to a change. One goroutine measures, and any may ask for the results.
type survey struct {
	plain  *build
	output outputFolder
	files  *listing
	meter  *coverage.Meter // nil if the build's lines cannot be measured
	change *diff.Change    // nil without --diff
	// failed receives the entries that crash or hang, as one of a resumed queue may after a rebuild.
	failed func(...triage.Input)
	prefer func(weights map[uint32]float32)
	note   func(string)

	lacksLines bool // the meter has failed

	mu      sync.Mutex
	waiting []string // paths
	done    int
	spent   time.Duration
	summary *coverage.Summary
}

// open reads the build's debug information.
func (s *survey) open(ctx context.Context, options coverage.Options) (err error) {
	if s.meter, err = coverage.Open(ctx, s.plain.target, options); err == nil && s.change != nil {
		err = s.meter.Check(s.change)
	}
	if err != nil && ctx.Err() == nil {
		return s.doWithoutLines(err)
	}
	return nil
}

// doWithoutLines lets a campaign go on after the meter has failed, unless it is to judge a change.
func (s *survey) doWithoutLines(failure error) error {
	if s.change != nil {
		return fmt.Errorf("--diff: %w", failure)
	}
	s.note(fmt.Sprint("lines are not measured: ", failure))
	s.lacksLines = true
	s.close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.meter, s.summary = nil, nil
	return nil
}

func (s *survey) close() {
	if s.meter != nil {
		s.meter.Close()
	}
}

// coverage returns what is known so far, or nil.
func (s *survey) coverage() *coverage.Summary {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.summary
}

// work estimates how long it would take to measure all that is left.
func (s *survey) work() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return (s.spent + time.Millisecond) / time.Duration(s.done+1) * time.Duration(len(s.waiting))
}

func (s *survey) add(paths ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = append(s.waiting, paths...)
}

// collect adds the entries that the fuzzers have queued since the last call.
func (s *survey) collect(fuzzersRun bool) error {
	saved, err := s.files.next(afl.Queue, fuzzersRun)
	for _, file := range saved {
		s.add(file.Path)
	}
	return err
}

// measure takes at most so many of the waiting inputs. If ctx ends they stay, and count as unchecked.
func (s *survey) measure(ctx context.Context, most int) error {
	s.mu.Lock()
	batch := s.waiting[:min(most, len(s.waiting))]
	s.mu.Unlock()
	if len(batch) == 0 {
		return nil
	}
	began := time.Now()
	files, err := s.plain.tracer.Trace(ctx, batch)
	if err != nil && ctx.Err() == nil {
		return err
	}
	// A resuming fuzzer renames its entries, which are then listed again.
	files = slices.DeleteFunc(files, func(f corpus.File) bool { return errors.Is(f.Err, fs.ErrNotExist) })
	s.reportFailures(files)
	if s.meter != nil {
		if err := s.meter.Add(ctx, files); err != nil {
			return s.doWithoutLines(err)
		}
	}
	if ctx.Err() == nil {
		s.mu.Lock()
		s.waiting = s.waiting[len(batch):]
		s.done += len(batch)
		s.spent += time.Since(began)
		s.mu.Unlock()
	}
	s.publish()
	return nil
}

func (s *survey) reportFailures(files []corpus.File) {
	roles := map[forkserver.Outcome]triage.Role{forkserver.Crashed: triage.Crash, forkserver.TimedOut: triage.Hang}
	for _, f := range files {
		if role, fails := roles[f.Outcome]; fails && f.Err == nil {
			s.failed(triage.Input{Path: f.Path, Role: role, Crashed: role == triage.Crash})
		}
	}
}

// publish hands on what the meter knows. The source view is rewritten only if it has changed.
func (s *survey) publish() {
	if s.meter == nil {
		return
	}
	summary := s.meter.Summary(s.change)
	s.mu.Lock()
	before := s.summary
	s.summary = summary
	s.mu.Unlock()
	s.prefer(s.preferred())
	if before == nil || before.Lines != summary.Lines {
		if err := s.meter.View().Write(string(s.output)); err != nil {
			s.note("the live page's source view cannot be written, so it is out of date")
		}
	}
}

// preferred returns weights for the edges that lead to the change, or nil. They move as its blockers fall.
func (s *survey) preferred() map[uint32]float32 {
	if s.change == nil || s.meter == nil {
		return nil
	}
	return s.meter.Prefer(s.change)
}

// keepUp measures within the survey's share of the CPU until ctx ends.
func (s *survey) keepUp(ctx context.Context, jobs int) error {
	pace := throttle{cores: surveyCPU * float64(jobs)}
	most := firstRound
	for pause := surveyPause; sleep(ctx, max(pause, surveyPause)); {
		start := time.Now()
		if err := errors.Join(s.collect(true), s.measure(ctx, most)); err != nil {
			return err
		}
		pause, most = pace.pauseAfter(start), min(2*most, largestRound)
	}
	return nil
}

// catchUp measures all that waits, at full speed.
func (s *survey) catchUp(ctx context.Context) error { return s.measure(ctx, math.MaxInt) }
