package fuzzer

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/fuzzer/internal/coverage"
	"github.com/dsssched/dsssched/shmproto/trace"
)

// timeouts holds the distinct inputs that have passed the timeout. That is tuned for speed, so a busy
// machine passes it too, and so may a crash while a sanitizer writes its report.
type timeouts struct {
	waiting   []timedOut
	nextRetry time.Duration
}

type timedOut struct {
	input []byte
	from  origin
}

const (
	mostTimeouts = 64
	// retryPause keeps the confirming of hangs, at a second each, to a twentieth of the time.
	retryPause = 19
)

// findings is the crashes, or the hangs, that have been saved.
type findings struct {
	distinct
	kind     afl.Kind
	saved    int
	recalled int // of those, by earlier runs
}

// distinct tells runs that have failed in a new way from the rest.
type distinct struct {
	traces coverage.Findings
	sites  map[uint32]bool // see forkserver.Result.Site
}

// add records a run, and reports whether its trace or its site is new.
func (d *distinct) add(t dss.Trace, site uint32) bool {
	if d.sites == nil {
		d.sites = map[uint32]bool{0: true}
	}
	isNewSite := !d.sites[site]
	d.sites[site] = true
	return d.traces.Add(t) || isNewSite
}

// steadyTrace returns the last run's trace without its unreliable edges.
func (f *fuzzer) steadyTrace() dss.Trace {
	f.trace = trace.Take(f.trace, f.target.Map())
	return f.coverage.Steady(f.trace)
}

// keepCrashOrHang saves the run that has just ended, if it is a distinct crash or hang.
func (f *fuzzer) keepCrashOrHang(input []byte, from origin, result forkserver.Result) error {
	if result.Outcome != forkserver.TimedOut {
		return f.keepCrash(input, from, result)
	}
	// One for which there is no room stays distinct, for when it happens again.
	if f.ignoreTimeouts || len(f.timeouts.waiting) == mostTimeouts || !f.hangs.add(f.steadyTrace(), result.Site) {
		return nil
	}
	if f.timeout >= f.hangTimeout {
		return f.saveHang(input, from)
	}
	f.timeouts.waiting = append(f.timeouts.waiting, timedOut{bytes.Clone(input), from})
	return f.retryTimeouts()
}

// retryTimeouts gives the inputs that wait the limit of a hang, as far as there is time for that.
func (f *fuzzer) retryTimeouts() error {
	for t := &f.timeouts; len(t.waiting) > 0 && f.elapsed() >= t.nextRetry; {
		next := t.waiting[0]
		t.waiting = slices.Delete(t.waiting, 0, 1)
		result, err := f.execute(next.input, f.hangTimeout)
		if err != nil {
			return err
		}
		if result.Outcome != forkserver.Crashed && f.RandomSeed == nil {
			t.nextRetry = f.elapsed() + retryPause*result.Time
		}
		if result.Outcome == forkserver.TimedOut {
			err = f.saveHang(next.input, next.from)
		} else {
			err = f.keepCrash(next.input, next.from, result)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *fuzzer) saveHang(input []byte, from origin) error {
	f.history.LastHang = time.Now().Unix()
	return f.save(&f.hangs, f.describe(from), input)
}

func (f *fuzzer) keepCrash(input []byte, from origin, result forkserver.Result) error {
	if result.Outcome != forkserver.Crashed || !f.crashes.add(f.steadyTrace(), result.Site) {
		return nil
	}
	f.history.LastCrash = time.Now().Unix()
	details := fmt.Sprintf("sig:%02d,%s", int(result.Signal), f.describe(from))
	if err := f.save(&f.crashes, details, input); err != nil || !f.StopAtCrash {
		return err
	}
	return errFinished
}

func (f *fuzzer) save(into *findings, details string, input []byte) error {
	file, err := f.dir.Add(into.kind, details, input)
	if err != nil {
		return err
	}
	into.saved++
	if into.saved == 1 {
		f.notice("saved the first of the %s: %s", into.kind, f.dir.Path(string(into.kind), file.Name))
	}
	return nil
}

// recall runs an earlier run's findings, so that their like is not saved again.
func (f *fuzzer) recall(into *findings) error {
	files, err := f.dir.List(into.kind)
	if err != nil {
		return err
	}
	into.saved = len(files)
	into.recalled = len(files)
	for _, file := range files {
		input, err := afl.ReadInput(f.dir.Path(string(into.kind), file.Name), forkserver.MaxInput)
		if err != nil {
			continue // at worst a duplicate is saved
		}
		result, err := f.execute(input, f.timeout)
		if err != nil {
			return err
		}
		if result.Outcome != forkserver.Finished {
			into.add(f.steadyTrace(), result.Site)
		}
	}
	return nil
}
