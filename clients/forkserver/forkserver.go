// Package forkserver runs a program that was built with one of AFL's compilers
// on one input after another, and returns the coverage of each run.
//
// It speaks the handshakes of AFL 2.x, AFL++ 4.0x and AFL++ 4.20 and later, and
// detects persistent mode, a deferred fork server and input by shared memory.
// However the calling process ends, even by SIGKILL, no process of the target
// and no shared-memory segment outlives it.
package forkserver

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// MaxInput is the length of the longest input that Run accepts, as in AFL.
const MaxInput = 1 << 20

const (
	maxMapSize          = 8 << 20
	defaultStartTimeout = 10 * time.Second
)

// Options describes a target. Only Command is required.
type Options struct {
	// Command is the program and its arguments. "@@" in an argument stands for
	// a file that holds the input; without one, the input is on standard input.
	Command []string
	// Env holds "NAME=value" settings to add to this process's environment.
	Env []string
	// InputFile is where each input is written, for a target that needs a
	// certain name. It is removed by Close. The default is a temporary file.
	InputFile string
	// Output receives what the target prints. The default discards it.
	Output *os.File
	// StartTimeout bounds the wait for the handshake. The default is 10 s.
	StartTimeout time.Duration
	// MemoryLimit, if positive, bounds the address space of each run, in bytes.
	MemoryLimit int64
	// Isolate gives each input a fresh process even if the target is
	// persistent. It is slower, but no run depends on those before it.
	Isolate bool
}

// An Outcome is the way in which a run ended.
type Outcome int

// The outcomes of a run.
const (
	Finished Outcome = iota // with any exit status that is not a sanitizer's
	Crashed                 // by a signal or a sanitizer's report
	TimedOut
)

// String returns "finished", "crashed" or "timed out".
func (o Outcome) String() string {
	switch o {
	case Finished:
		return "finished"
	case Crashed:
		return "crashed"
	case TimedOut:
		return "timed out"
	}
	return fmt.Sprintf("Outcome(%d)", int(o))
}

// A Result describes one run.
type Result struct {
	Outcome Outcome
	Signal  syscall.Signal // what ended a crash; 0 if a sanitizer used an exit status
	Time    time.Duration
}

// A Server owns one running target. It is not safe for concurrent use; start
// several to run inputs in parallel.
type Server struct {
	target   *target
	process  *process
	watchdog *watchdog
	pacer    pacer
	features features
	isolate  bool

	coverage    []byte // the whole segment; the target uses features.mapSize bytes
	sharedInput []byte // a length word, then the input
	file        *inputFile

	killedChild bool  // the fork server must be told, or it would resume a dead process
	broken      error // once set, every Run returns it
}

// Start launches the target and waits for its fork server. The context bounds
// only the start. The caller must Close the result.
func Start(ctx context.Context, options Options) (*Server, error) {
	target, err := inspect(options.Command)
	if err != nil {
		return nil, err
	}
	if options.MemoryLimit > 0 && (target.lsan || target.msan) {
		return nil, fmt.Errorf("target %s has a sanitizer, which reserves more address space than any memory limit allows; "+
			"run it with no limit, and set the sanitizer's hard_rss_limit_mb", target.path)
	}
	s := &Server{target: target, isolate: options.Isolate}
	if err := s.start(ctx, options); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, options Options) (err error) {
	var coverageID, inputID int
	if s.coverage, coverageID, err = newSegment(maxMapSize); err != nil {
		return err
	}
	if s.sharedInput, inputID, err = newSegment(wordSize + MaxInput); err != nil {
		return err
	}
	if s.file, err = newInputFile(options.InputFile, s.target.takesFile()); err != nil {
		return err
	}
	launch := launch{
		path:   s.target.path,
		args:   s.target.arguments(s.file.path),
		env:    s.target.environment(options.Env, coverageID, inputID),
		stdin:  s.file.stdin,
		output: options.Output,
	}
	if s.process, err = launch.start(); err != nil {
		return err
	}
	s.watchdog = newWatchdog(s.process)
	timeout := cmp.Or(options.StartTimeout, defaultStartTimeout)
	stop := context.AfterFunc(ctx, s.process.kill)
	s.features, err = handshake(s.process.pipes, time.Now().Add(timeout))
	if !stop() {
		return ctx.Err()
	}
	if err != nil {
		return s.explainStart(ctx, err, launch, timeout)
	}
	return s.process.limitMemory(options.MemoryLimit)
}

