package target

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dsssched/dsssched/clients/binary"
	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/clients/target/stack"
)

// MaxInput is the length of the longest input that Run and Screen accept.
const MaxInput = 256 << 20

// An Input is the bytes to run and the end of their file's name, which some targets go by.
type Input struct {
	Data      []byte
	Extension string // with its dot, or ""
}

// Limits bounds one run.
type Limits struct {
	Timeout time.Duration
	// SkipLeaks saves the search for leaks, which takes longer than most runs.
	SkipLeaks bool
	// HangIsBug makes a run that times out a crash of the kind Hang. Finding its stack takes some
	// tenths of a second.
	HangIsBug bool
	// FullStacks finds all callers of an allocation, also through code without frame pointers. It
	// slows a program that allocates much, so it is for a bug's last run. Leaks always have them.
	FullStacks bool
	Conditions Conditions
}

// A Result is what an input did. The frames of its crashes are the user's own.
type Result struct {
	Crash    *crash.Crash   // nil if there was none
	Others   []*crash.Crash // further leaks, and reports after which the program went on
	TimedOut bool
	Time     time.Duration

	// Of a run that finished:
	Status    int
	LastWords string // the last line on standard error
	// Unread is set if nothing shows that the harness got the input. Such a run proves nothing.
	Unread bool
}

// Crashes returns every bug that the run has shown.
func (r Result) Crashes() []*crash.Crash {
	if r.Crash == nil {
		return nil
	}
	return append([]*crash.Crash{r.Crash}, r.Others...)
}

func (r *Result) setCrashes(crashes []*crash.Crash) {
	r.Crash, r.Others = nil, nil
	if len(crashes) > 0 {
		r.Crash, r.Others = crashes[0], crashes[1:]
	}
}

func (r Result) passed() bool { return r.Crash == nil && !r.TimedOut }

// Run runs an input. It returns an error only if the build cannot run at all.
//
// The first process is traced. If that passes and the build has AddressSanitizer or LeakSanitizer,
// a second follows that is not, and so can be searched for leaks. The second also does without the
// search for uses after return, which can hide another crash.
func (b *Build) Run(ctx context.Context, input Input, limits Limits) (Result, error) {
	if len(input.Data) > MaxInput {
		return Result{}, fmt.Errorf("the input has %d bytes, and the limit is %d", len(input.Data), MaxInput)
	}
	b.notingOverrides.Do(b.noteOverrides)
	if !limits.Conditions.IsZero() {
		return b.runUnder(ctx, input, limits)
	}
	first := job{inputs: []Input{input}, timeout: limits.Timeout, locateHang: limits.HangIsBug}
	first.checks = checks{useAfterReturn: true, fullStacks: limits.FullStacks}
	result, err := b.runJob(ctx, first)
	if err == nil && b.hasHalted(result) {
		return b.runPastUndefined(ctx, first, result)
	}
	if err != nil || (!result.passed() && !b.goesOnAfter(result)) {
		return result, err
	}
	second := first
	second.useAfterReturn = false
	var again Result
	switch {
	case !limits.SkipLeaks && b.Detects(crash.LeakSanitizer):
		again, err = b.searchLeaks(ctx, second, result.Time)
	case b.Detects(crash.AddressSanitizer) && (!limits.SkipLeaks || b.optionsMatter.Load()):
		again, err = b.runJob(ctx, second)
	}
	if err != nil || again.Crash == nil {
		return result, err
	}
	if result.Crash == nil && again.Crash.Kind != crash.Leak {
		b.optionsMatter.Store(true)
	}
	return again, nil
}

// hasHalted reports whether a run has ended at undefined behaviour that it might survive.
func (b *Build) hasHalted(r Result) bool {
	return r.Crash != nil && isUndefinedReport(r.Crash) && b.sanitizers.IsOn("halt_on_error", true)
}

// isUndefinedReport reports whether one of UBSan's handlers has found a fault. A trap is no report.
func isUndefinedReport(c *crash.Crash) bool {
	return c.Sanitizer == crash.UndefinedSanitizer && c.Signal == 0
}

