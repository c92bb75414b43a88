// Package target runs one input on one build of a target, as a user would by hand, and
// returns the crash with its stack. The build need not be instrumented.
package target

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dsssched/dsssched/clients/binary"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/clients/target/stack"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

// Settings describes how a build is run. Only Command is required.
type Settings struct {
	Command      []string // with "@@" for the input file, or else the input is on standard input
	MemoryLimit  int64    // resident bytes at which a run is ended; 0 for no limit
	Env          []string // settings to add to this process's environment
	AddressSpace int64    // of a Server's runs, in bytes: AFL's -m
	InputFile    string   // where a Server writes each input: AFL's -f
	Note         func(string)
}

// A Build runs inputs. Its methods may be called concurrently, except for Close.
type Build struct {
	Settings
	Program     binary.Program
	target      *forkserver.Target
	prefix      string // of the path of each run's folder
	symbolizer  *stack.Symbolizer
	unwinder    *unwinder
	servers     servers
	sharesInput bool // the harness uses __AFL_FUZZ_TESTCASE_BUF

	checksUndefined func() bool // reads all of the program's code, once

	panics      sync.Map    // a panic's stack.Frame in the source, to the frames of its backtrace
	untraceable atomic.Bool // the system does not allow ptrace
	leaksOff    atomic.Bool // LeakSanitizer cannot work here
}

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
	// HangIsBug makes a run that times out a crash of the kind Hang, with a stack.
	HangIsBug  bool
	Conditions Conditions
}

// A Result is what an input did.
type Result struct {
	Crash    *crash.Crash   // nil if there was none; its frames are the user's own
	Others   []*crash.Crash // further leaks, and reports after which the program went on
	TimedOut bool
	Time     time.Duration

	// Of a run that finished:
	Status    int
	LastWords string // the last line on standard error
	Unread    bool   // the input was on standard input, and the target never read it
}

// Open inspects a build. The caller must Close it.
func Open(options Settings) (*Build, error) {
	target, err := forkserver.Inspect(forkserver.Options{Command: options.Command, Env: options.Env}, sanitizerDefaults...)
	if err != nil {
		return nil, err
	}
	if options.Note == nil {
		options.Note = func(string) {}
	}
	program, err := binary.Inspect(target.Path)
	if err != nil {
		return nil, err
	}
	b := &Build{Settings: options, Program: program, target: target, symbolizer: stack.NewSymbolizer(options.Note), unwinder: newUnwinder()}
	b.prefix, err = filepath.Abs(filepath.Join(target.TempDir, "dsssched-replay-"+rand.Text()[:8]+"-")) // the target may change its directory
	if err != nil {
		return nil, err
	}
	b.sharesInput = target.Instrumented && !target.Driver && stack.NamesSymbol(target.Path, "__afl_fuzz_alt")
	b.checksUndefined = sync.OnceValue(b.hasUndefinedChecks)
	b.noteOverrides()
	if target.LibFuzzer {
		b.Note(fmt.Sprintf("%s is a libFuzzer binary, which can replay inputs but gives no coverage; "+
			"to fuzz it, or to see the nearest inputs, build the harness with `afl-clang-fast -fsanitize=fuzzer`", b.Name()))
	}
	forbidCoreDumps()
	return b, nil
}

// Name is the program's name, safe to print.
func (b *Build) Name() string { return safetext.Terminal(b.Command[0]) }

// Instrumented reports whether the build can give traces.
func (b *Build) Instrumented() bool { return b.target.Instrumented && !b.target.LibFuzzer }

// Sanitized reports whether the build has a sanitizer's runtime.
func (b *Build) Sanitized() bool { return b.target.Sanitized || b.Program.Traps }

// Close ends every process that the build has started.
func (b *Build) Close() {
	b.servers.close()
	b.symbolizer.Close()
	killStrays(b.prefix)
}

