package launch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dsssched/dsssched/clients/internal/corpus"
	"github.com/dsssched/dsssched/clients/internal/coverage"
	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/shmproto/status"
)

// A harness is one campaign of a suite. Between its turns it has no process, and has neither
// its debug information nor its traces in memory. While the suite fuzzes, a lane
// runs its fuzzers, and all else is left to [suite.keepUp].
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

	// measuredEdges is how many it had when its lines were last measured, which took so long in all.
	measuredEdges int
	measuring     time.Duration
	weights       map[uint32]float32 // of the edges that lead to the change
	grown         corpus.Grown
}

func (h *harness) change(do func(*status.Harness)) { h.suite.rota.change(h.index, do) }
func (h *harness) row() status.Harness             { return h.suite.rota.row(h.index) }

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
	archive := p.options.Target[0] + seedsSuffix
	if c.seeder.more, err = unzipSeeds(ctx, archive, p.output.path(".seed-corpus"), c.notes.Add); err != nil {
		return fmt.Errorf("%s: %w", archive, err)
	}
	if err := c.prepare(ctx); err != nil {
		return err
	}
	h.publish()
	ctx, cancel := p.deadline.share(ctx, seedingShare)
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
	for _, b := range h.c.plan.builds.all {
		if b.tracer != nil {
			_ = b.tracer.Save() // without it the inputs are run again
		}
		b.tracer = nil
	}
	h.c.plan.builds.close()
}

// turn fuzzes for as long as the rota says, and then lists what has been found. Each fuzzer takes
// the CPU of one of the seats.
func (h *harness) turn(fuzzing context.Context, seats []instance, isBrief bool) {
	c := h.c
	fuzzers := c.newFuzzers()
	for i, f := range fuzzers {
		seated := *f.instance
		seated.flags = slices.Concat(seated.flags, seats[i].flags)
		seated.variables = slices.Concat(seated.variables, seats[i].variables)
		f.instance = &seated
	}
	err := h.run(fuzzing, fuzzers, isBrief)
	// The next start would set the crashes aside. Triage is to know them by their lasting names.
	for _, f := range fuzzers {
		err = errors.Join(err, protectFindings(context.WithoutCancel(fuzzing), f.folder))
	}
	err = errors.Join(err, c.findings.collect(false))
	state := status.HarnessPaused
	if !slices.ContainsFunc(fuzzers, func(f *fuzzer) bool { return !f.current().finished }) {
		state = status.HarnessDone
	}
	if h.fail(err); err == nil {
		h.change(func(row *status.Harness) { row.State = state })
	}
}

// run keeps the fuzzers going for one turn, which counts from the end of the first dry run.
func (h *harness) run(fuzzing context.Context, fuzzers []*fuzzer, isBrief bool) error {
	h.queue.Lock()
	release := sync.OnceFunc(h.queue.Unlock)
	defer release()
	running, stop := context.WithCancel(fuzzing)
	defer stop()
	group, running := errgroup.WithContext(running)
	for _, f := range fuzzers {
		group.Go(func() error { return f.run(running) })
	}
	isPast := func(f *fuzzer) bool { return f.current().pastDryRun }
	started, execsBefore := time.Now(), h.row().Execs
	var credited time.Time
	var clock sync.WaitGroup
	clock.Go(func() {
		defer stop()
		for !slices.ContainsFunc(fuzzers, isPast) {
			if !sleep(running, clockTick) {
				return
			}
		}
		h.suite.fuzzingBegan()
		credited = time.Now()
		seeded := h.savedEdges() // these are no finds
		h.change(func(row *status.Harness) { row.Edges = max(row.Edges, seeded) })
		rota, start := &h.suite.rota, time.Since(started)
		for end := credited.Add(rota.length(h.index, isBrief, start)); sleep(running, min(time.Until(end), refreshPause)); {
			if time.Until(end) <= 0 {
				// Its crashes wait until the fuzzers stop, so they do now and then.
				if time.Since(started) >= longestTurn || !rota.extends(h.index) {
					return
				}
				end = time.Now().Add(rota.length(h.index, false, start))
			}
			if !slices.ContainsFunc(fuzzers, func(f *fuzzer) bool { return !isPast(f) }) {
				release()
			}
			edges, execs := h.suite.liveFigures(h)
			credited = h.credit(credited, edges)
			h.change(func(row *status.Harness) { row.Execs = max(row.Execs, execsBefore+execs) })
		}
	})
	err := group.Wait()
	clock.Wait()

	var execs uint64
	for _, f := range fuzzers {
		execs += f.current().execs
	}
	h.change(func(row *status.Harness) { row.Execs = max(row.Execs, execsBefore+execs) })
	if slices.ContainsFunc(fuzzers, isPast) {
		h.suite.fuzzingBegan()
		h.c.fuzzers = fuzzers
		if credited.IsZero() { // they reached a limit of their own at once
			credited = started
		}
		h.credit(credited, h.savedEdges())
	}
	return err
}

// savedEdges is what the main fuzzer last wrote down.
func (h *harness) savedEdges() int {
	stats, _ := h.c.plan.output.fuzzer(mainFuzzer).Stats() // without them the daemon's count serves
	return int(stats.Int("edges_found"))
}

func (h *harness) credit(since time.Time, edges int) (now time.Time) {
	now = time.Now()
	h.change(func(row *status.Harness) { credit(row, now.Sub(since), edges, now) })
	return now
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
