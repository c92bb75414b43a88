package fuzzer

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/fuzzer/internal/coverage"
	"github.com/dsssched/dsssched/shmproto/trace"
)

const (
	// defaultLimit is the timeout for seeds, and the time that makes a hang.
	defaultLimit = time.Second
	timeoutStep  = 20 * time.Millisecond
)

// A dryRun is what running the seeds has shown.
type dryRun struct {
	usable   []*entry
	crashing []seed
	failures map[forkserver.Outcome]int
}

// takeSeeds calibrates the seeds, queues those that run, and sets the timeout. It
// returns those that crash.
func (f *fuzzer) takeSeeds(seeds []seed) (crashing []seed, err error) {
	f.timeout = cmp.Or(f.Timeout, max(defaultLimit, f.earlier.Timeout))
	run := dryRun{failures: map[forkserver.Outcome]int{}}
	for _, s := range seeds {
		if err := f.runSeed(s, &run); err != nil {
			return nil, err
		}
	}
	if f.skipped > maxSkipNotices {
		f.notice("skipped %d seeds in all", f.skipped)
	}
	if err := f.checkDryRun(run, len(seeds)); err != nil {
		return nil, err
	}
	if f.Timeout == 0 {
		f.timeout = automaticTimeout(run.usable, f.earlier.Timeout)
	}
	added := 0
	for _, e := range run.usable {
		if !e.resumed {
			added++
			if e.file, err = f.dir.Add(afl.Queue, seedDetails(e.file.Name), e.input); err != nil {
				return nil, err
			}
		}
		e.cmpLog.skip = f.cmpLogOnlyNew
		f.enqueue(e)
	}
	if f.Resume && len(f.seedFolders()) > 0 {
		f.notice("new seeds taken in from %s: %d", strings.Join(f.seedFolders(), ", "), added)
	}
	return run.crashing, nil
}

func seedDetails(name string) string { return "time:0,execs:0,orig:" + originalName(name) }

func (f *fuzzer) runSeed(s seed, run *dryRun) error {
	c, err := f.calibrate(s.input, nil, f.timeout)
	if err == nil && c.Outcome == forkserver.TimedOut { // a busy machine must not cost a seed
		c, err = f.calibrate(s.input, nil, f.timeout)
	}
	if err != nil {
		return err
	}
	if c.Outcome == f.usual() {
		if !s.namesake || c.novelty != coverage.Nothing {
			e := c.entry(s.input)
			e.file = s.file
			e.resumed = s.resumed
			run.usable = append(run.usable, e)
		}
		return nil
	}
	problem := "it " + c.Outcome.String()
	if c.Outcome == forkserver.Finished {
		problem = "it does not crash, and -C explores crashes"
	}
	if f.exitOnSeedIssues && !f.ignoreSeedProblems {
		return fmt.Errorf("seed %q is unusable: %s; remove it, or unset AFL_EXIT_ON_SEED_ISSUES", s.file.Name, problem)
	}
	f.skip(s.file.Name, problem)
	run.failures[c.Outcome]++
	if c.Outcome == forkserver.Crashed {
		run.crashing = append(run.crashing, s)
	}
	return nil
}

func (f *fuzzer) checkDryRun(run dryRun, seeds int) error {
	path := f.target.Path()
	switch {
	case len(run.usable) == 0 && f.ExploreCrashes:
		return fmt.Errorf("target %s crashes on no seed; with -C the seeds must be crashes", path)
	case run.failures[forkserver.Crashed] == seeds:
		return fmt.Errorf("target %s crashes on every seed; "+
			"run it on one by hand to find the cause, or add a seed that it survives", path)
	case len(run.usable) == 0:
		return fmt.Errorf("target %s times out (after %v) or crashes on every seed; "+
			"raise the timeout with -t, or add a quicker seed", path, f.timeout)
	case f.isLibFuzzer: // whose harness may reject every seed
	case !slices.ContainsFunc(run.usable, func(e *entry) bool { return len(e.trace) > 0 }):
		return fmt.Errorf("target %s reports no coverage on any seed; the code that it runs is not instrumented", path)
	}
	return nil
}

// saveCrashingSeeds runs them again, now that the earlier crashes are known.
func (f *fuzzer) saveCrashingSeeds(seeds []seed) error {
	for _, s := range seeds {
		result, err := f.execute(s.input, f.patientTimeout())
		if err == nil {
			err = f.keepCrashOrHang(s.input, origin{stage: seedDetails(s.file.Name)}, result)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// automaticTimeout is a few times the seeds' mean time. A slower input costs more
// than it is likely to find. An earlier run's timeout stands unless the target has
// become slower: its queue has entries close to that limit, so allowing for the
// slowest would raise it at every resumption.
func automaticTimeout(seeds []*entry, earlier time.Duration) time.Duration {
	var total, slowest time.Duration
	for _, e := range seeds {
		total += e.time
		slowest = max(slowest, e.time)
	}
	timeout := 5 * total / time.Duration(len(seeds))
	if timeout < earlier {
		return earlier
	}
	timeout = max(timeout, slowest*3/2)
	return min(timeout.Truncate(timeoutStep)+timeoutStep, max(defaultLimit, earlier))
}

// checkInputMatters warns of a target that runs the same way on everything. That
// is not an error, since one that first checks a magic number looks the same.
func (f *fuzzer) checkInputMatters() error {
	if f.isLibFuzzer { // whose harness cannot miss its input
		return nil
	}
	first := f.queue.entries[0]
	if slices.ContainsFunc(f.queue.entries, func(e *entry) bool { return !slices.Equal(e.trace, first.trace) }) {
		return nil
	}
	const mutants = 64
	usual := slices.Clone(first.trace)
	probes := [][]byte{{}, {0}, bytes.Repeat([]byte("A\n"), 1024)}
	fixed := len(probes)
	f.aim(first)
	for range mutants {
		probes = append(probes, bytes.Clone(f.mutator.Mutate(first.input)))
	}
	started := f.busy
	for i, probe := range probes {
		if i > fixed && f.RandomSeed == nil && f.busy-started > defaultLimit { // the first round is waiting
			probes = probes[:i]
			break
		}
		result, err := f.execute(probe, f.patientTimeout())
		if err != nil {
			return err
		}
		f.trace = trace.Take(f.trace, f.target.Map())
		if result.Outcome != forkserver.Finished || !slices.Equal(f.trace, usual) {
			return nil
		}
	}
	remedy := "if it reads a file, put @@ where the file's name goes"
	if f.target.takesFile {
		remedy = "if it reads standard input, leave out @@"
	}
	f.notice("warning: the target seems to ignore its input: %d different inputs gave the same coverage; "+
		"%s, and check that the seeds are valid",
		len(probes), remedy)
	return nil
}
