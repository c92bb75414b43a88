// Package launch is `dsssched fuzz`: a whole campaign in one command.
//
// A [plan] decides which fuzzers run on which builds. A [campaign] carries it out in three steps:
//
//   - prepare pins the builds, and has a [seeder] run the corpus on them.
//   - fuzz keeps each [fuzzer] running beside one daemon. Meanwhile [findings] takes what they
//     save to triage, a [survey] measures their coverage, and a [monitor] shows the figures.
//   - finish does the work that is left, writes the report and grows the corpus.
//
// Every step ends within its share of the [deadline.Deadline], and what it leaves undone is reported.
//
// With several harnesses, a [suite] has a campaign for each, and gives them the cores by turns.
package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/dsssched/dsssched/clients/internal/corpus"
	"github.com/dsssched/dsssched/clients/internal/coverage"
	"github.com/dsssched/dsssched/clients/internal/deadline"
	"github.com/dsssched/dsssched/clients/internal/diff"
	"github.com/dsssched/dsssched/clients/internal/sidecar"
	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/shmproto/places"
	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/shmproto/status"
)

const (
	// firstCoverageTime is the most that measuring the corpus may delay fuzzers which do not need it.
	firstCoverageTime = 5 * time.Second
	// lateStartPatience is how long after --time a fuzzer may take to begin, on a busy machine.
	lateStartPatience = 10 * time.Second
	clockTick         = 50 * time.Millisecond
)

// The share that each step may take of the time that is left to the deadline when it begins.
const (
	seedingShare       = 0.2
	firstCoverageShare = 0.15
	dryRunShare        = 0.25
	stopShare          = 0.3
	crashShare         = 0.7
	inputShare         = 0.4
	coverageShare      = 0.4
	hangShare          = 0.8
	reportShare        = 0.75 // of which these two are parts:
	shrinkShare        = 0.15
	causeShare         = 0.4
	growthShare        = 0.8
)

// A campaign is a plan being carried out.
type campaign struct {
	plan    *plan
	console *console
	notes   *triage.Notes // are printed, and go into the report too
	environ []string      // of the fuzzers
	known   *triage.Known
	change  *diff.Change
	// project is the triage that it joins under the name of its harness, or nil if it is alone.
	project *triage.Session
	harness string

	// Set by open:
	journal  *journal
	reports  *reportFolder
	index    *corpus.Index
	seeder   *seeder
	findings *findings
	survey   *survey
	// lastRun is the summary that the folder had, or nil.
	lastRun     *status.Summary
	sameHarness bool

	// Set by fuzz:
	keeper  *sidecar.Keeper
	fuzzers []*fuzzer
	monitor *monitor

	// recalled is set once triage has replayed the bugs of earlier reports. Until then its list is too short to save.
	recalled atomic.Bool
	// fuzzing is set while the screen is the monitor's.
	fuzzing  atomic.Bool
	progress rate.Sometimes
}

// Run carries out a campaign. Under FailOnNew and FailOnUnreached, the error may hold a verdict.
// The caller must exit when it returns.
func Run(ctx context.Context, options Options) error {
	if err := options.check(); err != nil {
		return err
	}
	options.started = deadline.ProcessStart()
	return deadline.New(options.started, options.Deadline).Enforce(func() error { return run(ctx, options) })
}

func run(ctx context.Context, options Options) error {
	if options.Targets != "" {
		return runSuite(ctx, &options)
	}
	c := &campaign{console: newConsole(), progress: rate.Sometimes{Interval: 200 * time.Millisecond}}
	c.notes = &triage.Notes{Print: c.console.say}
	var err error
	if c.plan, err = newPlan(&options, thisMachine(), c.console.sayOnce, c.notes.Add); err != nil {
		return err
	}
	defer c.plan.close()
	if err := c.readInputs(ctx); err != nil {
		return err
	}
	if options.DryRun {
		return c.plan.print(c.console.out)
	}

	// The first signal ends the fuzzing, and the second all else.
	fuzzing, ctx, release := catchSignals(ctx, c.console.say)
	defer release()
	unlock, err := c.plan.output.claim()
	if err != nil {
		return err
	}
	defer unlock()
	if err := c.open(fuzzing); err != nil {
		return err
	}
	defer c.survey.close()

	failure := c.prepare(fuzzing)
	if failure == nil {
		failure = c.fuzz(ctx, fuzzing)
	}
	if left := c.findings.unchecked(); c.keeper == nil && (fuzzing.Err() != nil || left.Crashes+left.Hangs == 0) {
		c.abandon(failure)
		return failure // which a report of nothing would only hide
	}
	return finish(ctx, c, failure)
}

