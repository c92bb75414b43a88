package launch

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/dsssched/dsssched/clients/internal/corpus"
	"github.com/dsssched/dsssched/clients/internal/sidecar"
	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/clients/internal/triage/report"
	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/shmproto/status"
)

// summarize says what the fuzzers did, by the daemon's last account.
func (c *campaign) summarize(summary *sidecar.Summary) {
	var total status.Activity
	for _, build := range summary.Campaigns() {
		total.Add(build.Activity)
		if build.Follows != "" {
			c.console.say(fmt.Sprintf("%s was rebuilt, and %s kept their history", build.Program(), english.Plural(build.Inherited, "seed", "")))
		}
		if build.LastFault != "" {
			c.console.say(fmt.Sprintf("FAULT: a fuzzer of %s %s", build.Program(), build.LastFault))
		}
		if exchange := summary.After.Cluster.Summary(build.Build); exchange != "" {
			c.console.say(fmt.Sprintf("NATS, for %s: %s", build.Program(), exchange))
		}
	}
	c.journal.update(func(s *status.Summary) {
		s.FuzzedSeconds = c.fuzzed.Seconds()
		s.Execs = max(s.Execs, total.Execs)
	})
	if summary.After != nil {
		c.console.say(fmt.Sprintf("%s executions in %s; %s", status.Compact(float64(total.Execs)), status.Brief(c.fuzzed), total.Headline()))
	}
	if total.Execs > 0 && total.FuzzingSeconds == 0 {
		c.console.say("warning: no fuzzer got past its dry run; allow more --time, or shrink the corpus with --prune")
	}
	for _, line := range summary.DaemonLines() {
		c.console.say(line)
	}
}

// finish writes the report and grows the corpus, each whether or not the other fails. The
// list of bugs is the last thing on the screen.
func (c *campaign) finish(ctx context.Context) error {
	c.finishing.Store(true)
	bugs, reportErr := c.saveReport(ctx)
	corpusErr := c.growCorpus(ctx, bugs)
	c.console.show()
	if bugs != nil {
		fmt.Fprintln(c.console.out)
		_ = report.Terminal(c.console.out, bugs) // the report is saved, whatever became of the terminal
		c.console.say("the report is in " + filepath.Join(c.reportFolder(), "report.md"))
	}
	if ctx.Err() != nil {
		return fmt.Errorf("stopped before the report and the corpus were both written; "+
			"all that was found is in %s, and the same command takes it up", c.Output)
	}
	if err := errors.Join(reportErr, corpusErr); !c.FailOnNew || bugs == nil {
		return err
	}
	return errors.Join(corpusErr, bugs.Verdict())
}

func (c *campaign) saveReport(ctx context.Context) (*triage.Report, error) {
	// Hangs and shrinking could each take longer than the fuzzing did.
	budget := min(max(c.fuzzed/20, 2*time.Second), time.Minute)
	skipped, err := c.hunt.catchUp(ctx, budget)
	if err != nil {
		return nil, fmt.Errorf("triage: %w", err)
	}
	bugs, err := c.hunt.session.Report(ctx, triage.Budget{Shrink: budget, Causes: budget})
	if err != nil {
		return nil, fmt.Errorf("triage: %w", err)
	}
	c.journal.update(func(s *status.Summary) {
		s.Bugs = c.hunt.bugs()
		s.Unchecked = status.Unchecked{Hangs: skipped}
	})
	if skipped > 0 {
		command := slices.Concat([]string{"dsssched", "triage", "--inputs", c.Output, "--"}, c.builds.forTriage()[0])
		note := fmt.Sprintf("there was no time to replay %s; for all of them, run: %s", english.Plural(skipped, "more hang", ""), safetext.Command(command...))
		bugs.Notes = append(bugs.Notes, note)
		c.console.say(note)
	}
	if err := report.Save(c.reportFolder(), bugs); err != nil {
		return nil, fmt.Errorf("writing the report: %w", err)
	}
	return bugs, nil
}

// growCorpus prunes only if there is a report, which knows the files that must stay.
func (c *campaign) growCorpus(ctx context.Context, bugs *triage.Report) error {
	if c.fuzzed == 0 || c.corpusIsReadOnly() {
		return nil
	}
	c.console.show("adding the finds to the corpus")
	build, err := target.Open(target.Settings{Command: c.builds.plain.command, Note: c.console.sayOnce})
	if err != nil {
		return err
	}
	defer build.Close()
	growth := corpus.Growth{
		Folder: c.Corpus,
		Finds:  []string{c.Output},
		Builds: []*corpus.Tracer{corpus.NewTracer(build, corpus.Options{Timeout: c.hangTime(), Jobs: len(c.fuzzers)})},
		Note:   c.console.sayOnce,
	}
	if c.Prune && bugs != nil {
		growth.Prune = true
		growth.Keep = slices.Clone(c.unfuzzed)
		for _, bug := range bugs.Bugs {
			growth.Keep = append(growth.Keep, bug.Inputs...)
		}
	}
	grown, err := corpus.Grow(ctx, growth)
	if err != nil {
		return fmt.Errorf("adding the finds to %s: %w; they are still in %s", c.Corpus, err, c.Output)
	}
	change := fmt.Sprintf("%s had %s and gained %d", c.Corpus, english.Plural(grown.Before, "file", ""), grown.Added)
	if c.Prune {
		change += fmt.Sprintf(", and %d were pruned", grown.Removed)
	}
	c.console.say(fmt.Sprintf("%s; it reaches %d edges, %d more than before", change, grown.Edges, grown.Edges-grown.EdgesBefore))
	return nil
}

// showProgress follows triage once the screen is free for it.
func (c *campaign) showProgress(step string, done, total int) {
	if c.finishing.Load() {
		c.progress.Do(func() { c.console.show(fmt.Sprintf("%s: %d of %d", step, done, total)) })
	}
}
