package fuzzer

import (
	"bytes"
	"slices"
	"time"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/fuzzer/internal/coverage"
	"github.com/dsssched/dsssched/shmproto/trace"
)

const (
	steadyRuns   = 3 // of an input whose runs agree
	unsteadyRuns = 8
)

// execute runs the target once.
func (f *fuzzer) execute(input []byte, timeout time.Duration) (forkserver.Result, error) {
	result, err := f.runOn(f.target, input, timeout)
	f.crashed = f.crashed || err == nil && result.Outcome == forkserver.Crashed
	return result, err
}

// runOn runs either build.
func (f *fuzzer) runOn(p *program, input []byte, timeout time.Duration) (forkserver.Result, error) {
	if err := f.admitRun(); err != nil {
		return forkserver.Result{}, err
	}
	result, err := p.Run(input, timeout)
	return f.settleRun(p, result, err)
}

// admitRun comes before every execution, so this is where a run ends and reports.
func (f *fuzzer) admitRun() error {
	if f.ctx.Err() != nil || f.MaxExecs > 0 && f.execs >= f.MaxExecs {
		return errFinished
	}
	if err := f.tick(); err != nil {
		return err
	}
	f.execs++
	return nil
}

// settleRun takes the loss of a fork server for a crash.
func (f *fuzzer) settleRun(p *program, result forkserver.Result, err error) (forkserver.Result, error) {
	if err != nil {
		return forkserver.Result{Outcome: forkserver.Crashed}, f.restart(p, err)
	}
	p.failures = 0
	f.busy += result.Time
	return result, nil
}

// usual is the outcome of the inputs that belong in the queue.
func (f *fuzzer) usual() forkserver.Outcome {
	if f.ExploreCrashes {
		return forkserver.Crashed
	}
	return forkserver.Finished
}

// patientTimeout is for an input that has finished once, here or elsewhere.
func (f *fuzzer) patientTimeout() time.Duration { return 2*f.timeout + 50*time.Millisecond }

// try runs an input and keeps it if it is of interest.
func (f *fuzzer) try(input []byte, from origin, timeout time.Duration) error {
	result, err := f.execute(input, timeout)
	if err == nil {
		_, err = f.judge(input, from, result)
	}
	return err
}

// tryPath is try for a variant of an entry. It reports whether the variant took the
// entry's path, which is a steady trace.
func (f *fuzzer) tryPath(input []byte, from origin, path dss.Trace) (same bool, err error) {
	result, err := f.executeVariant(from.parent, input)
	if err != nil {
		return false, err
	}
	if result.Outcome != f.usual() || f.coverage.Promising(f.target.Map()) {
		_, err = f.judge(input, from, result)
		return false, err
	}
	return slices.Equal(f.steadyTrace(), path), nil
}

// judge looks at the run that has just ended.
func (f *fuzzer) judge(input []byte, from origin, result forkserver.Result) (coverage.Novelty, error) {
	if result.Outcome != f.usual() || !f.coverage.Promising(f.target.Map()) {
		return coverage.Nothing, f.keepCrashOrHang(input, from, result)
	}
	c, err := f.calibrate(input, &result, f.patientTimeout())
	if err == nil {
		err = f.keepCrashOrHang(input, from, c.Result)
	}
	if err != nil || c.novelty == coverage.Nothing {
		return coverage.Nothing, err
	}
	return c.novelty, f.keepFind(bytes.Clone(input), from, c)
}

// A calibration is the verdict of several runs of one input. Its Result has the
// first outcome that is not the usual one, or else the least time.
type calibration struct {
	forkserver.Result
	trace   dss.Trace
	novelty coverage.Novelty
	steady  bool // all runs had that trace
}

func (c calibration) entry(input []byte) *entry {
	return &entry{input: input, trace: c.trace, steady: c.steady, time: c.Time}
}

// calibrate runs an input until it is clear which edges it reaches reliably, and
// adds those to the coverage. If first is not nil, that run has just ended.
func (f *fuzzer) calibrate(input []byte, first *forkserver.Result, timeout time.Duration) (calibration, error) {
	c := calibration{Result: forkserver.Result{Time: timeout}}
	var runs []dss.Trace
	record := func(result forkserver.Result) {
		f.trace = trace.Take(f.trace, f.target.Map())
		runs = append(runs, slices.Clone(f.trace))
		result.Time = min(c.Time, result.Time)
		c.Result = result
	}
	if first != nil {
		record(*first)
	}
	for len(runs) < steadyRuns || len(runs) < unsteadyRuns && !coverage.Agree(runs) {
		result, err := f.execute(input, timeout)
		if err != nil || result.Outcome != f.usual() {
			return calibration{Result: result}, err
		}
		record(result)
	}
	c.trace = runs[len(runs)-1]
	c.steady = coverage.Agree(runs)
	c.novelty = f.coverage.Add(runs)
	return c, nil
}

// costOf is what choices go by in the place of a measured time, on which a repeatable run must not depend.
func (f *fuzzer) costOf(measured time.Duration) time.Duration {
	if f.RandomSeed != nil {
		return time.Millisecond
	}
	return measured
}