// abandon ends a run that has started no fuzzer. After a mistake in the target's command, the
// folder still belongs to the harness that it had.
func (c *campaign) abandon(failure error) {
	if c.sameHarness || c.lastRun.Execs == 0 {
		c.journal.end(failure)
		return
	}
	for i := range c.lastRun.Builds {
		c.lastRun.Builds[i].Pinned = "" // this run's copies have replaced it
	}
	c.journal.update(func(s *status.Summary) { *s = *c.lastRun })
}

// readInputs finds the mistakes in the options that a plan does not, before anything is written.
func (c *campaign) readInputs(ctx context.Context) (err error) {
	if c.environ, err = c.plan.environment(c.console.say); err != nil {
		return err
	}
	c.known, c.change, err = c.plan.options.readReferences(ctx)
	return err
}

// open takes the output folder over from the last run, and sets up the campaign's parts.
func (c *campaign) open(ctx context.Context) error {
	p := c.plan
	summary, err := p.describe()
	if err != nil {
		return err
	}
	if c.lastRun, c.sameHarness, err = p.output.lastRun(summary); err != nil {
		return err
	}
	ctx, cancel := p.deadline.Share(ctx, 1)
	defer cancel()
	// Before they are listed, so that the report has their lasting names.
	for _, f := range p.fuzzers {
		if err := protectFindings(ctx, p.output.fuzzer(f.name)); err != nil {
			return err
		}
	}
	if err := p.builds.pin(p.output.builds()); err != nil {
		return err
	}
	if summary, err = p.describe(); err != nil {
		return err
	}
	jobs := len(p.fuzzers)
	c.index = corpus.OpenIndex(corpus.CacheOf(p.options.Output))
	c.openTracers()
	session, err := c.openTriage()
	if err != nil {
		return err
	}
	c.reports = openReportFolder(p.output.report(), c.console.say)
	c.seeder = newSeeder(p, c.console.sayOnce)
	c.findings = &findings{
		session: session, files: newListing(p.output, c.seeder.copies), jobs: jobs, timeout: session.Timeout,
		replayQueues: p.builds.anySanitized(),
	}
	c.survey = c.newSurvey()
	c.journal = &journal{output: p.output, warn: c.console.sayOnce, summary: *summary}
	c.journal.update(c.countBugs)
	return nil
}

func (c *campaign) openTracers() {
	p := c.plan
	for _, b := range p.builds.all {
		b.tracer = corpus.NewTracer(b.target, corpus.Options{
			Timeout:  p.hangTime(),
			Jobs:     len(p.fuzzers),
			Cache:    corpus.CacheOf(p.options.Output),
			Index:    c.index,
			Progress: func(done, total int) { c.showProgress("running inputs on "+b.program(), done, total) },
		})
	}
}

// saveCaches only spares the next run its first pass over the corpus.
func (c *campaign) saveCaches() {
	for _, b := range c.plan.builds.all {
		if b.tracer != nil {
			_ = errors.Join(b.tracer.Save(), c.index.Save())
		}
	}
}

func (c *campaign) newSurvey() *survey {
	p := c.plan
	return &survey{
		plain: p.builds.plain, output: p.output, files: newListing(p.output, c.seeder.copies), change: c.change,
		failed: c.findings.add, prefer: c.prefer, note: c.notes.Add,
	}
}

func (c *campaign) openTriage() (*triage.Session, error) {
	options := triage.Options{
		Timeout:    max(c.plan.hangTime(), time.Second), // a sanitizer slows a run down
		Jobs:       len(c.plan.fuzzers),
		Known:      c.known,
		SkipFrames: c.plan.options.SkipFrames,
		Notes:      c.notes,
		Progress:   c.showProgress,
	}
	for _, b := range c.plan.triageBuilds() {
		options.Builds = append(options.Builds, b.target)
	}
	if b := c.plan.builds.cmpLog; b != nil {
		options.CmpLog = b.target
	}
	if c.project != nil {
		return c.project.Join(c.harness, options), nil
	}
	// That another harness passes a bug's inputs does not show that the bug is fixed.
	if c.sameHarness {
		options.Previous = c.plan.output.previous(c.console.say)
	}
	return triage.Open(options)
}