// runPastUndefined adds the bugs that a run shows if it goes on after undefined behaviour. That may be
// a known bug which every input passes, and must not hide the others.
func (b *Build) runPastUndefined(ctx context.Context, j job, halted Result) (Result, error) {
	j.goOn, j.locateHang = true, false
	whole, err := b.runJob(ctx, j)
	// A hang or a lack of memory may well follow from the undefined behaviour.
	halted.Others = slices.DeleteFunc(whole.Crashes(), func(c *crash.Crash) bool {
		return !c.Kind.IsQuick() || halted.Crash.Explains(c)
	})
	return halted, err
}

// goesOnAfter reports whether the user has the program survive such a report, so that it may also leak.
func (b *Build) goesOnAfter(r Result) bool {
	return !r.TimedOut && r.Crash.Signal == 0 && r.Crash.Sanitizer != "" && !b.sanitizers.IsOn("halt_on_error", true)
}

// runJob runs a job. If a crash's stack lacks something that another run can give, it runs the job again.
func (b *Build) runJob(ctx context.Context, job job) (Result, error) {
	watchedThrows, watchedLoader := b.rethrows.Load(), b.unloads.Load()
	ended, err := b.execute(ctx, job)
	if err != nil {
		return Result{}, err
	}
	result, lacks, err := b.resultOf(ended, job)
	if errors.Is(err, errNoLeakCheck) {
		if job.leaks { // or else a script has turned the search on in a process that we traced
			b.leaksFailed.Store(true)
			b.note("LeakSanitizer does not work here, probably because ptrace is forbidden; " +
				"allow ptrace, or set ASAN_OPTIONS=detect_leaks=0 to do without a search for leaks")
		}
		return Result{Time: ended.time, Unread: !ended.read}, nil
	}
	// With no crash, what is lacking belongs to a leak of the runtime's own, which has been dropped.
	if err != nil || result.Crash == nil {
		return result, err
	}
	again := job
	isTraced := !job.leaks && !b.untraceable.Load()
	switch {
	case lacks.throw && isTraced && !watchedThrows:
		b.rethrows.Store(true)
	case len(lacks.blocks) > 0 && isTraced && job.blocks == nil:
		again.blocks = lacks.blocks
		again.timeout += symbolizingTime
	case lacks.library && !watchedLoader:
		b.unloads.Store(true)
	case lacks.callers && !job.fullStacks && job.byHand == nil:
		again.fullStacks = true
		again.timeout += symbolizingTime
	default:
		if lacks.library {
			b.note("some leaks lie in a library that was unloaded before the search for them, and have lost their " +
				"frames; leave out the dlclose to see them")
		}
		return result, nil
	}
	better, err := b.runJob(ctx, again)
	if err != nil || (better.Crash != nil && better.Crash.Kind == result.Crash.Kind) {
		better.Time = result.Time
		return better, err
	}
	return result, nil
}

// gaps says what a result's stacks lack, which another run could give.
type gaps struct {
	throw   bool            // the place of an exception or a panic, from which the stack has been unwound
	blocks  []stack.Address // which of these has led to a call that the optimiser has joined with others
	library bool            // the frames of a library that has been unloaded
	callers bool            // those of a leak's allocation, if some code has no frame pointers
}

func (b *Build) resultOf(ended *ending, job job) (result Result, lacks gaps, err error) {
	result = Result{Time: ended.time, TimedOut: ended.excess == overTime}
	result.setCrashes(b.crashesOf(ended, job, &lacks))
	if !result.passed() {
		return result, lacks, nil
	}
	result.Status = ended.status.ExitStatus()
	result.LastWords = b.lastLine(ended.stderr)
	switch {
	case b.Program.Harness == binary.Driver && (ended.inputSize == 0 || ended.inputSize > crash.DriverBuffer):
		result.Unread = true // the driver skips an empty input, and cuts a long one short
	case ended.inputSize == 0: // a program need not read a file to see that it is empty
		result.Unread = !ended.read && result.Status != 0
	default:
		result.Unread = !ended.read
	}
	return result, lacks, b.checkStart(ended)
}