// Run executes the target on input and kills it if it needs longer than
// timeout. It allocates nothing. A crash or a timeout is a Result; after an
// error other than a bad argument, the Server is of no more use.
func (s *Server) Run(input []byte, timeout time.Duration) (Result, error) {
	switch {
	case s.broken != nil:
		return Result{}, s.broken
	case len(input) > MaxInput:
		return Result{}, fmt.Errorf("the input has %d bytes but a target takes at most %d", len(input), MaxInput)
	case timeout <= 0:
		return Result{}, fmt.Errorf("the timeout is %v but must be positive", timeout)
	}
	if s.features.sharedInput {
		binary.NativeEndian.PutUint32(s.sharedInput, uint32(len(input)))
		copy(s.sharedInput[wordSize:], input)
	} else if s.broken = s.file.write(input); s.broken != nil {
		return Result{}, s.broken
	}
	clear(s.Map())
	result, err := s.execute(timeout)
	if err != nil {
		s.broken = fmt.Errorf("the fork server of %s failed: %w; the target may have killed its parent, or the machine may be out of memory or processes", s.target.path, err)
		return Result{}, s.broken
	}
	s.coverage[0] = 0
	return result, nil
}

func (s *Server) execute(timeout time.Duration) (Result, error) {
	started := time.Now()
	s.watchdog.arm(started, timeout)
	child, status, err := s.exchange(s.pacer.wait(timeout))
	s.killedChild = s.watchdog.disarm()
	result := Result{Time: time.Since(started)}
	s.pacer.finished(started, result.Time)
	switch {
	case err != nil:
		return Result{}, err
	case status.Signaled() && s.killedChild && status.Signal() == syscall.SIGKILL:
		result.Outcome = TimedOut
	case status.Signaled():
		result.Outcome, result.Signal = Crashed, status.Signal()
	case status.Exited() && s.target.isSanitizerExit(status.ExitStatus()):
		result.Outcome = Crashed
	case status.Stopped() && s.isolate:
		_ = unix.Kill(child, unix.SIGKILL) // the watchdog may have been first
		s.killedChild = true
	}
	return result, nil
}

// exchange is the three words of a run: go, the child's pid, its wait status.
func (s *Server) exchange(how wait) (child int, status syscall.WaitStatus, err error) {
	pipes := s.process.pipes
	var request uint32
	if s.killedChild {
		request = 1
	}
	if err := pipes.send(request); err != nil {
		return 0, 0, err
	}
	word, err := pipes.receive(how)
	if err != nil {
		return 0, 0, err
	}
	// Passed to kill, 0 and the negative numbers would name whole groups.
	if child = int(int32(word)); child <= 1 {
		return 0, 0, fmt.Errorf("it reported the process id %d", child)
	}
	s.watchdog.watch(child)
	word, err = pipes.receive(how)
	return child, syscall.WaitStatus(word), err
}

// Map returns the raw hit counts of the last run, a byte for each edge, at the
// size that the target announced. Byte 0, which AFL uses as a sign of life, is
// always 0. The slice is the shared memory itself: the caller may change it,
// each Run overwrites it, and it must not be touched after Close.
func (s *Server) Map() []byte { return s.coverage[:s.features.mapSize:s.features.mapSize] }

// Dictionary returns the tokens that the compiler collected from the target's
// comparisons, if it did (afl-clang-lto does).
func (s *Server) Dictionary() [][]byte { return s.features.dictionary }

// Path returns the target's executable, as found through $PATH.
func (s *Server) Path() string { return s.target.path }

// PID returns the process id of the fork server, whose affinity and limits the
// runs inherit. It must not be called after Close.
func (s *Server) PID() int { return s.process.pid }

// Persistent reports whether the target can run many inputs in one process.
func (s *Server) Persistent() bool { return s.target.persistent }

// Close ends the target's processes and frees its memory and its input file.
// Calling it again does nothing.
func (s *Server) Close() error {
	var errs []error
	if s.process != nil {
		s.watchdog.timer.Stop()
		s.process.end()
	}
	if s.file != nil {
		errs = append(errs, s.file.close())
	}
	for _, segment := range [][]byte{s.coverage, s.sharedInput} {
		if segment != nil {
			errs = append(errs, unix.SysvShmDetach(segment))
		}
	}
	*s = Server{target: s.target, broken: errors.New("the fork server is closed")}
	return errors.Join(errs...)
}
