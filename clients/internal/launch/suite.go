package launch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/sync/errgroup"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/internal/coverage"
	"github.com/dsssched/dsssched/clients/internal/deadline"
	"github.com/dsssched/dsssched/clients/internal/diff"
	"github.com/dsssched/dsssched/clients/internal/ossfuzz"
	"github.com/dsssched/dsssched/clients/internal/rota"
	"github.com/dsssched/dsssched/clients/internal/sidecar"
	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/shmproto/places"
	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/shmproto/status"
)

// preparingShare is the part of --deadline that all harnesses together may take before the first turn.
const preparingShare = 0.5

// A suite is `fuzz --targets`. Each [harness] is a campaign with an output folder of its own, and
// the [rota.Rota] gives them the cores by turns. They share one daemon, one triage and one report.
type suite struct {
	options  *Options
	output   outputFolder
	deadline deadline.Deadline
	console  *console
	notes    *triage.Notes
	known    *triage.Known
	change   *diff.Change

	harnesses []*harness
	rota      *rota.Rota
	// lanes has the seats, one for each fuzzer, of every harness that is fuzzed at the same time.
	lanes [][]seat

	// Set by open:
	session *triage.Session
	lines   *coverage.Meter // of all harnesses
	journal *journal
	reports *reportFolder

	// Set by fuzz:
	keeper   *sidecar.Keeper
	began    time.Time
	firstRun atomic.Pointer[time.Time]       // when a fuzzer first got past its dry run
	live     atomic.Pointer[status.Document] // the daemon's last answer

	mu      sync.Mutex
	summary *coverage.Summary // of lines; nil until some are measured
	isStale bool
}

func runSuite(ctx context.Context, o *Options) (err error) {
	p := &suite{options: o, output: outputFolder(o.Output), deadline: deadline.New(o.started, o.Deadline)}
	p.console = newConsole()
	p.notes = &triage.Notes{Print: p.console.say}
	if p.known, p.change, err = o.readReferences(ctx); err != nil {
		return err
	}
	defer p.close()
	if err := p.plan(thisMachine()); err != nil {
		return err
	}
	if o.DryRun {
		return errors.Join(p.print(), p.failures())
	}

	fuzzing, ctx, release := catchSignals(ctx, p.console.say)
	defer release()
	unlock, err := p.output.claim()
	if err != nil {
		return err
	}
	defer unlock()
	if err := p.open(); err != nil {
		return err
	}
	p.each(fuzzing, "starting the harnesses", preparingShare, func(h *harness) error {
		if err := h.prepare(fuzzing); fuzzing.Err() == nil {
			return err
		}
		return nil
	})
	return p.finish(ctx, p.fuzz(ctx, fuzzing))
}

func (p *suite) close() {
	for _, h := range p.harnesses {
		h.close()
	}
}

// plan makes a plan for each harness, and fails those for which there can be none.
func (p *suite) plan(m machine) error {
	o := p.options
	names, err := ossfuzz.Harnesses(o.Targets)
	if err != nil {
		return err
	}
	seats := m.seats(m.jobsFor(o, p.console.say), o.Environ)
	if seats[0] == anyFreeCore { // the search would take the cores of frozen fuzzers for busy
		seats = slices.Repeat([]seat{unbound}, len(seats))
	}
	lanes := rota.Lanes(len(names), len(seats))
	if p.change != nil { // which may concern only one harness
		lanes = 1
	}
	p.lanes = slices.Collect(slices.Chunk(seats, len(seats)/lanes))
	var share time.Duration
	if limit := cmp.Or(min(o.Time, o.Deadline), o.Time, o.Deadline); limit > 0 {
		share = max(limit*time.Duration(lanes)/time.Duration(len(names)), 1)
	}
	p.rota = rota.New(names, share)
	errs := make([]error, len(names))
	builds := map[string]bool{}
	for i, name := range names {
		h := &harness{suite: p, index: i, name: name}
		p.harnesses = append(p.harnesses, h)
		errs[i] = p.planHarness(h, m, builds)
	}
	// A mistake in the flags, or a missing fuzzer, is said once.
	if !slices.ContainsFunc(errs, func(err error) bool { return err == nil || err.Error() != errs[0].Error() }) {
		return errs[0]
	}
	for i, h := range p.harnesses {
		h.fail(errs[i])
	}
	if !slices.Contains(errs, nil) {
		return p.failures()
	}
	return nil
}