// Run runs an input in a fresh process. It returns an error only if the build cannot run at all.
func (b *Build) Run(ctx context.Context, input Input, limits Limits) (Result, error) {
	// LeakSanitizer does not work in a traced process, and a sanitizer prints stacks anyway.
	plain := !b.target.Sanitized && !b.target.Script
	job := job{Input: input, Limits: limits, traced: plain}
	ended, err := b.execute(ctx, job)
	if err != nil {
		return Result{}, err
	}
	c := b.crashOf(ended)
	if c == nil {
		return b.withoutCrash(ctx, job, ended)
	}
	if err := b.completeStack(ctx, c, job, ended); err != nil {
		return Result{}, err
	}
	return Result{Crash: c, Time: ended.time}, nil
}

func (b *Build) withoutCrash(ctx context.Context, job job, ended *ending) (Result, error) {
	err := b.checkStart(ended)
	if errors.Is(err, errNoLeakCheck) && !job.SkipLeaks {
		b.leaksOff.Store(true)
		b.Note("LeakSanitizer does not work here, probably because ptrace is forbidden, so leaks are not looked for")
		job.SkipLeaks = true
		return b.Run(ctx, job.Input, job.Limits)
	}
	if err != nil || ended.timedOut {
		return Result{TimedOut: ended.timedOut, Time: ended.time}, err
	}
	return Result{Time: ended.time, Status: ended.status.ExitStatus(), LastWords: lastLine(ended.stderr), Unread: ended.unread}, nil
}

// completeStack gives a crash the user's frames, by a second run if the first has not shown them.
func (b *Build) completeStack(ctx context.Context, c *crash.Crash, job job, ended *ending) (err error) {
	c.Frames = b.symbolizer.UserFrames(c.Frames)
	for i := range c.Related {
		c.Related[i].Frames = b.symbolizer.UserFrames(c.Related[i].Frames)
	}
	switch {
	case len(c.Frames) > 0:
	case c.Kind == crash.Panic:
		c.Frames, err = b.panicFrames(ctx, c, job)
	case c.Kind == crash.Leak:
		c.Frames, err = b.leakFrames(ctx, job)
	case ended.stop != nil:
		c.Frames, err = b.unwind(ctx, job, ended.stop)
	case !job.traced && isFatal(b.signalOf(ended)):
		err = b.traceAgain(ctx, c, job)
	}
	return err
}

// panicFrames asks for a backtrace, for which Rust loads all debug information. A panic
// that names a line of the user's code needs that only once.
func (b *Build) panicFrames(ctx context.Context, c *crash.Crash, job job) ([]stack.Frame, error) {
	if frames, known := b.panics.Load(c.Source); known {
		return frames.([]stack.Frame), nil
	}
	job.Timeout += symbolizingTime
	job.backtrace = true
	ended, err := b.execute(ctx, job)
	if err != nil {
		return nil, err
	}
	again := crash.ParsePanic(ended.stderr)
	if again == nil || again.Source != c.Source {
		return nil, nil
	}
	frames := b.symbolizer.UserFrames(again.Frames)
	if !stack.IsRuntimeFile(c.Source.File) {
		b.panics.Store(c.Source, frames)
	}
	return frames, nil
}

// leakFrames serves a block that libc allocated, as fopen does. The quick unwinder stops there.
func (b *Build) leakFrames(ctx context.Context, job job) ([]stack.Frame, error) {
	job.Timeout += symbolizingTime
	job.backtrace = true
	ended, err := b.execute(ctx, job)
	if err != nil {
		return nil, err
	}
	again := b.crashOf(ended)
	if again == nil || again.Kind != crash.Leak {
		return nil, nil
	}
	return b.symbolizer.UserFrames(again.Frames), nil
}

// traceAgain serves a build that was expected to print a stack and has not.
func (b *Build) traceAgain(ctx context.Context, c *crash.Crash, job job) error {
	job.traced = true
	job.SkipLeaks = true
	ended, err := b.execute(ctx, job)
	if err != nil || ended.stop == nil {
		return err
	}
	if again := b.crashOf(ended); again != nil {
		c.Kind = again.Kind
		c.Message = again.Message
	}
	c.Frames, err = b.unwind(ctx, job, ended.stop)
	return err
}
