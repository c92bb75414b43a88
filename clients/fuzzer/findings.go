package fuzzer

import (
	"fmt"
	"time"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/fuzzer/internal/coverage"
	"github.com/dsssched/dsssched/shmproto/trace"
)

// hangCheckPause keeps the confirming of hangs, at a second each, to a twentieth
// of the time.
const hangCheckPause = 19

// findings is the crashes, or the hangs, that have been saved.
type findings struct {
	coverage.Findings
	kind     afl.Kind
	saved    int
	recalled int // of those, by earlier runs
}

// steadyTrace returns the last run's trace without its unreliable edges.
func (f *fuzzer) steadyTrace() dss.Trace {
	f.trace = trace.Take(f.trace, f.target.Map())
	return f.coverage.Steady(f.trace)
}

// keepCrashOrHang saves the run that has just ended, if it is a distinct crash or hang.
func (f *fuzzer) keepCrashOrHang(input []byte, from origin, result forkserver.Result) (err error) {
	if result.Outcome == forkserver.TimedOut {
		// A hang that is passed over stays distinct, for when it happens again.
		if f.ignoreTimeouts || f.elapsed() < f.nextHangCheck || !f.hangs.Add(f.steadyTrace()) {
			return nil
		}
		// The timeout is tuned for speed, and a busy machine exceeds it too.
		if f.timeout < f.hangTimeout {
			if result, err = f.execute(input, f.hangTimeout); err != nil {
				return err
			}
			if f.RandomSeed == nil {
				f.nextHangCheck = f.elapsed() + hangCheckPause*result.Time
			}
		}
		if result.Outcome == forkserver.TimedOut {
			f.history.LastHang = time.Now().Unix()
			return f.save(&f.hangs, f.describe(from), input)
		}
	}
	if result.Outcome != forkserver.Crashed || !f.crashes.Add(f.steadyTrace()) {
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
			into.Add(f.steadyTrace())
		}
	}
	return nil
}