// planHarness adds the id of the harness's build to those that are taken.
func (p *suite) planHarness(h *harness, m machine, taken map[string]bool) error {
	c := &campaign{console: p.console.about(h.name), known: p.known, change: p.change, harness: h.name}
	c.notes = &triage.Notes{Print: func(text string) { p.notes.Add(safetext.Terminal(h.name) + ": " + text) }}
	o, err := p.options.forHarness(h.name, c.notes.Add)
	if err != nil {
		return err
	}
	o.Jobs = len(p.lanes[0])
	if c.plan, err = newPlan(o, m, p.console.sayOnce, c.notes.Add); err != nil {
		return err
	}
	for i := range c.plan.fuzzers { // each turn seats them anew
		c.plan.fuzzers[i].seat = p.lanes[h.index%len(p.lanes)][i]
	}
	builds, err := c.plan.builds.describe(c.plan.output)
	if err != nil {
		c.plan.close()
		return err
	}
	// One program may be several harnesses, and go by its name. The daemon would take them for one build.
	id := builds[slices.Index(c.plan.builds.all, c.plan.fuzzers[0].build)].ID
	if taken[id] {
		id = fmt.Sprintf("%x", sha256.Sum256([]byte(id+h.name)))
		o.Environ = append(slices.Clip(o.Environ), "DSSSCHED_BUILD="+id)
	}
	taken[id] = true
	h.change(func(row *status.Harness) { row.Build = id })
	if c.environ, err = c.plan.environment(p.console.sayOnce); err != nil {
		c.plan.close()
		return err
	}
	h.c = c
	return nil
}

// print is --dry-run.
func (p *suite) print() error {
	var lines []commandLine
	for _, h := range p.planned() {
		for _, line := range h.c.plan.commands() {
			line.Name = h.name + "/" + line.Name
			lines = append(lines, line)
		}
	}
	if p.options.JSON {
		return safetext.WriteJSON(p.console.out, map[string]any{"fuzzers": lines})
	}
	fmt.Fprintf(p.console.out, "# The harnesses take turns, %d at a time.\n", len(p.lanes))
	for _, line := range lines {
		fmt.Fprintln(p.console.out, safetext.Command(slices.Concat(line.Environment, line.Command)...))
	}
	return nil
}

func (p *suite) jobs() int { return len(p.lanes) * len(p.lanes[0]) }

func (p *suite) planned() []*harness {
	return slices.DeleteFunc(slices.Clone(p.harnesses), func(h *harness) bool { return h.c == nil })
}