// prepare runs the corpus. Even if it fails, triage has the files that crash or hang.
func (c *campaign) prepare(ctx context.Context) error {
	defer c.console.show()
	if thisMachine().pipesCoreDumps() {
		_ = emptyCoreDumps() // only speed is at stake
	}
	running, cancel := c.plan.deadline.Share(ctx, 1)
	defer cancel()
	err := c.seeder.run(running)
	for _, path := range c.seeder.paths {
		switch role, fails := c.seeder.failing[path]; {
		case fails:
			c.findings.add(triage.Input{Path: path, Role: role, Crashed: role == triage.Crash})
		case c.seeder.unrun[path]:
			c.findings.add(triage.Input{Path: path, Role: triage.Queue})
		default:
			c.findings.addPassing(triage.Input{Path: path, Role: triage.Queue})
		}
	}
	if err == nil {
		err = c.measureCorpus(running)
	}
	if err == nil {
		err = c.seeder.write(c.survey.preferred())
	}
	switch {
	case ctx.Err() != nil:
		return errors.New("stopped before the fuzzers had started")
	case running.Err() != nil:
		return errors.New("--deadline came before the fuzzers had started; allow more time")
	}
	return err
}

// measureCorpus gives the page its source view, and a change its edges, from the first moment.
func (c *campaign) measureCorpus(ctx context.Context) error {
	if err := c.survey.open(ctx, coverage.Options{Timeout: c.findings.timeout, Jobs: c.findings.jobs}); err != nil {
		return err
	}
	ctx, cancel := c.plan.deadline.Share(ctx, firstCoverageShare)
	defer cancel()
	if c.change == nil {
		defer time.AfterFunc(firstCoverageTime, cancel).Stop()
	}
	c.survey.add(c.seeder.paths...)
	return c.survey.catchUp(ctx)
}

// prefer has the daemon favour the seeds that hit some edges of the plain build.
func (c *campaign) prefer(weights map[uint32]float32) {
	if c.keeper != nil && weights != nil {
		c.keeper.Prefer(c.buildID(c.plan.builds.plain), weights)
	}
}

// buildID is the name under which the daemon knows a build.
func (c *campaign) buildID(b *build) string {
	digest := c.journal.current().Builds[slices.Index(c.plan.builds.all, b)].ID
	return cmp.Or(c.plan.options.Environ.Get("DSSSCHED_BUILD"), digest)
}

// bugs goes by the earlier report until triage has replayed it, so that a resume does not count up from nothing.
func (c *campaign) bugs() status.Bugs {
	bugs := c.findings.bugs()
	if !c.recalled.Load() && c.lastRun != nil && c.sameHarness && bugs.Count < c.lastRun.Bugs.Count {
		bugs.Count, bugs.New = c.lastRun.Bugs.Count, c.lastRun.Bugs.New
	}
	return bugs
}

func (c *campaign) countBugs(s *status.Summary) {
	steps := s.Unchecked.Steps
	s.Bugs, s.Unchecked = c.bugs(), c.findings.unchecked()
	s.Unchecked.Steps = steps
}

// tellDaemon gives `dsssched status` its count of bugs. Only that is at stake.
func (c *campaign) tellDaemon(ctx context.Context, bugs status.Bugs) {
	o := c.plan.options
	_ = status.ReportBugs(ctx, c.keeper.Socket(), o.Environ.Get("DSSSCHED_GROUP"), places.Real(o.Output), bugs)
}

// save writes a report, with the campaign's health and coverage as they are now.
func (c *campaign) save(r *triage.Report) error {
	r.Campaign, r.Coverage = c.journal.current(), c.survey.coverage()
	return c.reports.save(r)
}

// fuzz runs the daemon and the fuzzers until fuzzing ends, the time is up, or a fuzzer cannot
// start. The daemon stays, so that its page can show the end.
func (c *campaign) fuzz(ctx, fuzzing context.Context) (err error) {
	p := c.plan
	daemon := p.options.Daemon
	daemon.Output = places.Real(p.options.Output)
	keeping, cancel := p.deadline.Share(ctx, 1)
	defer cancel()
	if c.keeper, err = sidecar.Keep(keeping, daemon, c.console.say); err != nil {
		return err
	}
	c.prefer(c.survey.preferred())
	c.fuzzers = c.newFuzzers()
	c.announce()
	c.monitor = newMonitor(c)
	c.fuzzing.Store(true)
	defer c.fuzzing.Store(false)

	fuzzing, stop := context.WithCancel(fuzzing)
	defer stop()
	fuzzers, fuzzing := errgroup.WithContext(fuzzing) // which also ends when all the fuzzers have
	for _, f := range c.fuzzers {
		fuzzers.Go(func() error { return f.run(fuzzing) })
	}
	var helpers sync.WaitGroup
	inBackground := func(lack string, work func() error) {
		helpers.Go(func() {
			if err := work(); err != nil && fuzzing.Err() == nil {
				c.console.say(fmt.Sprintf("warning: fuzzing goes on, but %s until its end: %v", lack, err))
			}
		})
	}
	inBackground("bugs are not counted", func() error {
		if err := c.recall(fuzzing); err != nil {
			return err
		}
		return c.findings.keepUp(fuzzing)
	})
	inBackground("lines are not measured", func() error { return c.survey.keepUp(fuzzing, len(c.fuzzers)) })
	helpers.Go(func() { c.monitor.watch(fuzzing) })
	helpers.Go(func() {
		defer stop()
		for fuzzing.Err() == nil && !c.timeIsUp() {
			sleep(fuzzing, clockTick)
		}
	})
	err = fuzzers.Wait()
	stopped := time.Now()
	helpers.Wait()
	asking, cancel := p.deadline.Share(ctx, stopShare)
	defer cancel()
	c.monitor.end(asking, stopped)
	c.console.show()
	return cmp.Or(err, c.checkFuzzed())
}

