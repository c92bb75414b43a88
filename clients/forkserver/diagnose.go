package forkserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// explainStart turns a failed handshake into a cause and a remedy.
func (s *Server) explainStart(ctx context.Context, err error, l launch, timeout time.Duration) error {
	t := s.target
	status := s.process.end()
	silent := errors.Is(err, os.ErrDeadlineExceeded)
	switch {
	case !silent && !errors.Is(err, errHungUp):
		return fmt.Errorf("target %s cannot be run: %w", t.path, err)
	case !t.instrumented && !t.script:
		return fmt.Errorf("target %s is not instrumented; rebuild it with afl-clang-fast or another of AFL's compilers", t.path)
	case silent:
		return fmt.Errorf("target %s did not answer the fork-server handshake within %v; "+
			"check that it reaches main or __AFL_INIT without waiting for anything, or give it longer to start", t.path, timeout)
	case status.Signaled():
		return fmt.Errorf("target %s crashed on start, before it was given any input (%v); run it by hand to find the cause%s",
			t.path, status.Signal(), lastWords(ctx, l, timeout))
	case t.script:
		return fmt.Errorf("target %s is a script that exited with status %d and started no fork server; name the instrumented program itself%s",
			t.path, status.ExitStatus(), lastWords(ctx, l, timeout))
	}
	return fmt.Errorf("target %s exited with status %d before its fork server started; check its arguments and libraries%s",
		t.path, status.ExitStatus(), lastWords(ctx, l, timeout))
}

// lastWords starts a failing target again, to quote the end of its output.
// Capturing the first start's would slow every run of a healthy target.
func lastWords(ctx context.Context, l launch, timeout time.Duration) string {
	if l.output != nil {
		return ""
	}
	fd, err := unix.MemfdCreate("output", unix.MFD_CLOEXEC)
	if err != nil {
		return ""
	}
	l.output = os.NewFile(uintptr(fd), "output")
	defer l.output.Close()
	p, err := l.start()
	if err != nil {
		return ""
	}
	defer context.AfterFunc(ctx, p.kill)()
	_, _ = handshake(p.pipes, time.Now().Add(timeout)) // known to fail
	p.end()

	size, _ := unix.Seek(fd, 0, unix.SEEK_END)
	tail := make([]byte, min(max(size, 0), 512))
	n, _ := l.output.ReadAt(tail, size-int64(len(tail)))
	if words := strings.TrimSpace(string(tail[:n])); words != "" {
		return fmt.Sprintf("; it printed %q", words)
	}
	return ""
}