// open takes the output folder over from the last run, with the harnesses' history.
func (p *suite) open() error {
	o, first := p.options, p.planned()[0].c.plan
	last, err := status.ReadSummary(o.Output)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		last = &status.Summary{}
	case err != nil:
		return err
	}
	if last.Targets == "" && len(afl.Instances(o.Output)) > 0 {
		return fmt.Errorf("%s holds a campaign of one harness; give --targets an --output of its own", o.Output)
	}
	for _, old := range last.Harnesses {
		if i := slices.IndexFunc(p.harnesses, func(h *harness) bool { return h.name == old.Name }); i >= 0 {
			p.rota.Change(i, func(row *status.Harness) { rota.Inherit(row, old) })
		}
	}
	summary, err := first.describe()
	if err != nil {
		return err
	}
	summary.Targets, summary.Corpus, summary.Builds, summary.Fuzzers = o.Targets, o.Corpus, []status.Build{}, nil
	summary.Limits.TimeoutMillis = o.Timeout.Milliseconds()
	p.session = triage.OpenProject(triage.Options{
		Jobs: p.jobs(), Known: p.known, Previous: p.output.previous(p.console.say),
		SkipFrames: o.SkipFrames, Notes: p.notes,
	})
	var engines []string
	for _, h := range p.planned() {
		h.c.project = p.session
		engines = append(engines, h.c.plan.engine.String())
		for _, f := range h.c.plan.fuzzers {
			summary.Fuzzers = append(summary.Fuzzers, filepath.Join(status.HarnessesFolder, h.name, f.name))
		}
	}
	summary.Fuzzer = strings.Join(slices.Compact(slices.Sorted(slices.Values(engines))), " and ")
	summary.Harnesses = p.rota.All()
	p.lines = coverage.NewUnion(o.Targets, coverage.Options{})
	p.reports = openReportFolder(p.output.report(), p.console.say)
	p.journal = &journal{output: p.output, warn: p.console.sayOnce, summary: *summary}
	p.journal.update(func(*status.Summary) {})
	return nil
}

// each does a step for every harness, as many at once as are fuzzed at once, and lets it rest
// afterwards. All together have a share of the time to the deadline. A harness fails with its step.
func (p *suite) each(ctx context.Context, step string, share float64, do func(*harness) error) {
	defer p.console.show()
	all, end := p.planned(), p.deadline.After(share)
	var group errgroup.Group
	group.SetLimit(len(p.lanes))
	for i, h := range all {
		if ctx.Err() != nil && !h.isOpen {
			continue
		}
		group.Go(func() error {
			p.console.show(fmt.Sprintf("%s: %d of %d", step, i+1, len(all)))
			h.c.plan.deadline = p.deadline.Part(end, (len(all)-i+len(p.lanes)-1)/len(p.lanes))
			h.fail(do(h))
			h.rest()
			h.c.plan.deadline = p.deadline
			return nil
		})
	}
	_ = group.Wait() // no step returns an error
}

// fuzz runs the daemon and hands out turns, until fuzzing ends, the time is up or no harness is left.
func (p *suite) fuzz(ctx, fuzzing context.Context) (err error) {
	if fuzzing.Err() != nil {
		return errors.New("stopped before the fuzzers had started")
	}
	ready := slices.DeleteFunc(p.planned(), func(h *harness) bool { return h.failure != nil })
	if len(ready) == 0 {
		return nil
	}
	daemon := p.options.Daemon
	daemon.Output = places.Real(p.options.Output)
	keeping, cancel := p.deadline.Share(ctx, 1)
	defer cancel()
	if p.keeper, err = sidecar.Keep(keeping, daemon, p.console.say); err != nil {
		return err
	}
	for _, h := range ready {
		h.c.keeper = p.keeper
		if len(h.weights) > 0 {
			h.c.prefer(h.weights)
		}
	}
	p.console.say(fmt.Sprintf("fuzzing %s in %s, %d at a time with %s each, %s",
		english.Plural(len(ready), "harness", ""), p.options.Output, len(p.lanes),
		english.Plural(len(p.lanes[0]), "fuzzer", ""), p.options.until()))

	p.began = time.Now()
	fuzzing, stop := context.WithCancel(fuzzing)
	defer stop()
	var lanes, helpers sync.WaitGroup
	for _, seats := range p.lanes {
		lanes.Go(func() {
			for fuzzing.Err() == nil {
				index, isBrief := p.rota.Next(time.Now())
				if index < 0 { // each that is left has a lane
					return
				}
				p.harnesses[index].turn(fuzzing, seats, isBrief)
				p.makeRoom()
			}
		})
	}
	helpers.Go(func() { p.watch(fuzzing) })
	helpers.Go(func() { p.keepUp(fuzzing, ready) })
	helpers.Go(func() {
		defer stop()
		for sleep(fuzzing, clockTick) {
			if p.timeIsUp() {
				return
			}
		}
	})
	lanes.Wait()
	stop()
	for _, h := range ready {
		h.fail(h.dismiss())
	}
	helpers.Wait()
	p.console.show()
	p.journal.update(func(s *status.Summary) {
		s.FuzzedSeconds, s.FuzzedUntil = time.Since(p.began).Seconds(), time.Now()
	})
	if p.firstRun.Load() == nil && p.failures() == nil {
		return errNothingFuzzed
	}
	return nil
}

