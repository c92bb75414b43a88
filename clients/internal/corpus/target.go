package corpus

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/shmproto"
)

// Wanted says which inputs become seeds, by what they do to the target.
type Wanted int

// The choices. The last two are afl-cmin's -C and -A.
const (
	Finishing Wanted = iota
	Crashing
	All
)

func (w Wanted) takes(outcome forkserver.Outcome) bool {
	return w == All || w == Finishing && outcome == forkserver.Finished || w == Crashing && outcome == forkserver.Crashed
}

// kinds returns the parts of a fuzzer's output folder that hold such inputs.
func (w Wanted) kinds() []afl.Kind {
	switch w {
	case Crashing:
		return []afl.Kind{afl.Crashes}
	case All:
		return []afl.Kind{afl.Queue, afl.Crashes, afl.Hangs}
	}
	return []afl.Kind{afl.Queue}
}

const doesNotCrash = "does not crash the target"

// NoteIgnoredVariables names, in one line, the AFL_* variables that are set but are
// obeyed neither by package forkserver, nor by this one, nor by the caller.
func NoteIgnoredVariables(note func(string), obeyedByCaller ...string) {
	names := forkserver.IgnoredVariables(append([]string{noAffinity}, obeyedByCaller...)...)
	for i := range names {
		names[i] = show(names[i])
	}
	if len(names) > 0 {
		note("ignoring " + strings.Join(names, ", ") + ": no effect on this command")
	}
}

// runTarget gives each file the trace and the result of a run in a fresh process.
// Inputs that shared a persistent process would have traces that depend on how
// they happened to be dealt out among the jobs.
func (s *Source) runTarget(ctx context.Context, files []file) (Instability, error) {
	if err := s.checkInputFile(files); err != nil {
		return Instability{}, err
	}
	defer fillInCopies(files)
	if s.Shortcut && s.Wanted == Finishing {
		if done, err := s.tryShortcut(ctx, files); done || err != nil {
			return Instability{}, err
		}
	}
	if err := s.run(ctx, files, pass{isolate: true, skipCopies: true}); err != nil {
		return Instability{}, err
	}
	return s.stabilise(ctx, files)
}

// checkInputFile keeps the fixed input file, which is overwritten and removed, from being an input.
func (s *Source) checkInputFile(files []file) error {
	info, err := os.Stat(s.InputFile)
	if err == nil && slices.ContainsFunc(files, func(f file) bool { return isFile(f.path, info) }) {
		return fmt.Errorf("--file %s is one of the inputs, and would be overwritten; name a path outside them", show(s.InputFile))
	}
	return nil
}

// A pass is one way of running a list of files.
type pass struct {
	isolate bool
	// skipCopies runs only one of the files that have the same bytes. The queues of
	// fuzzers that sync are mostly copies of each other.
	skipCopies bool
}

func (s *Source) serverOptions(isolate bool) forkserver.Options {
	return forkserver.Options{
		Command:        s.Target,
		InputFile:      s.InputFile,
		InputExtension: s.Extension,
		MemoryLimit:    s.MemoryLimit,
		Isolate:        isolate,
	}
}

// run runs each file once.
func (s *Source) run(ctx context.Context, files []file, how pass) error {
	servers := make([]*forkserver.Server, min(s.Jobs, len(files)))
	for job := range servers {
		server, err := forkserver.Start(ctx, s.serverOptions(how.isolate))
		if err != nil {
			return err
		}
		defer server.Close()
		// With no timeout, a run that hangs can only be ended from outside.
		defer killWhenDone(ctx, server.PID())()
		servers[job] = server
	}
	cpus := AllowedCPUs()
	begin := func(job int) {
		// With fewer jobs, the kernel knows better which CPUs are free.
		if len(servers) == len(cpus) && os.Getenv(noAffinity) == "" {
			shareCPU(cpus[job], servers[job].PID())
		}
	}
	var claimed sync.Map
	return s.eachInput(ctx, files, forkserver.MaxInput, begin, func(job, i int, input []byte) error {
		f := &files[i]
		if how.skipCopies && !f.subject {
			_, f.skipped = claimed.LoadOrStore(f.digest, true)
		}
		if f.skipped {
			f.Trace = nil
			f.fault = ""
			return nil
		}
		if err := s.trace(servers[job], f, input); err != nil {
			return fmt.Errorf("running %s: %w", show(f.Name), err)
		}
		return nil
	})
}

// killWhenDone kills a fork server when ctx ends, so that a Run under way fails.
// It holds the process itself, and not its id, which could pass to another.
func killWhenDone(ctx context.Context, pid int) (stop func()) {
	server, _ := os.FindProcess(pid) // never fails on Linux
	cancel := context.AfterFunc(ctx, func() { _ = server.Kill() })
	return func() {
		cancel()
		_ = server.Release()
	}
}

func (s *Source) trace(server *forkserver.Server, f *file, input []byte) (err error) {
	f.Result, err = server.Run(input, s.Timeout)
	if err != nil {
		return err
	}
	f.Trace = slices.Clone(dss.FromCounts(server.Map())) // without the room to grow
	if len(f.Trace) > shmproto.MaxTrace {
		return errLongTrace
	}
	switch {
	case f.subject || s.Wanted.takes(f.Result.Outcome):
		f.fault = ""
	case f.Result.Outcome == forkserver.Finished:
		f.fault = doesNotCrash
	default:
		f.fault = s.Failure(f.Result)
	}
	return nil
}

// fillInCopies gives each file that was skipped the result of the one that was run.
func fillInCopies(files []file) {
	originals := make(map[[sha256.Size]byte]*file, len(files))
	for i := range files {
		if f := &files[i]; f.read && !f.skipped && !f.subject {
			originals[f.digest] = f
		}
	}
	for i := range files {
		if f, original := &files[i], originals[files[i].digest]; f.skipped && original != nil {
			f.Trace = original.Trace
			f.Result = original.Result
			f.fault = original.fault
		}
	}
}

// Failure says what an input did to the target, or nothing if the run finished.
func (s *Source) Failure(result forkserver.Result) string {
	switch {
	case result.Outcome == forkserver.Finished:
		return ""
	case result.Outcome == forkserver.TimedOut:
		return fmt.Sprintf("hangs the target (over --timeout %d ms)", s.Timeout.Milliseconds())
	case result.Signal == 0:
		return "crashes the target (by its exit status)"
	}
	return fmt.Sprintf("crashes the target (%v)", result.Signal)
}
