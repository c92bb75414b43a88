package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/dsssched/dsssched/clients/internal/guardian"
	"github.com/dsssched/dsssched/clients/target/internal/debugger"
	"github.com/dsssched/dsssched/clients/target/stack"
)

const (
	// The files that a run may leave in its folder, each with a process id after a dot.
	sanitizerLog = "sanitizer"
	loaderLog    = "loader"
	// maxLog bounds what is read of them. A report of leaks can have no end.
	maxLog = 16 << 20
	// symbolizingTime is added to the timeout of a run in which the sanitizer may load debug information.
	symbolizingTime = 10 * time.Second
)

// A job is one fresh process to run.
type job struct {
	inputs  []Input // one, or several for a harness that takes files
	timeout time.Duration
	checks
	// byHand, if not nil, holds all the settings to add to the user's, in place of those for checks.
	byHand       []string
	addressSpace int64
	locateHang   bool
	blocks       []stack.Address // to watch
}

// An ending is all that a run has left behind.
type ending struct {
	pid       int
	status    syscall.WaitStatus
	time      time.Duration
	excess    excess
	loop      debugger.Loop
	stderr    string // its end
	log       string // what sanitizers wrote
	loaded    string // what the loader wrote, if it was asked to
	read      bool   // the last input was
	inputSize int
	debugger.Findings
}

// A worker is a guardian that runs one fresh process at a time.
type worker struct {
	*guardian.Runner
	folder string
	stderr *tail
}

func (b *Build) newWorker() (*worker, error) {
	folder, err := os.MkdirTemp(b.target.TempDir, "dsssched-replay-")
	if err == nil {
		folder, err = filepath.Abs(folder) // the target may change its directory
	}
	if err != nil {
		return nil, fmt.Errorf("no folder for the target's input: %w; set TMPDIR to one that you can write to", err)
	}
	w := &worker{folder: folder}
	if w.stderr, err = newTail(); err == nil {
		w.Runner, err = guardian.StartRunner(w.stderr.writer, folder)
	}
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

func (w *worker) Close() error {
	if w.Runner != nil {
		w.Runner.Close()
	}
	if w.stderr != nil {
		w.stderr.close()
	}
	return os.RemoveAll(w.folder)
}

// execute runs a job on copies of its inputs, which the target is free to change.
func (b *Build) execute(ctx context.Context, job job) (ended *ending, err error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if b.InputFile != "" {
		b.inputFile.Lock()
		defer b.inputFile.Unlock()
		defer os.Remove(b.InputFile)
	}
	w, found := b.workers.take(struct{}{})
	if !found {
		if w, err = b.newWorker(); err != nil {
			return nil, err
		}
	}
	ended, err = b.executeOn(ctx, w, job)
	if err == nil {
		b.workers.put(struct{}{}, w)
	} else {
		_ = w.Close() // the first error says more
	}
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case ended == nil:
		return nil, fmt.Errorf("running %s: %w", b.Name(), err)
	}
	return ended, nil
}

// executeOn returns an ending together with an error if the target has killed its guardian.
func (b *Build) executeOn(ctx context.Context, w *worker, job job) (*ending, error) {
	folder, err := os.MkdirTemp(w.folder, "")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	paths, err := b.writeInputs(folder, job.inputs)
	if err != nil {
		return nil, err
	}
	last := paths[len(paths)-1]
	run := guardian.Run{
		Path: b.path, Args: b.arguments(paths...), Env: b.environment(b.settingsOf(job, folder)),
		Stdin: os.DevNull, Stopped: !job.leaks && !b.untraceable.Load(), AddressSpace: job.addressSpace,
	}
	if b.takesStdin() {
		run.Stdin = last
	}
	watch := watchReads(last)
	ended, err := b.supervise(ctx, w, run, job)
	read := watch.sawRead()
	if ended != nil {
		ended.read = read
		ended.inputSize = len(job.inputs[len(paths)-1].Data)
		ended.stderr = w.stderr.take()
		ended.log, ended.loaded = readLogs(folder)
	}
	return ended, err
}