// keepUp sorts and measures the finds of one harness after another, within a small share of the CPU.
// It has no lane, because a single slow input would keep that from fuzzing for many seconds.
func (p *suite) keepUp(ctx context.Context, harnesses []*harness) {
	pace := throttle{cores: triageCPU * float64(p.jobs()), credit: triageCredit}
	for busy := false; busy || sleep(ctx, listingPause); {
		busy = false
		for _, h := range harnesses {
			start := time.Now()
			replayed, err := h.replaySome(ctx)
			pause := time.Duration(0)
			if replayed > 0 || err != nil {
				h.rest()
				pause = pace.pauseAfter(start)
			}
			if err = cmp.Or(err, h.measure(ctx)); err != nil && ctx.Err() == nil {
				h.c.console.sayOnce(fmt.Sprint("warning: fuzzing goes on, but its finds wait for the end: ", err))
			}
			if busy = busy || replayed > 0; !sleep(ctx, pause) {
				return
			}
		}
	}
}

func (p *suite) fuzzingBegan() { p.firstRun.CompareAndSwap(nil, new(time.Now())) }

func (p *suite) timeIsUp() bool {
	limit := p.options.Time
	var work time.Duration // none is worth ending for before something is fuzzed
	if first := p.firstRun.Load(); first != nil {
		work = p.deadline.Affordable(p.workLeft(), *first)
	} else if limit > 0 {
		limit += lateStartPatience
	}
	return p.deadline.EndsFuzzing(work) || limit > 0 && time.Since(p.began) >= limit
}

// workLeft estimates how long finish would take if the fuzzers stopped now.
func (p *suite) workLeft() (work time.Duration) {
	const eachHarness = time.Second // to measure its lines and grow its corpus
	for _, h := range p.harnesses {
		if h.isOpen {
			work += eachHarness + h.c.findings.work()
		}
	}
	return work/time.Duration(len(p.lanes)) + causeWork(p.journal.current().Bugs)
}

// liveFigures returns what the daemon has last counted: a build's edges, and the executions of those
// of its fuzzers that came after some moment.
func (p *suite) liveFigures(build string, since time.Time) (edges int, execs uint64) {
	document := p.live.Load()
	if document == nil {
		return 0, 0
	}
	for _, c := range document.Campaigns {
		if c.Build != build {
			continue
		}
		edges = c.Edges
		for _, f := range c.Fuzzers {
			if f.Attached.After(since) {
				execs += f.Execs
			}
		}
	}
	return edges, execs
}

func (p *suite) absorb(name string, meter *coverage.Meter) {
	p.lines.Absorb(name, meter)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isStale = true
}

// coverage returns that of all harnesses together, or nil.
func (p *suite) coverage() *coverage.Summary {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isStale {
		p.summary, p.isStale = p.lines.Summary(p.change), false
	}
	return p.summary
}

// failures names the harnesses that have failed, or is nil.
func (p *suite) failures() error {
	var reasons []string
	for _, row := range p.rota.All() {
		if row.State == status.HarnessFailed {
			reason, _, _ := strings.Cut(row.Error, "\n")
			reasons = append(reasons, "\n    "+row.Name+": "+reason)
		}
	}
	if len(reasons) == 0 {
		return nil
	}
	return fmt.Errorf("%d of %s failed:%s",
		len(reasons), english.Plural(len(p.harnesses), "harness", ""), strings.Join(reasons, ""))
}
