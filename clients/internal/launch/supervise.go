package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/internal/sidecar"
)

const (
	// stopPatience is longer than a guardian gives its fuzzer.
	stopPatience = 12 * time.Second
	// firstPause comes before a restart, and doubles while a fuzzer's lives stay short.
	firstPause, longestPause = 250 * time.Millisecond, 30 * time.Second
	shortLife                = time.Minute
	// mostFailedStarts in a row end the campaign. One or two may be a linker at work on the target.
	mostFailedStarts = 5
)

// A supervisor keeps one fuzzer running.
type supervisor struct {
	*plan
	number  int
	environ []string
	console *console

	// group is the process group of the fuzzer and its guardian, or 0 between lives.
	group    atomic.Int64
	born     atomic.Pointer[time.Time]
	restarts atomic.Int64
	finished atomic.Bool // it has reached a limit that the user gave it
}

func (s *supervisor) role() *role { return &s.fuzzers[s.number] }

func (s *supervisor) logFile() string {
	return filepath.Join(s.Output, logFolder, s.role().name+".log")
}

// A life is one process of a fuzzer, after its end.
type life struct {
	length    time.Duration
	exit      int
	signal    syscall.Signal // that ended it, or 0
	fuzzed    bool           // it got past its dry run
	lastWords string
}

func (l *life) ending() string {
	if l.signal != 0 {
		return fmt.Sprintf("signal %d, %v", l.signal, l.signal)
	}
	return fmt.Sprint("exit status ", l.exit)
}

// run returns nil when ctx ends or the fuzzer's work does, and an error if it cannot start.
func (s *supervisor) run(ctx context.Context) error {
	name := s.role().name
	pause := firstPause
	failedStarts := 0
	for {
		l, err := s.live(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil:
			return fmt.Errorf("fuzzer %s cannot start: %w", name, err)
		case l.signal == 0 && l.exit == 0 && s.engine.endsByItself(s.Options):
			s.finished.Store(true)
			return nil
		case l.fuzzed:
			failedStarts = 0
		default:
			failedStarts++
			refused := l.signal == 0 && l.exit != 0 && s.restarts.Load() == 0
			if refused || failedStarts == mostFailedStarts {
				return fmt.Errorf("fuzzer %s cannot start (%s). It said:\n%s\nAll that it printed is in %s", name, l.ending(), l.lastWords, s.logFile())
			}
		}
		if l.length > shortLife {
			pause = firstPause
		}
		s.console.say(fmt.Sprintf("fuzzer %s died (%s), and will be resumed. Its last words:\n%s", name, l.ending(), l.lastWords))
		if !sleep(ctx, pause) {
			return nil
		}
		pause = min(2*pause, longestPause)
		s.restarts.Add(1)
	}
}

// live runs the fuzzer until it ends, or ctx does.
func (s *supervisor) live(ctx context.Context) (*life, error) {
	if err := s.prepareResume(ctx, s.role()); err != nil {
		return nil, err
	}
	if scratch := s.scratchOf(s.role()); scratch != "" {
		// afl-fuzz refuses to start if a killed one has left its input there.
		if err := errors.Join(os.RemoveAll(scratch), os.Mkdir(scratch, 0o700)); err != nil {
			return nil, fmt.Errorf("AFL_TMPDIR: %w", err)
		}
		defer os.RemoveAll(scratch)
	}
	settings, words := s.command(s.number)
	printed := &transcript{log: sidecar.Log{Path: s.logFile()}, warn: s.console.sayOnce}
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Env = slices.Concat(s.environ, settings)
	cmd.Stdout = printed
	cmd.Stderr = printed
	cmd.WaitDelay = time.Second // if the guardian is killed, a target may keep the pipe open
	forkserver.Guard(cmd)

	statsBefore := s.statsWritten()
	born := time.Now()
	process, err := sidecar.Start(cmd)
	if err != nil {
		return nil, err
	}
	s.born.Store(&born)
	s.group.Store(int64(process.PID()))
	defer s.group.Store(0)
	select {
	case <-process.Ended():
	case <-ctx.Done():
		stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopPatience)
		defer cancel()
		process.Stop(stopping)
	}

	l := &life{length: time.Since(born), fuzzed: !s.statsWritten().Equal(statsBefore), lastWords: printed.lastWords()}
	const exitSignaled = 128 // what the guardian adds to a signal's number
	switch status := process.State().Sys().(syscall.WaitStatus); {
	case status.Signaled():
		l.signal = status.Signal()
	case status.ExitStatus() > exitSignaled:
		l.signal = syscall.Signal(status.ExitStatus() - exitSignaled)
	default:
		l.exit = status.ExitStatus()
	}
	return l, nil
}

// statsWritten returns when the fuzzer last wrote its figures, which it first does after its dry run.
func (s *supervisor) statsWritten() time.Time {
	info, err := os.Stat(statsFile(s.folderOf(s.role())))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
