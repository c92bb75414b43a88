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

// Conditions say how a run differs from one by hand. The zero value is a fresh process.
type Conditions struct {
	// Fuzzer asks for a fuzzer's fork server and environment. The other fields imply it.
	Fuzzer bool `json:"fuzzer,omitempty"`
	// AddressSpace is the fuzzer's -m, in bytes.
	AddressSpace int64 `json:"address_space,omitempty"`
	// Earlier holds inputs to run first, in the same process if the harness is persistent.
	Earlier [][]byte `json:"earlier_inputs,omitempty"`
}

// IsZero reports whether the run is one that a user would make by hand.
func (c Conditions) IsZero() bool { return !c.Fuzzer && c.AddressSpace == 0 && len(c.Earlier) == 0 }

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
// a second follows that is not, and so can be searched for leaks.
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
		return b.lookBehind(ctx, first, result)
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
	return r.Crash != nil && r.Crash.Sanitizer == crash.UndefinedSanitizer && r.Crash.Signal == 0 &&
		b.sanitizers.IsOn("halt_on_error", true)
}

// lookBehind adds the bugs that a run shows if it goes on after undefined behaviour. That may be
// known, and lie on the way of every input.
func (b *Build) lookBehind(ctx context.Context, j job, halted Result) (Result, error) {
	j.goOn, j.locateHang = true, false
	whole, err := b.runJob(ctx, j)
	// One that has filled the memory cannot be told apart from its cause.
	halted.Others = slices.DeleteFunc(whole.Crashes(), func(c *crash.Crash) bool {
		return !c.Kind.IsQuick() || halted.Crash.Explains(c)
	})
	return halted, err
}

// goesOnAfter reports whether the user has the program survive such a report, so that it may also leak.
func (b *Build) goesOnAfter(r Result) bool {
	return !r.TimedOut && r.Crash.Signal == 0 && r.Crash.Sanitizer != "" && !b.sanitizers.IsOn("halt_on_error", true)
}

// runJob runs a job, and runs it again if that is the way to a stack.
func (b *Build) runJob(ctx context.Context, job job) (Result, error) {
	watchedThrows, watchedLoader := b.rethrows.Load(), b.unloads.Load()
	ended, err := b.execute(ctx, job)
	if err != nil {
		return Result{}, err
	}
	result, lacks, err := b.resultOf(ended, job)
	again := job
	switch {
	case errors.Is(err, errNoLeakCheck) && !job.leaks: // a script has turned it on, and the process was traced
		return Result{Time: ended.time, Unread: !ended.read}, nil
	case errors.Is(err, errNoLeakCheck):
		b.leaksFailed.Store(true)
		b.note("LeakSanitizer does not work here, probably because ptrace is forbidden; " +
			"allow ptrace, or set ASAN_OPTIONS=detect_leaks=0 to do without a search for leaks")
		return Result{Time: ended.time, Unread: !ended.read}, nil
	case err != nil:
		return result, err
	case lacks.throw && !watchedThrows && !job.leaks && !b.untraceable.Load():
		b.rethrows.Store(true)
	case len(lacks.blocks) > 0 && job.blocks == nil && !job.leaks && !b.untraceable.Load():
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
		result.Unread = true // the driver calls no harness for the one, and cuts the other short
	case ended.inputSize == 0: // a program need not read a file to see that it is empty
		result.Unread = !ended.read && result.Status != 0
	default:
		result.Unread = !ended.read
	}
	return result, lacks, b.checkStart(ended)
}
