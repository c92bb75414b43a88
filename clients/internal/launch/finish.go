package launch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/internal/corpus"
	"github.com/dsssched/dsssched/clients/internal/coverage"
	"github.com/dsssched/dsssched/clients/internal/deadline"
	"github.com/dsssched/dsssched/clients/internal/sidecar"
	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/clients/internal/triage/report"
	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/shmproto/status"
)

// ExitUnreached is the exit status for an Unreached error.
const ExitUnreached = 4

// Unreached is the verdict of FailOnUnreached: the change is in the build, and none of it was seen to run.
type Unreached struct{ Coverage *coverage.Summary }

func (u Unreached) Error() string {
	text := fmt.Sprintf("none of the change ran: %s never reached",
		english.Plural(u.Coverage.Change.Lines.Total, "changed line was", "changed lines were"))
	if u.Coverage.Unchecked > 0 {
		text += fmt.Sprintf(", but %s not measured", english.Plural(u.Coverage.Unchecked, "input was", "inputs were"))
	}
	return text
}

// finish does each of its steps whether or not the others fail, and ends with the last screen.
// If ctx ends, the report has what is known by then.
func finish(ctx context.Context, c *campaign, failure error) error {
	e := &ending{c: c, fuzzed: c.journal.current().Fuzzed()}
	failure = errors.Join(failure, e.catchUp(ctx))
	result, err := study(ctx, c.findings.session, c.journal, c.plan.deadline)
	_ = c.save(result) // in case we are killed; it is saved again at the very end
	failure = errors.Join(failure, err, e.growCorpus(ctx, result))
	if ctx.Err() != nil {
		failure = errors.Join(failure, errStopped(c.plan.output))
	}
	c.journal.end(failure)
	saveErr := c.save(result)
	if saveErr != nil {
		c.journal.end(errors.Join(failure, saveErr))
	}
	daemon := e.stopDaemon(ctx)

	c.console.show()
	if !c.anyPastDryRun() && result.Verdict() == nil {
		return errors.Join(failure, saveErr) // which a list of no bugs would only hide
	}
	printResults(c.console, result, c.plan.options.Output, c.anyPastDryRun())
	if e.growth != "" {
		c.console.say(e.growth)
	}
	if saveErr == nil {
		c.console.say("the report is in " + filepath.Join(c.reports.path, "report.md"))
	}
	e.printDaemon(daemon)
	return errors.Join(failure, saveErr, c.plan.options.verdict(result))
}

func errStopped(output outputFolder) error {
	return fmt.Errorf("stopped before all was checked; all that was found is in %s, and the same command takes it up",
		output)
}

// An ending is the work after the fuzzers have stopped.
type ending struct {
	c      *campaign
	fuzzed time.Duration
	grown  corpus.Grown
	growth string // what became of the corpus
}

