package target

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	logName = "sanitizer"
	// maxLog bounds what is read of a sanitizer's log. A report of leaks can have no end.
	maxLog = 1 << 20
	// symbolizingTime is added to the timeout of a run that is made to load debug information.
	symbolizingTime = time.Minute
)

// A job is one run to make.
type job struct {
	Input
	Limits
	traced    bool // under ptrace, to see where a fatal signal arrives
	backtrace bool // with the slow unwinders of Rust and of a sanitizer's malloc
	// debug, if set, turns the target's command into that of a debugger.
	debug func(c *command, folder string)
}

type command struct {
	path      string
	args, env []string
}

// An ending is all that a run has left behind.
type ending struct {
	status                syscall.WaitStatus
	timedOut, outOfMemory bool
	time                  time.Duration
	stderr                string // its end
	log                   string // what sanitizers or the debugger wrote
	unread                bool
	stop                  *stop // of a traced run that got a fatal signal
}

// execute runs a job on a copy of the input, which the target is free to change.
func (b *Build) execute(ctx context.Context, job job) (*ending, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	folder, err := os.MkdirTemp(filepath.Split(b.prefix))
	if err != nil {
		return nil, fmt.Errorf("no folder for the target's input: %w; set TMPDIR to one that you can write to", err)
	}
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "input"+job.Extension)
	if err := os.WriteFile(path, job.Data, 0o600); err != nil {
		return nil, err
	}
	stdinPath := os.DevNull
	if b.takesStdin() {
		stdinPath = path
	}
	stdin, err := os.Open(stdinPath)
	if err != nil {
		return nil, err
	}
	defer stdin.Close()

	c := command{path: b.target.Path, args: b.arguments(path), env: b.environment(job, folder)}
	if job.debug != nil {
		job.debug(&c, folder)
	}
	ended, err := b.supervise(ctx, c, job, stdin, folder)
	if err != nil {
		return nil, fmt.Errorf("running %s: %w", b.Name(), err)
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	position, _ := stdin.Seek(0, io.SeekCurrent)
	ended.unread = !b.takesFile() && len(job.Data) > 0 && position == 0
	ended.log = readLogs(folder)
	if ended.stop != nil {
		ended.stop.inputPath = path
	}
	return ended, nil
}

// supervise starts a command, and returns once it and all that it has started are dead.
func (b *Build) supervise(ctx context.Context, c command, job job, stdin *os.File, folder string) (*ending, error) {
	// Both ptrace and the parent-death signal belong to the thread that starts a process.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	stderr, err := newTail()
	if err != nil {
		return nil, err
	}
	defer stderr.close()
	traced := job.traced && !b.untraceable.Load()
	began := time.Now()
	pid, err := start(c, stdin, stderr.writer, traced)
	if traced && (errors.Is(err, syscall.EPERM) || errors.Is(err, syscall.ENOSYS)) {
		b.untraceable.Store(true)
		b.Note("ptrace is forbidden here, so crashes without a sanitizer's report have no stack and are grouped by kind; " +
			"use a build with AddressSanitizer")
		traced = false
		pid, err = start(c, stdin, stderr.writer, traced)
	}
	if err != nil {
		return nil, err
	}
	stderr.follow()

	ended := &ending{}
	limit := b.MemoryLimit
	if job.debug != nil {
		limit = 0
	}
	dog := watch(ctx, pid, job.Timeout, limit)
	if traced {
		ended.status, ended.stop, err = trace(pid)
	} else {
		_, err = wait(pid, &ended.status, 0)
	}
	ended.time = time.Since(began)
	cause := dog.dismiss()
	_ = unix.Kill(-pid, unix.SIGKILL) // the group may be empty
	if ended.status.Signal() == syscall.SIGKILL {
		ended.timedOut = cause == overTime
		ended.outOfMemory = cause == overMemory
	}
	var held bool
	ended.stderr, held = stderr.finish()
	if held {
		killStrays(folder + "/")
	}
	return ended, err
}

func start(c command, stdin, stderr *os.File, traced bool) (pid int, err error) {
	discard, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return 0, err
	}
	defer discard.Close()
	return syscall.ForkExec(c.path, c.args, &syscall.ProcAttr{
		Env:   c.env,
		Files: []uintptr{stdin.Fd(), discard.Fd(), stderr.Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL, Ptrace: traced},
	})
}

func wait(pid int, status *syscall.WaitStatus, options int) (int, error) {
	for {
		changed, err := syscall.Wait4(pid, status, options, nil)
		if !errors.Is(err, syscall.EINTR) {
			return changed, err
		}
	}
}

// readLogs joins the logs in a run's folder, of which each process has its own.
func readLogs(folder string) string {
	var text []byte
	entries, _ := os.ReadDir(folder) // the target may have removed it
	for _, entry := range entries {
		if matched, _ := filepath.Match(logName+".*", entry.Name()); !matched {
			continue
		}
		file, err := os.Open(filepath.Join(folder, entry.Name()))
		if err != nil {
			continue
		}
		log, _ := io.ReadAll(io.LimitReader(file, maxLog-int64(len(text))))
		file.Close()
		text = append(text, log...)
	}
	return string(text)
}

// forbidCoreDumps lowers this process's limit, because a target may crash before its own could
// be set. One byte also stops a dump into a core_pattern pipe, which 0 does not.
func forbidCoreDumps() {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_CORE, &limit) == nil {
		limit.Cur = min(1, limit.Max)
		_ = unix.Setrlimit(unix.RLIMIT_CORE, &limit) // it is within the hard limit
	}
}
