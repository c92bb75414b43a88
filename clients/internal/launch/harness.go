package launch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dsssched/dsssched/clients/internal/corpus"
	"github.com/dsssched/dsssched/clients/internal/coverage"
	"github.com/dsssched/dsssched/clients/internal/ossfuzz"
	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/shmproto/status"
)

// A harness is one campaign of a suite. Between its turns it has neither its debug information nor its
// traces in memory. While the suite fuzzes, a lane runs its fuzzers, and all else is left to [suite.keepUp].
type harness struct {
	suite   *suite
	index   int // of its row in the rota
	name    string
	c       *campaign // nil if there is no plan for it
	unlock  func()    // nil unless its output folder is ours
	isOpen  bool      // the campaign has all its parts
	failure error
	// queue is held while a fuzzer starts, since one that resumes moves its queue, and while that is read.
	queue sync.Mutex

	crewLock    sync.Mutex // held for a whole turn
	crew        *crew      // nil unless its fuzzers are at work or frozen
	frozenBytes atomic.Int64
	collecting  time.Duration // how long its finds took to list after the last turn

	// measuredEdges is how many it had when its lines were last measured, which took so long in all.
	measuredEdges int
	measuring     time.Duration
	weights       map[uint32]float32 // of the edges that lead to the change
	grown         corpus.Grown
}

func (h *harness) change(do func(*status.Harness)) { h.suite.rota.Change(h.index, do) }
func (h *harness) row() status.Harness             { return h.suite.rota.Row(h.index) }

// fail takes the harness out of the rota. What it has found is still reported.
func (h *harness) fail(err error) {
	if err == nil {
		return
	}
	h.failure = errors.Join(h.failure, err)
	h.change(func(row *status.Harness) { row.State, row.Error = status.HarnessFailed, h.failure.Error() })
	h.suite.console.say(fmt.Sprintf("%s FAILED, and the others go on: %v", h.name, err))
}

// prepare pins the builds, runs the seeds and replays the known bugs.
func (h *harness) prepare(ctx context.Context) (err error) {
	c, p := h.c, h.c.plan
	if h.unlock, err = p.output.claim(); err != nil {
		return err
	}
	if err := c.open(ctx); err != nil {
		return err
	}
	h.isOpen = true
	archive := p.options.Target[0] + ossfuzz.SeedsSuffix
	c.seeder.more, err = ossfuzz.UnzipSeeds(ctx, archive, p.output.path(".seed-corpus"), c.notes.Add)
	if err != nil {
		return fmt.Errorf("%s: %w", archive, err)
	}
	if err := c.prepare(ctx); err != nil {
		return err
	}
	h.publish()
	ctx, cancel := p.deadline.Share(ctx, seedingShare)
	defer cancel()
	if err := c.recall(ctx); ctx.Err() == nil {
		return wrap("triage", err)
	}
	return nil
}

// publish hands what the survey has measured to the suite.
func (h *harness) publish() {
	s := h.c.survey
	if s.meter == nil {
		return
	}
	h.suite.absorb(h.name, s.meter)
	if s.change != nil {
		h.weights = s.preferred()
		change := s.meter.Summary(s.change).Change
		isBlocked := func(missed coverage.Stretch) bool { return missed.Blocker != nil }
		atChange := change.Lines.Reached > 0 || slices.ContainsFunc(change.Missed, isBlocked) ||
			change.Lines.Total == 0 && len(h.weights) > 0 // a change that only removes
		h.change(func(row *status.Harness) { row.AtChange = atChange })
	}
}

// wake begins a survey of all the harness's inputs.
func (h *harness) wake(ctx context.Context) error {
	c := h.c
	c.openTracers()
	c.survey = c.newSurvey()
	c.survey.add(c.seeder.paths...)
	return c.survey.open(ctx, coverage.Options{Timeout: c.findings.timeout, Jobs: c.findings.jobs})
}

// rest gives back what a paused harness does not need. The traces wait in the cache.
func (h *harness) rest() {
	if h.isOpen {
		h.c.survey.close()
		h.c.survey.meter = nil
	}
	h.c.saveCaches()
	for _, b := range h.c.plan.builds.all {
		b.tracer = nil
	}
	h.c.plan.builds.close()
}

// replaySome gives triage a few of the finds that wait, and returns how many.
func (h *harness) replaySome(ctx context.Context) (replayed int, err error) {
	f := h.c.findings
	if replayed, err = f.replay(ctx, &f.crashes, f.jobs); replayed > 0 || err != nil || !h.queue.TryLock() {
		return replayed, err
	}
	defer h.queue.Unlock()
	return f.replay(ctx, &f.inputs, inputsAtOnce)
}

// measure brings the harness's lines up to date, if it has new edges and has earned the time.
func (h *harness) measure(ctx context.Context) error {
	const share, guess = 0.02, 200 * time.Millisecond
	row, began := h.row(), time.Now()
	if row.Edges <= h.measuredEdges || (h.measuring+guess).Seconds() > share*row.Seconds || !h.queue.TryLock() {
		return nil
	}
	defer h.queue.Unlock()
	defer h.rest()
	err := h.wake(ctx)
	if err == nil {
		err = errors.Join(h.c.survey.collect(true), h.c.survey.catchUp(ctx))
	}
	if err == nil && ctx.Err() == nil {
		h.publish()
	}
	h.measuredEdges = row.Edges
	h.measuring += time.Since(began)
	return err
}

// ending returns the steps that follow the fuzzing.
func (h *harness) ending() *ending {
	return &ending{c: h.c, fuzzed: time.Duration(h.row().Seconds * float64(time.Second))}
}

// sortCrashes comes before all else that is left, of any harness.
func (h *harness) sortCrashes(ctx context.Context) error {
	if !h.isOpen {
		return nil
	}
	f := h.c.findings
	return errors.Join(f.collect(false), wrap("triage", h.ending().step(ctx, 1, func(ctx context.Context) error {
		if err := h.c.recall(ctx); err != nil {
			return err
		}
		return f.catchUp(ctx, &f.crashes)
	})))
}

// catchUp replays and measures the rest. If the harness never started, it only lists that as unchecked.
func (h *harness) catchUp(ctx context.Context) error {
	switch {
	case !h.isOpen:
		return nil
	case h.suite.keeper == nil, h.failure != nil && !h.c.anyPastDryRun():
		h.c.findings.giveUp()
		return nil
	}
	e := h.ending()
	err := e.step(ctx, coverageShare, h.wake)
	if h.c.survey.meter == nil && !h.c.survey.lacksLines {
		h.c.journal.skip("measuring the coverage of the finds")
	}
	err = errors.Join(err, e.catchUp(ctx))
	h.publish()
	return err
}

func (h *harness) growCorpus(ctx context.Context, result *triage.Report) error {
	if !h.isOpen || !h.c.anyPastDryRun() {
		return nil
	}
	h.c.openTracers()
	e := h.ending()
	defer func() { h.grown = e.grown }()
	return e.growCorpus(ctx, result)
}

// close completes the summary in the harness's own folder.
func (h *harness) close() {
	if h.isOpen {
		row := h.row()
		h.c.journal.update(func(s *status.Summary) {
			s.FuzzedSeconds, s.Execs, s.Edges, s.LastEdge = row.Seconds, row.Execs, row.Edges, row.LastEdge
			h.c.countBugs(s)
			s.Bugs.Count, s.Bugs.New = row.Bugs, min(s.Bugs.New, row.Bugs)
		})
		h.c.journal.end(h.failure)
	}
	if h.unlock != nil {
		h.unlock()
	}
	if h.c != nil {
		h.c.plan.close()
	}
}