func (c *campaign) newFuzzers() (fuzzers []*fuzzer) {
	p := c.plan
	for i := range p.fuzzers {
		fuzzers = append(fuzzers, &fuzzer{
			instance: &p.fuzzers[i], plan: p, folder: p.output.fuzzer(p.fuzzers[i].name), console: c.console,
			environ: slices.Concat(c.environ, []string{c.keeper.Setting()}),
			state:   fuzzerState{seat: p.fuzzers[i].seat},
		})
	}
	return fuzzers
}

// recall replays the known bugs, and those of the folder's own report.
func (c *campaign) recall(ctx context.Context) error {
	err := c.findings.session.Add(ctx)
	c.recalled.Store(err == nil)
	return err
}

func (c *campaign) announce() {
	o := c.plan.options
	verb := "starting"
	if resumes(c.fuzzers[0].folder) {
		verb = "resuming"
	}
	c.console.say(fmt.Sprintf("%s %s of %s in %s, %s",
		verb, english.Plural(len(c.fuzzers), "fuzzer", ""), c.plan.engine, o.Output, o.until()))
}

func (c *campaign) anyPastDryRun() bool {
	return slices.ContainsFunc(c.fuzzers, func(f *fuzzer) bool { return f.current().pastDryRun })
}

// timeIsUp applies --deadline and --time. If the seeds are not to blame for a dry run that
// outlasts --time, the machine is, and the fuzzers get a little longer.
func (c *campaign) timeIsUp() bool {
	hasFuzzed := c.anyPastDryRun()
	var work time.Duration // none is worth ending a campaign for before it has fuzzed
	if hasFuzzed {
		work = c.plan.deadline.Affordable(c.workLeft(), c.monitor.fuzzingBegan())
	}
	if c.plan.deadline.EndsFuzzing(work) {
		return true
	}
	limit := c.plan.options.Time
	if limit > 0 && !hasFuzzed && c.fuzzers[0].instance.build.dryRun < limit {
		limit += lateStartPatience
	}
	return limit > 0 && time.Since(c.monitor.began) >= limit
}

// workLeft estimates how long finish would take if the fuzzers stopped now.
func (c *campaign) workLeft() time.Duration {
	return c.findings.work() + time.Duration(len(c.plan.tracedBuilds()))*c.survey.work() +
		causeWork(c.journal.current().Bugs)
}

func causeWork(bugs status.Bugs) time.Duration {
	const causeTime, mostCauses = 2 * time.Second, 5
	return time.Duration(min(bugs.New, mostCauses)) * causeTime
}

var errNothingFuzzed = errors.New("nothing was fuzzed: no fuzzer got past its dry run, " +
	"in which it runs each seed several times; allow more time, or shrink the corpus with `dsssched cmin`")

// checkFuzzed keeps a campaign that has tried no new input from passing for one that found no bug.
func (c *campaign) checkFuzzed() error {
	for _, f := range c.fuzzers {
		if !f.current().pastDryRun && c.anyPastDryRun() {
			c.journal.skip("the dry run of " + f.instance.name)
		}
	}
	if c.anyPastDryRun() {
		return nil
	}
	return errNothingFuzzed
}

// showProgress follows a long step, while the screen is free for it.
func (c *campaign) showProgress(step string, done, total int) {
	if !c.fuzzing.Load() {
		c.progress.Do(func() { c.console.show(safetext.Terminal(fmt.Sprintf("%s: %d of %d", step, done, total))) })
	}
}