// step runs one for its share of the time to the deadline.
func (e *ending) step(ctx context.Context, share float64, do func(context.Context) error) error {
	ctx, cancel := e.c.plan.deadline.Share(ctx, share)
	defer cancel()
	if err := do(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}

// catchUp replays and measures what is left, the most urgent first.
func (e *ending) catchUp(ctx context.Context) error {
	f, s := e.c.findings, e.c.survey
	replay := func(b *backlog) func(context.Context) error {
		return func(ctx context.Context) error { return f.catchUp(ctx, b) }
	}
	listErr := errors.Join(f.collect(false), s.collect(false))
	triageErr := e.step(ctx, crashShare, e.c.recall)
	if triageErr == nil {
		triageErr = errors.Join(e.step(ctx, crashShare, replay(&f.crashes)), e.step(ctx, inputShare, replay(&f.inputs)))
	}
	surveyErr := e.step(ctx, coverageShare, s.catchUp) // which may find more that crash or hang
	if triageErr == nil {
		triageErr = errors.Join(e.step(ctx, crashShare, replay(&f.crashes)), e.step(ctx, hangShare, e.replayHangs))
	}
	f.giveUp()
	e.c.journal.update(e.c.countBugs)
	if measured := s.coverage(); measured != nil && measured.Unchecked > 0 {
		e.c.journal.skip("measuring the coverage of " + english.Plural(measured.Unchecked, "input", ""))
	}
	return errors.Join(listErr, wrap("triage", triageErr), wrap("measuring coverage", surveyErr))
}

func wrap(step string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", step, err)
}

// replayHangs could take longer than the fuzzing did, so it has a budget. That does not hold while
// the exit status depends on the hangs, nor if a slow core dump may have made a crash look like one.
func (e *ending) replayHangs(ctx context.Context) error {
	f := e.c.findings
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	budget := max(e.fuzzed/10, 2*hangProof*f.timeout)
	defer time.AfterFunc(budget, func() {
		if undecided := e.c.plan.options.FailOnNew && f.bugs().New == 0; !undecided && !thisMachine().pipesCoreDumps() {
			cancel()
		}
	}).Stop()
	return f.catchUp(ctx, &f.hangs)
}

// study shrinks the reproducers and looks for the causes. It always returns a report.
func study(ctx context.Context, session *triage.Session, j *journal, by deadline.Deadline) (*triage.Report, error) {
	fuzzed := j.current().Fuzzed()
	budget := triage.Budget{
		Shrink: by.Limit(min(max(fuzzed/20, 2*time.Second), time.Minute), shrinkShare),
		Causes: by.Limit(min(max(fuzzed/10, 10*time.Second), 2*time.Minute), causeShare),
	}
	ctx, cancel := by.Share(ctx, reportShare)
	defer cancel()
	result, err := session.Report(ctx, budget)
	if err != nil {
		result = session.Snapshot()
	}
	if ctx.Err() != nil && len(result.Bugs) > 0 {
		j.skip("shrinking every reproducer and looking for its cause")
	}
	return result, wrap("triage", err)
}

// growCorpus prunes only if triage has checked all, since the inputs of a bug must stay.
func (e *ending) growCorpus(ctx context.Context, result *triage.Report) error {
	p, o := e.c.plan, e.c.plan.options
	if !e.c.anyPastDryRun() || isReadOnly(o.Corpus) {
		return nil
	}
	growth := corpus.Growth{
		Folder: o.Corpus, Finds: []string{o.Output},
		Deadline: p.deadline.After(growthShare), Note: e.c.console.sayOnce,
	}
	for _, b := range p.builds.all {
		if slices.Contains(p.tracedBuilds(), b) || o.Prune && (b.instrumented || b.role != status.Sanitizer) {
			growth.Builds = append(growth.Builds, b.tracer)
		}
	}
	if growth.Prune = o.Prune && e.c.findings.unchecked().Inputs == 0; growth.Prune {
		growth.Keep = e.filesToKeep(result)
	}
	e.c.console.show("adding the finds to the corpus")
	// Grow loses nothing if it is left halfway, and must not cost the verdict on a slow disk.
	ctx, cancel := p.deadline.Share(ctx, 1)
	defer cancel()
	grown, err := deadline.Await(ctx, func() (corpus.Grown, error) { return corpus.Grow(ctx, growth) })
	switch {
	case ctx.Err() != nil:
		e.c.journal.skip("adding the finds to the corpus")
		return nil
	case err != nil:
		return fmt.Errorf("adding the finds to %s: %w; they are still in %s", o.Corpus, err, o.Output)
	case o.Prune && (grown.CutShort || !growth.Prune):
		e.c.journal.skip("pruning the corpus")
	case grown.CutShort:
		e.c.journal.skip("choosing the fewest finds for the corpus")
	}
	e.grown = grown
	e.growth = fmt.Sprintf("%s had %s and gained %d", o.Corpus, english.Plural(grown.Before, "file", ""), grown.Added)
	if growth.Prune && !grown.CutShort {
		e.growth += fmt.Sprintf(", and %d were pruned", grown.Removed)
	}
	if !grown.CutShort {
		e.growth += fmt.Sprintf("; it reaches %d edges, %d more than before", grown.Edges,
			grown.Edges-grown.EdgesBefore)
	}
	if !p.deadline.IsSet() || p.deadline.Left() > 0 {
		e.c.saveCaches()
	}
	return nil
}

// filesToKeep names what --prune must not remove, whatever its coverage.
func (e *ending) filesToKeep(result *triage.Report) []string {
	o := e.c.plan.options
	keep := slices.Concat([]string{o.Known, o.Diff}, slices.Collect(maps.Keys(e.c.seeder.failing)))
	for _, dictionary := range e.c.plan.dictionaries() {
		file, _ := afl.SplitDictionaryLevel(dictionary)
		keep = append(keep, file)
	}
	for _, bug := range result.Bugs {
		keep = append(keep, bug.Inputs...)
	}
	return slices.DeleteFunc(keep, func(path string) bool { return path == "" })
}

// stopDaemon returns nil if none was started, or if there is no time to wait for its end.
func (e *ending) stopDaemon(ctx context.Context) *sidecar.Summary {
	if e.c.keeper == nil {
		return nil
	}
	ctx, cancel := e.c.plan.deadline.Last(context.WithoutCancel(ctx))
	defer cancel()
	summary, _ := deadline.Await(ctx, func() (*sidecar.Summary, error) {
		e.c.tellDaemon(ctx, e.c.bugs())
		return e.c.keeper.Close(ctx, slices.Collect(maps.Keys(e.c.monitor.execs))...), nil
	})
	return summary
}

// printResults is the part of the last screen that is about the user's code.
func printResults(console *console, result *triage.Report, output string, hasFuzzed bool) {
	summary := result.Campaign
	fmt.Fprintln(console.out)
	_ = report.Terminal(console.out, result) // the report is saved, whatever became of the terminal
	if result.Coverage != nil {
		fmt.Fprint(console.out, "\n", result.Coverage.Text())
	}
	fmt.Fprintln(console.out)
	if hasFuzzed {
		console.say(summary.Trend())
	}
	if left := summary.Unchecked.String(); left != "" {
		console.say("warning: there was no time for " + left)
	}
	if summary.Unchecked.Crashes+summary.Unchecked.Hangs > 0 {
		console.say("to replay them all, run:\n    dsssched triage --inputs " + safetext.Command(output))
	}
}

// printDaemon ends the last screen with our own figures.
func (e *ending) printDaemon(daemon *sidecar.Summary) {
	if daemon == nil || !e.c.anyPastDryRun() {
		return
	}
	say := e.c.console.say
	var total status.Activity
	for _, build := range daemon.Campaigns() {
		total.Add(build.Activity)
		if build.Follows != "" {
			say(fmt.Sprintf("%s was rebuilt, and %s kept their history",
				build.Program(), english.Plural(build.Inherited, "seed", "")))
		}
		if build.LastFault != "" {
			say(fmt.Sprintf("FAULT: a fuzzer of %s %s", build.Program(), build.LastFault))
		}
		if exchange := daemon.After.Cluster.Summary(build.Build); exchange != "" {
			say(fmt.Sprintf("NATS, for %s: %s", build.Program(), exchange))
		}
	}
	execs := status.Compact(float64(e.c.journal.current().Execs))
	say(fmt.Sprintf("%s executions in %s; %s", execs, status.Brief(e.fuzzed), total.Headline()))
	if daemon.Deaths > 0 {
		say(fmt.Sprintf("warning: the daemon died %s, and was replaced", english.Plural(daemon.Deaths, "time", "")))
	}
}

func (o *Options) verdict(result *triage.Report) (verdict error) {
	if o.FailOnNew {
		verdict = result.Verdict()
	}
	switch measured := result.Coverage; {
	case !o.FailOnUnreached:
	case measured == nil || measured.Change == nil:
		return errors.Join(verdict, errors.New("--fail-on-unreached: the change was not measured"))
	case measured.Change.Unreached():
		return errors.Join(verdict, Unreached{measured})
	}
	return verdict
}
