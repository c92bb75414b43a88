package launch

// What a suite tells: the screen, summary.json and the report, during the fuzzing and at its end.

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/dsssched/dsssched/clients/internal/deadline"
	"github.com/dsssched/dsssched/clients/internal/sidecar"
	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/shmproto/status"
)

// watch keeps the screen, the summary and the report current until ctx ends.
func (p *suite) watch(ctx context.Context) {
	notices := p.keeper.Notices()
	nextLine := p.began.Add(firstLinePause)
	var savedAt time.Time
	var saved status.Bugs
	for first := true; first || sleep(ctx, refreshPause); first = false {
		document, _, err := status.Query(ctx, p.keeper.Socket())
		if ctx.Err() != nil {
			return
		}
		if p.live.Store(document); err == nil {
			for _, notice := range notices.Next(document) {
				if !strings.HasPrefix(notice, "STALLED") { // the rota sees to that
					p.console.sayOnce(notice)
				}
			}
		}
		now := time.Now()
		p.journal.update(func(s *status.Summary) {
			s.FuzzedSeconds, s.FuzzedUntil = now.Sub(p.began).Seconds(), now
			p.tally(s)
		})
		summary := p.journal.current()
		hasNews := !sameBugs(summary.Bugs, saved)
		if hasNews || now.Sub(savedAt) >= reportPause {
			savedAt, saved = now, summary.Bugs
			if err := p.save(p.session.Snapshot()); err != nil {
				p.console.sayOnce(fmt.Sprint("warning: the report is out of date: ", err))
			}
		}
		v := p.view(summary, document, now)
		if p.console.isTerminal() {
			p.console.show(v.lines(p.console.size() - 1)...)
		} else if hasNews || now.After(nextLine) {
			fmt.Fprintln(p.console.out, v.line())
			nextLine = now.Add(min(max(v.elapsed, firstLinePause), longestLinePause))
		}
	}
}

// tally brings the summary's figures up to date.
func (p *suite) tally(s *status.Summary) {
	s.Harnesses = p.rota.All()
	s.Execs, s.Edges, s.Unchecked = 0, 0, status.Unchecked{Steps: s.Unchecked.Steps}
	for i, row := range s.Harnesses {
		s.Execs += row.Execs
		s.Edges += row.Edges
		if row.LastEdge.After(s.LastEdge) {
			s.LastEdge = row.LastEdge
		}
		if h := p.harnesses[i]; h.isOpen {
			left := h.c.findings.unchecked()
			s.Unchecked.Crashes += left.Crashes
			s.Unchecked.Hangs += left.Hangs
			s.Unchecked.Inputs += left.Inputs
		}
	}
	s.Bugs.Count, s.Bugs.New = p.session.Count()
	s.Bugs.Unsorted = s.Unchecked.Crashes
	first := p.firstRun.Load()
	s.Climbing = first != nil && isClimbing(*first, s.LastEdge, s.FuzzedUntil)
	bugs := p.session.CountByHarness()
	for i := range s.Harnesses {
		s.Harnesses[i].Bugs = bugs[s.Harnesses[i].Name]
		p.rota.Change(i, func(row *status.Harness) { row.Bugs = s.Harnesses[i].Bugs })
	}
}

// view has the fuzzers whose turn it is. The document is nil if the daemon did not answer.
func (p *suite) view(s *status.Summary, document *status.Document, now time.Time) view {
	v := view{
		now: now, program: safetext.Terminal(p.options.Targets), elapsed: now.Sub(p.began), limit: p.options.Time,
		answered: document != nil, edges: s.Edges, bugs: s.Bugs, coverage: p.coverage(), harnesses: s.Harnesses,
	}
	for _, attached := range byProcessGroup(document) {
		hasTurn := func(h status.Harness) bool {
			return h.Build == attached.build.Build && h.State == status.HarnessFuzzing
		}
		if slices.ContainsFunc(s.Harnesses, hasTurn) {
			v.fuzzers = append(v.fuzzers, fuzzerView{Fuzzer: attached.fuzzer})
			v.total.Add(attached.fuzzer.Activity)
		}
	}
	v.total.LastEdge = s.LastEdge
	return v
}

