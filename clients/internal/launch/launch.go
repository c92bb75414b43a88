// Package launch is `dsssched fuzz`: a whole campaign in one command. It plans a mix of
// fuzzers, keeps them running beside one daemon, sorts their crashes into bugs as they
// come, and ends with a report and a larger corpus.
package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/dsssched/dsssched/clients/cpus"
	"github.com/dsssched/dsssched/clients/internal/sidecar"
	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/clients/internal/triage/report"
	"github.com/dsssched/dsssched/clients/target"
)

// A campaign is a plan being carried out.
type campaign struct {
	*plan
	console     *console
	hunt        *hunt
	journal     *journal
	supervisors []*supervisor
	unfuzzed    []string      // the corpus's files on which some build crashes or hangs
	fuzzed      time.Duration // 0 if the fuzzers never ran
	finishing   atomic.Bool
	progress    rate.Sometimes
}

// Run carries out a campaign. Under FailOnNew a new bug is an error of triage's.
func Run(ctx context.Context, options Options) (err error) {
	c := &campaign{console: newConsole(), progress: rate.Sometimes{Interval: 200 * time.Millisecond}}
	if c.plan, err = newPlan(&options, os.DirFS("/"), cpus.Allowed(), c.console.say); err != nil {
		return err
	}
	environ, err := c.environment(c.console.say)
	if err != nil {
		return err
	}
	var known *triage.Known
	if c.Known != "" {
		if known, err = triage.ReadKnown(c.Known); err != nil {
			return err
		}
	}
	if err := report.CheckFolder(c.reportFolder(), []string{c.Corpus}); err != nil {
		return err
	}
	if c.DryRun {
		c.print(c.console.out)
		return nil
	}

	fuzzing, finishing, release := catchSignals(ctx, c.console.say)
	defer release()
	lock, err := c.claimOutput()
	if err != nil {
		return err
	}
	defer lock.Close()
	c.journal = &journal{output: c.Output, warn: c.console.sayOnce}
	c.journal.update(c.describe)
	defer func() {
		if _, isVerdict := errors.AsType[triage.Findings](err); isVerdict {
			c.journal.end(nil)
		} else {
			c.journal.end(err)
		}
	}()
	if err := c.openHunt(known); err != nil {
		return err
	}
	defer func() {
		for _, build := range c.hunt.session.Builds {
			build.Close()
		}
	}()

	c.console.show("trying the files of the corpus")
	inputs, failure := c.prepareSeeds(fuzzing, c.console.sayOnce)
	c.console.show()
	if fuzzing.Err() != nil {
		return errors.New("stopped before the fuzzers had started")
	}
	c.hunt.enqueue(inputs...)
	for _, input := range inputs {
		if input.Role != triage.Queue {
			c.unfuzzed = append(c.unfuzzed, input.Path)
		}
	}
	if failure == nil {
		failure = c.fuzz(finishing, fuzzing, environ)
	}
	if failure != nil && c.fuzzed == 0 && c.hunt.waiting.Load() == 0 && c.hunt.bugs().Count == 0 {
		return failure // which a report of nothing would only hide
	}
	return errors.Join(failure, c.finish(finishing))
}

func (p *plan) reportFolder() string { return filepath.Join(p.Output, reportFolder) }

func (c *campaign) openHunt(known *triage.Known) error {
	var builds []*target.Build
	for _, command := range c.builds.forTriage() {
		build, err := target.Open(target.Settings{Command: command, MemoryLimit: triage.DefaultMemoryLimit})
		if err != nil {
			return err
		}
		builds = append(builds, build)
	}
	session, err := triage.Open(triage.Options{
		Builds:   builds,
		Timeout:  max(c.Timeout, triage.DefaultTimeout), // a sanitizer's report takes time too
		Jobs:     len(c.fuzzers),
		Known:    known,
		Notes:    &triage.Notes{Print: c.console.sayOnce},
		Progress: c.showProgress,
	})
	c.hunt = &hunt{
		session:     session,
		output:      c.Output,
		replayFinds: len(c.builds.sanitizers) > 0,
		cores:       triageShare * float64(len(c.fuzzers)),
		listed:      map[string]bool{},
	}
	return err
}

// fuzz runs the daemon and the fuzzers until fuzzing ends, the time is up, or a fuzzer cannot start.
func (c *campaign) fuzz(ctx, fuzzing context.Context, environ []string) error {
	daemon := c.Daemon
	daemon.Output = resolve(c.Output)
	keeper, err := sidecar.Keep(ctx, daemon, c.console.say)
	if err != nil {
		return err
	}
	for n := range c.fuzzers {
		c.supervisors = append(c.supervisors, &supervisor{
			plan: c.plan, number: n, console: c.console, environ: slices.Concat(environ, []string{keeper.Setting()}),
		})
	}
	c.announce()

	fuzzing, stop := context.WithCancel(fuzzing)
	defer stop()
	if c.Time > 0 {
		defer time.AfterFunc(c.Time, stop).Stop()
	}
	w := &watcher{campaign: c, socket: keeper.Socket(), notices: keeper.Notices(), began: time.Now()}
	fuzzers, fuzzing := errgroup.WithContext(fuzzing) // which also ends when all the fuzzers have
	for _, s := range c.supervisors {
		fuzzers.Go(func() error { return s.run(fuzzing) })
	}
	var helpers sync.WaitGroup
	helpers.Go(func() { w.watch(fuzzing) })
	helpers.Go(func() {
		if err := c.hunt.keepUp(ctx, fuzzing); err != nil && ctx.Err() == nil {
			c.console.say(fmt.Sprint("warning: fuzzing goes on, but bugs are not counted until its end: ", err))
		}
	})
	err = fuzzers.Wait()
	elapsed := time.Since(w.began)
	helpers.Wait()
	c.console.show()

	summary := keeper.Close(ctx, w.attached...)
	if err == nil || slices.ContainsFunc(c.supervisors, func(s *supervisor) bool { return s.restarts.Load() > 0 }) {
		c.fuzzed = elapsed
		c.summarize(summary)
	}
	return err
}

func (c *campaign) announce() {
	verb := "starting"
	if c.resumes(&c.fuzzers[0]) {
		verb = "resuming"
	}
	until := "until Ctrl-C"
	if c.Time > 0 {
		until = fmt.Sprint("for ", c.Time)
	}
	c.console.say(fmt.Sprintf("%s %s of %s in %s, %s", verb, english.Plural(len(c.fuzzers), "fuzzer", ""), c.engine, c.Output, until))
}
