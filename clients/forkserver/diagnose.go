package forkserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/clients/internal/guardian"
)

// checkRunnable refuses what is known not to work before anything is started.
func (t *Target) checkRunnable(options Options) error {
	switch {
	case t.IsLibFuzzer() && t.Obstacle != "":
		return fmt.Errorf("target %s %s", t.Path, t.Obstacle)
	case options.MemoryLimit > 0 && t.Runtime.ReservesAddressSpace():
		return fmt.Errorf("target %s has a sanitizer, which reserves more address space than any memory limit allows; "+
			"run it with no limit, and set the sanitizer's hard_rss_limit_mb", t.Path)
	case strings.Contains(options.InputExtension, "/"):
		return fmt.Errorf("the extension %q has a slash in it; give only what follows the dot, such as png",
			options.InputExtension)
	}
	return nil
}

// explainStart turns a failed handshake into a cause and a remedy.
func (s *Server) explainStart(ctx context.Context, err error, job guardian.Job, timeout time.Duration) error {
	t := s.target
	status := s.process.end()
	silent := errors.Is(err, os.ErrDeadlineExceeded)
	switch {
	case !silent && !errors.Is(err, errHungUp):
		return fmt.Errorf("target %s cannot be run: %w", t.Path, err)
	case !t.Instrumented && !t.IsLibFuzzer() && !t.Script:
		return fmt.Errorf("target %s is not instrumented; rebuild it with afl-clang-fast or another of AFL's compilers",
			t.Path)
	case silent:
		return fmt.Errorf("target %s did not answer the fork-server handshake within %v; "+
			"check that it reaches main or __AFL_INIT without waiting for anything, "+
			"or give it longer to start with AFL_FORKSRV_INIT_TMOUT", t.Path, timeout)
	case status.Signaled():
		return fmt.Errorf("target %s crashed on start, before it was given any input (%v); "+
			"run it by hand to find the cause%s",
			t.Path, status.Signal(), lastWords(ctx, job, timeout))
	case t.Script:
		return fmt.Errorf("target %s is a script that exited with status %d and started no fork server; "+
			"name the instrumented program itself%s",
			t.Path, status.ExitStatus(), lastWords(ctx, job, timeout))
	}
	return fmt.Errorf("target %s exited with status %d before its fork server started; "+
		"check its arguments and libraries%s",
		t.Path, status.ExitStatus(), lastWords(ctx, job, timeout))
}

// lastWords starts a failing target again, to quote the end of its output.
// Capturing the first start's would slow every run of a healthy target.
func lastWords(ctx context.Context, job guardian.Job, timeout time.Duration) string {
	if job.Output != nil {
		return ""
	}
	fd, err := unix.MemfdCreate("output", unix.MFD_CLOEXEC)
	if err != nil {
		return ""
	}
	job.Output = os.NewFile(uintptr(fd), "output")
	defer job.Output.Close()
	p, err := startProcess(job)
	if err != nil {
		return ""
	}
	defer context.AfterFunc(ctx, p.kill)()
	_, _ = handshake(p.pipes, classicMapSize, time.Now().Add(timeout)) // known to fail
	p.end()

	size, _ := unix.Seek(fd, 0, unix.SEEK_END)
	tail := make([]byte, min(max(size, 0), 512))
	n, _ := job.Output.ReadAt(tail, size-int64(len(tail)))
	if words := strings.TrimSpace(string(tail[:n])); words != "" {
		return fmt.Sprintf("; it printed %q", words)
	}
	return ""
}