func (p *suite) save(r *triage.Report) error {
	r.Campaign, r.Coverage = p.journal.current(), p.coverage()
	return p.reports.save(r)
}

// finish is that of a campaign, with each step done for all harnesses.
func (p *suite) finish(ctx context.Context, failure error) error {
	const sortingShare, catchingUpShare = 0.4, 0.5
	p.each(ctx, "sorting the crashes", sortingShare, func(h *harness) error { return h.sortCrashes(ctx) })
	p.each(ctx, "checking the finds", catchingUpShare, func(h *harness) error { return h.catchUp(ctx) })
	p.journal.update(p.tally)
	p.console.show("studying the bugs")
	result, err := study(ctx, p.session, p.journal, p.deadline)
	_ = p.save(result) // in case we are killed; it is saved again at the very end
	p.each(ctx, "adding the finds to the corpus", growthShare, func(h *harness) error {
		return h.growCorpus(ctx, result)
	})

	failure = errors.Join(failure, err, p.failures())
	if ctx.Err() != nil {
		failure = errors.Join(failure, errStopped(p.output))
	}
	p.noteSkipped()
	p.journal.update(p.tally)
	p.journal.end(failure)
	saveErr := p.save(result)
	if saveErr != nil {
		p.journal.end(errors.Join(failure, saveErr))
	}
	if p.keeper != nil {
		closing, cancel := p.deadline.Last(context.WithoutCancel(ctx))
		defer cancel()
		_, _ = deadline.Await(closing, func() (*sidecar.Summary, error) { return p.keeper.Close(closing), nil })
	}
	hasFuzzed := p.firstRun.Load() != nil
	if !hasFuzzed && result.Verdict() == nil {
		return errors.Join(failure, saveErr) // which a list of no bugs would only hide
	}
	summary := p.journal.current()
	table := status.HarnessTable(summary.Harnesses, len(p.harnesses), time.Now())
	fmt.Fprint(p.console.out, "\n", strings.Join(table, "\n"), "\n")
	printResults(p.console, result, p.options.Output, hasFuzzed)
	p.printGrowth()
	if saveErr == nil {
		p.console.say("the report is in " + filepath.Join(p.reports.path, "report.md"))
	}
	return errors.Join(failure, saveErr, p.options.verdict(result))
}

// noteSkipped records what was left out for each harness, and names those that were not fuzzed.
func (p *suite) noteSkipped() {
	var steps []string
	names := map[string][]string{}
	for _, h := range p.harnesses {
		var own []string
		if h.isOpen {
			own = h.c.journal.current().Unchecked.Steps
		}
		if h.failure == nil && !h.c.anyPastDryRun() {
			own = append(slices.Clip(own), "fuzzing")
		}
		for _, step := range own {
			if names[step] == nil {
				steps = append(steps, step)
			}
			names[step] = append(names[step], h.name)
		}
	}
	for _, step := range steps {
		const most = 5
		some := strings.Join(names[step][:min(len(names[step]), most)], ", ")
		if more := len(names[step]) - most; more > 0 {
			some += fmt.Sprintf(" and %d more", more)
		}
		p.journal.skip(fmt.Sprintf("%s (%s)", step, some))
	}
}

func (p *suite) printGrowth() {
	var added, removed int
	for _, h := range p.harnesses {
		added += h.grown.Added
		removed += h.grown.Removed
	}
	text := fmt.Sprintf("the folders of %s gained %s", p.options.Corpus, english.Plural(added, "file", ""))
	if p.options.Prune {
		text += fmt.Sprintf(", and %d were pruned", removed)
	}
	p.console.say(text)
}
