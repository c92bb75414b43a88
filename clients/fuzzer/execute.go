package fuzzer

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/fuzzer/internal/coverage"
	"github.com/dsssched/dsssched/clients/fuzzer/internal/mutate"
	"github.com/dsssched/dsssched/clients/fuzzer/internal/outdir"
)

const (
	steadyRuns        = 3 // of an input whose runs agree
	unsteadyRuns      = 8
	maxServerFailures = 10
)

// execute runs the target once. Every execution passes through here, so this is
// where a run ends and reports.
func (f *fuzzer) execute(input []byte, timeout time.Duration) (forkserver.Result, error) {
	if f.ctx.Err() != nil || f.MaxExecs > 0 && f.execs >= f.MaxExecs {
		return forkserver.Result{}, errFinished
	}
	if err := f.tick(); err != nil {
		return forkserver.Result{}, err
	}
	f.execs++
	result, err := f.server.Run(input, timeout)
	if err != nil {
		return forkserver.Result{Outcome: forkserver.Crashed}, f.restartServer(err)
	}
	f.serverFailures, f.busy = 0, f.busy+result.Time
	return result, nil
}

// restartServer keeps a campaign alive when an input, or the kernel in need of
// memory, has killed the fork server.
func (f *fuzzer) restartServer(cause error) error {
	if f.serverFailures++; f.serverFailures == maxServerFailures {
		return cause
	}
	f.notice("warning: %v; starting it again", cause)
	f.server.Close()
	if err := f.startServer(); err != nil {
		return err
	}
	if len(f.server.Map()) != f.mapSize {
		return fmt.Errorf("target %s was rebuilt during the run; resume with -i - to fuzz the new build", f.server.Path())
	}
	return nil
}

// patientTimeout is for an input that has finished once, here or elsewhere.
func (f *fuzzer) patientTimeout() time.Duration { return 2*f.timeout + 50*time.Millisecond }

// An origin says where an input came from, for its file name.
type origin struct {
	parent *entry
	stage  string // "havoc" and so on; or, without a parent, "sync:peer,src:N"
}

func (f *fuzzer) describe(from origin) string {
	if from.parent == nil {
		return from.stage
	}
	return fmt.Sprintf("src:%06d,time:%d,execs:%d,op:%s",
		max(from.parent.file.ID, 0), f.elapsed().Milliseconds(), f.earlier.Execs+f.execs, from.stage)
}

// try runs an input and keeps it if it is of interest.
func (f *fuzzer) try(input []byte, from origin, timeout time.Duration) (coverage.Novelty, error) {
	result, err := f.execute(input, timeout)
	if err != nil {
		return coverage.Nothing, err
	}
	return f.judge(input, from, result)
}

// judge looks at the run that has just ended.
func (f *fuzzer) judge(input []byte, from origin, result forkserver.Result) (coverage.Novelty, error) {
	if result.Outcome != forkserver.Finished {
		return coverage.Nothing, f.keepFault(input, from, result)
	}
	if !f.coverage.Promising(f.server.Map()) {
		return coverage.Nothing, nil
	}
	c, err := f.calibrate(input, &result, f.patientTimeout())
	if err == nil && c.Outcome != forkserver.Finished {
		err = f.keepFault(input, from, c.Result)
	}
	if err != nil || c.novelty == coverage.Nothing {
		return coverage.Nothing, err
	}

	details := f.describe(from)
	if c.novelty == coverage.NewEdge {
		details += ",+cov"
	}
	e := &entry{input: bytes.Clone(input), trace: c.trace, time: c.Time}
	if e.file, err = f.dir.Add(outdir.Queue, details, input); err != nil {
		return coverage.Nothing, err
	}
	if from.parent != nil {
		e.depth = from.parent.depth + 1
		f.history.Found++
	} else {
		f.history.Imported++
	}
	f.history.LastFind = time.Now().Unix()
	f.enqueue(e, false)
	return c.novelty, nil
}

// A calibration is the verdict of several runs of one input. Its Result has the
// first outcome that is not Finished, or else the least time.
type calibration struct {
	forkserver.Result
	trace   dss.Trace
	novelty coverage.Novelty
}

// calibrate runs an input until it is clear which edges it reaches reliably, and
// adds those to the coverage. If first is not nil, that run has just ended.
func (f *fuzzer) calibrate(input []byte, first *forkserver.Result, timeout time.Duration) (calibration, error) {
	c := calibration{Result: forkserver.Result{Time: timeout}}
	var runs []dss.Trace
	record := func(result forkserver.Result) {
		f.trace = coverage.Take(f.trace, f.server.Map())
		runs, c.Time = append(runs, slices.Clone(f.trace)), min(c.Time, result.Time)
	}
	if first != nil {
		record(*first)
	}
	for len(runs) < steadyRuns || len(runs) < unsteadyRuns && !coverage.Agree(runs) {
		result, err := f.execute(input, timeout)
		if err != nil || result.Outcome != forkserver.Finished {
			return calibration{Result: result}, err
		}
		record(result)
	}
	c.trace, c.novelty = runs[len(runs)-1], f.coverage.Add(runs)
	return c, nil
}

// enqueue makes a stored input available to both schedulers.
func (f *fuzzer) enqueue(e *entry, resumed bool) {
	e.text = mutate.IsText(e.input)
	e.cost = e.time
	if f.RandomSeed != nil {
		e.cost = time.Millisecond
	}
	f.queue.add(e)
	f.publish(e, resumed)
}