func (b *Build) writeInputs(folder string, inputs []Input) (paths []string, err error) {
	for i, input := range inputs {
		path := filepath.Join(folder, fmt.Sprint("earlier", i, input.Extension))
		if i == len(inputs)-1 {
			path = cmp.Or(b.InputFile, filepath.Join(folder, "input"+input.Extension))
		}
		if err := os.WriteFile(path, input.Data, 0o600); err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

func (b *Build) settingsOf(job job, folder string) []string {
	settings := slices.Clone(job.byHand)
	if job.byHand == nil {
		// Rust would take long to print a stack that the debugger has anyway.
		settings = append(b.sanitizerVariables(job.checks, filepath.Join(folder, sanitizerLog)), "RUST_BACKTRACE=0")
	}
	if job.leaks && b.unloads.Load() {
		settings = append(settings, "LD_DEBUG=files", "LD_DEBUG_OUTPUT="+filepath.Join(folder, loaderLog))
	}
	return settings
}

// supervise starts a run, and returns once it and all that it has started are dead.
func (b *Build) supervise(ctx context.Context, w *worker, run guardian.Run, job job) (*ending, error) {
	pid, err := w.Start(run)
	if run.Stopped && (errors.Is(err, syscall.EPERM) || errors.Is(err, syscall.ENOSYS)) {
		run.Stopped = false
		if pid, err = w.Start(run); err == nil {
			b.noteUntraceable()
		}
	}
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { w.Kill(pid) })()
	var session *debugger.Session
	if run.Stopped {
		session = b.attach(pid, job.blocks)
	}
	began := time.Now()
	dog := &watchdog{
		pid:         pid,
		deadline:    began.Add(job.timeout),
		memoryLimit: b.memoryLimit(),
		session:     session,
		locateHang:  job.locateHang,
		kill:        func(int) { w.Kill(pid) },
	}
	if b.sanitizers.NeedsSymbols(job.leaks) {
		dog.deadline = dog.deadline.Add(symbolizingTime)
	}
	dog.start()
	ended := &ending{pid: pid}
	if ended.status, err = w.Wait(); err != nil {
		w.Kill(pid)
		ended.status = syscall.WaitStatus(syscall.SIGKILL)
	}
	ended.time = time.Since(began)
	ended.excess, ended.loop = dog.dismiss()
	if session != nil {
		session.End()
		ended.Findings = session.Take()
		b.noteStarted(ended.Programs)
	}
	return ended, err
}

// attach returns nil if the process cannot be traced.
func (b *Build) attach(pid int, blocks []stack.Address) *debugger.Session {
	session, err := debugger.Attach(pid, &b.modules, debugger.Watch{Throws: b.rethrows.Load(), Blocks: blocks})
	if err == nil {
		return session
	}
	if !errors.Is(err, syscall.ESRCH) {
		b.noteUntraceable()
	}
	return nil
}

func (b *Build) noteUntraceable() {
	b.untraceable.Store(true)
	b.note("ptrace is forbidden here, so hangs and crashes without a sanitizer's report have no stack " +
		"and are grouped by kind; use a build with AddressSanitizer")
}

// readLogs joins the logs in a run's folder, of which each process has its own.
func readLogs(folder string) (sanitizers, loader string) {
	texts := map[string][]byte{sanitizerLog: nil, loaderLog: nil}
	entries, _ := os.ReadDir(folder) // the target may have removed it
	for _, entry := range entries {
		name, _, _ := strings.Cut(entry.Name(), ".")
		text, isLog := texts[name]
		if !isLog || !entry.Type().IsRegular() {
			continue
		}
		if file, err := os.Open(filepath.Join(folder, entry.Name())); err == nil {
			log, _ := io.ReadAll(io.LimitReader(file, maxLog-int64(len(text))))
			file.Close()
			texts[name] = append(text, log...)
		}
	}
	return string(texts[sanitizerLog]), string(texts[loaderLog])
}
