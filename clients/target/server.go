package target

import (
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/internal/sanitizer"
	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/clients/target/internal/debugger"
	"github.com/dsssched/dsssched/clients/target/stack"
	"github.com/dsssched/dsssched/shmproto/trace"
)

// ServerOptions describes a Server. By default it runs the target as a fuzzer does, but gives
// each input a process of its own.
type ServerOptions struct {
	Extension       string // of the input's file, with or without its dot
	Persistent      bool   // let inputs share a process, if the harness can
	ComparisonTable int    // as in forkserver.Options
	Explain         bool   // keep what Crash needs
}

// A Server is a fork server of a Build, which runs inputs many times faster than fresh processes
// do. It is not safe for concurrent use.
type Server struct {
	*forkserver.Server
	build *Build
	ctx   context.Context

	// Of one that explains its crashes:
	output     *tail
	session    *debugger.Session // nil if ptrace is forbidden
	locateHang bool
	last       ending
}

// Serve starts a fork server, which ends with ctx. The caller must Close it.
func (b *Build) Serve(ctx context.Context, options ServerOptions) (*Server, error) {
	var variables []string
	if options.Explain {
		variables = b.sanitizerVariables(checks{useAfterReturn: true}, "stderr")
	}
	return b.serve(ctx, options, variables, b.AddressSpace)
}

func (b *Build) serve(
	ctx context.Context, options ServerOptions, variables []string, addressSpace int64,
) (*Server, error) {
	s := &Server{build: b, ctx: ctx}
	start := forkserver.Options{
		Command: b.FuzzerCommand(), Env: slices.Concat(b.Env, b.pinnedSettings(), variables),
		InputFile: b.InputFile, InputExtension: options.Extension, MemoryLimit: addressSpace,
		Isolate: !options.Persistent, ComparisonTable: options.ComparisonTable,
	}
	var err error
	if options.Explain {
		if s.output, err = newTail(); err != nil {
			return nil, err
		}
		start.Output = s.output.writer
	}
	if s.Server, err = forkserver.Start(ctx, start); err != nil {
		if s.output != nil {
			s.output.close()
		}
		return nil, err
	}
	s.adopt()
	return s, nil
}

// adopt ties a fork server that has just started to the context, and attaches the debugger if it is needed.
func (s *Server) adopt() {
	s.EndWith(s.ctx)
	if s.output != nil && !s.build.untraceable.Load() {
		s.session = s.build.attach(s.PID(), s.build.knownJoins())
	}
}

func (b *Build) knownJoins() (blocks []stack.Address) {
	for block := range b.joins.Range {
		blocks = append(blocks, block.(stack.Address))
	}
	return blocks
}

// Run is that of a forkserver.Server, with two more ways to crash, both by SIGKILL: passing the
// limit on memory, and ending the fork server twice in a row. The server is then started again.
func (s *Server) Run(input []byte, timeout time.Duration) (forkserver.Result, error) {
	for range 2 {
		result, err := s.runOnce(input, timeout)
		if s.ctx.Err() != nil {
			return result, context.Cause(s.ctx)
		}
		if !errors.Is(err, forkserver.ErrEnded) {
			return result, err
		}
		err = s.Restart(s.ctx)
		s.endSession()
		if err != nil {
			return result, err
		}
		s.adopt()
	}
	s.last = ending{status: syscall.WaitStatus(syscall.SIGKILL)}
	return forkserver.Result{Outcome: forkserver.Crashed, Signal: syscall.SIGKILL}, nil
}

func (s *Server) runOnce(input []byte, timeout time.Duration) (forkserver.Result, error) {
	dog := &watchdog{
		pid:         s.PID(),
		deadline:    time.Now().Add(forkserver.NoTimeout),
		memoryLimit: s.build.memoryLimit(),
		session:     s.session,
		kill:        func(largest int) { _ = unix.Kill(largest, unix.SIGKILL) }, // it may have just ended
	}
	if s.locateHang && s.session != nil {
		// The search for the loop kills the run, long before the fork server's own watchdog does.
		dog.deadline, dog.locateHang = time.Now().Add(timeout), true
		timeout += time.Minute
	}
	dog.start()
	result, err := s.Server.Run(input, timeout)
	s.last = ending{time: result.Time, status: result.Status, read: true, inputSize: len(input)}
	s.last.excess, s.last.loop = dog.dismiss()
	if result.Outcome == forkserver.TimedOut || s.last.excess == overTime {
		result.Outcome, result.Signal = forkserver.TimedOut, 0
		s.last.excess = overTime
	}
	if s.output != nil {
		s.last.stderr = s.output.take()
	}
	if s.session != nil {
		s.last.Findings = s.session.Take()
	}
	return result, err
}

// Crash describes the last run, if that crashed and the Server has Explain set. It starts no process.
func (s *Server) Crash() *crash.Crash {
	if crashes := s.build.crashesOf(&s.last, job{}, &gaps{}); s.output != nil && len(crashes) > 0 {
		return crashes[0]
	}
	return nil
}

// Close ends the fork server. Calling it again does nothing.
func (s *Server) Close() error {
	err := s.Server.Close()
	s.endSession()
	if s.output != nil {
		s.output.close()
	}
	return err
}

func (s *Server) endSession() {
	if s.session != nil {
		s.session.End()
		s.session = nil
	}
}

// A serverKind tells the Build's own Servers apart.
type serverKind struct {
	extension string
	screening bool // it notices all that a replay would
	checks
}

// runOnServer runs an input on one of the Build's own Servers, and lets use see its map.
func (b *Build) runOnServer(
	ctx context.Context, kind serverKind, input Input, timeout time.Duration, use func(*Server),
) (result forkserver.Result, err error) {
	if b.InputFile != "" {
		b.inputFile.Lock()
		defer b.inputFile.Unlock()
	}
	kind.extension = input.Extension
	s, found := b.servers.take(kind)
	if found {
		s.ctx = ctx
		s.EndWith(ctx)
	} else {
		var variables []string
		if kind.screening {
			variables = b.sanitizerVariables(kind.checks, "stderr",
				slices.Concat(sanitizer.Signals(false), []string{"halt_on_error=1"})...)
		}
		if s, err = b.serve(ctx, ServerOptions{Extension: input.Extension}, variables, b.AddressSpace); err != nil {
			return result, err
		}
	}
	if result, err = s.Run(input.Data, timeout); err == nil && use != nil {
		use(s)
	}
	if s.EndWith(context.Background()) && err == nil {
		b.servers.put(kind, s)
	} else {
		_ = s.Close() // it holds nothing that is needed
	}
	return result, err
}

// Trace returns the coverage of an input on an instrumented build, up to its crash if it has
// one. It is nil for an input that hangs, or is longer than a fuzzer's.
func (b *Build) Trace(
	ctx context.Context, input Input, timeout time.Duration,
) (t trace.Trace, crashed bool, err error) {
	if len(input.Data) > forkserver.MaxInput {
		return nil, false, nil
	}
	result, err := b.runOnServer(ctx, serverKind{}, input, timeout, func(s *Server) { t = trace.FromCounts(s.Map()) })
	if err != nil || result.Outcome == forkserver.TimedOut {
		return nil, false, err
	}
	return t, result.Outcome == forkserver.Crashed, nil
}
