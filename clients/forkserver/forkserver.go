// Package forkserver runs a program that was built with one of AFL's compilers, or with
// libFuzzer, on one input after another, and returns the coverage of each run.
//
// It speaks the handshakes of AFL 2.x, AFL++ 4.0x and AFL++ 4.20 and later, and
// detects persistent mode, a deferred fork server and input by shared memory.
// However the calling process ends, even by SIGKILL, no process of the target
// and no shared-memory segment outlives it. For that each target has a guardian:
// a second process of the calling program, which never reaches its main function.
//
// It obeys the AFL_* variables that bear on running a target, such as
// AFL_CRASH_EXITCODE, AFL_PRELOAD and AFL_TARGET_ENV. See [IgnoredVariables].
package forkserver

import (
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

// ErrEnded is in the error of a Run whose fork server has ended. Restart mends that.
var ErrEnded = errors.New("lost the fork server")

// NoTimeout is a timeout that no run reaches.
const NoTimeout = 100 * 365 * 24 * time.Hour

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
	// InputExtension, such as "png", ends the name of the temporary file.
	InputExtension string
	// Output receives what the target prints. The default discards it.
	Output *os.File
	// StartTimeout bounds the wait for the handshake. It gives way to
	// AFL_FORKSRV_INIT_TMOUT. The default is 10 s.
	StartTimeout time.Duration
	// MemoryLimit, if positive, bounds the address space of each run, in bytes.
	MemoryLimit int64
	// Isolate gives each input a fresh process even if the target is
	// persistent. It is slower, but no run depends on those before it.
	Isolate bool
	// Batches lets RunBatch run several inputs at once. It preloads a small library into a
	// persistent target, which it compiles on first use.
	Batches bool
	// ComparisonTable, if positive, is the size of a table that a CmpLog build is
	// given for its comparisons. Pages that are never touched cost nothing.
	ComparisonTable int
}

// An Outcome is the way in which a run ended.
type Outcome int

// The outcomes of a run.
const (
	Finished Outcome = iota // with an exit status that does not stand for a crash
	Crashed                 // by a signal, a sanitizer's report or AFL_CRASH_EXITCODE
	TimedOut
	Abandoned // ahead of its timeout, which only happens after SetPatience
)

// String returns "finished", "crashed", "timed out" or "abandoned".
func (o Outcome) String() string {
	switch o {
	case Finished:
		return "finished"
	case Crashed:
		return "crashed"
	case TimedOut:
		return "timed out"
	case Abandoned:
		return "abandoned"
	}
	return fmt.Sprintf("Outcome(%d)", int(o))
}

// A Result describes one run.
type Result struct {
	Outcome Outcome
	Signal  syscall.Signal     // what ended a crash; 0 if it was an exit status
	Status  syscall.WaitStatus // a persistent process that waits for its next input is stopped
	Time    time.Duration
	// Site is a hash of the place of a fault and of its caller, also if the run was ended during
	// ASan's report. Only a libFuzzer binary gives one.
	Site uint32

	place int // in its batch, from 1; 0 for a run by itself
}

// A Server owns one running target. It is not safe for concurrent use; start
// several to run inputs in parallel.
type Server struct {
	target   *Target
	process  *process
	watchdog *watchdog
	pacer    pacer
	turns    turns
	patience impatience
	features features
	options  Options
	unbind   func() bool // from the context of EndWith; nil if there is none

	coverage    []byte // the whole segment; the target uses features.mapSize bytes
	sharedInput []byte // a mailbox
	comparisons []byte
	file        *inputFile
	results     [maxBatch]Result // memory for RunBatch
	recalled    int              // the place of the result whose map Map returns

	killedChild bool  // the fork server must be told, or it would resume a dead process
	broken      error // once set, every Run returns it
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
	input = s.cut(input)
	if s.features.sharedInput {
		binary.NativeEndian.PutUint32(s.sharedInput, uint32(len(input)))
		copy(s.sharedInput[wordSize:], input)
	} else if err := s.file.write(input); err != nil {
		s.broken = err
		return Result{}, err
	}
	s.recalled = 0
	clear(s.coverage[:s.features.mapSize+s.features.extraBytes])
	result, err := s.execute(timeout)
	clear(s.coverage[:s.features.scratchHead])
	return result, err
}

// cut obeys libFuzzer's -max_len, as libFuzzer does even in a replay.
func (s *Server) cut(input []byte) []byte {
	if longest := s.target.Flags.MaxLength; longest > 0 && len(input) > longest {
		return input[:longest]
	}
	return input
}

func (s *Server) execute(timeout time.Duration) (Result, error) {
	started := now()
	s.watchdog.arm(started, timeout)
	child, status, err := s.exchange(s.pacer.wait(timeout))
	s.killedChild = s.watchdog.disarm()
	result := Result{Status: status, Time: now() - started}
	s.pacer.finished(started, result.Time)
	switch {
	case err != nil:
		s.broken = fmt.Errorf("%w of %s (%w); the target may have killed its parent, "+
			"or the machine may be out of memory or processes", ErrEnded, s.target.Path, err)
		return Result{}, s.broken
	case s.killedChild && s.endedByWatchdog(status):
		result.Outcome = TimedOut
		if s.patience.lost {
			result.Outcome = Abandoned
		}
	case status.Signaled():
		result.Outcome = Crashed
		result.Signal = status.Signal()
	case status.Exited() && s.target.IsCrashExit(status.ExitStatus()):
		result.Outcome = Crashed
	}
	if s.target.IsLibFuzzer() && !status.Stopped() {
		result.Site, s.mailbox().faultSite = s.mailbox().faultSite, 0
	}
	if status.Stopped() && (s.options.Isolate || s.killedChild) {
		_ = unix.Kill(child, unix.SIGKILL) // the watchdog may have been first
		s.killedChild = true
	}
	s.patience.finished(child, result)
	return result, nil
}

var epoch = time.Now()

// now reads one clock, where time.Now reads two.
func now() time.Duration { return time.Since(epoch) }

// endedByWatchdog tells a run that the watchdog ended from one that ended by itself
// just before. A target can answer any signal but SIGKILL in any way it likes.
func (s *Server) endedByWatchdog(status syscall.WaitStatus) bool {
	return s.target.KillSignal != syscall.SIGKILL || status.Signaled() && status.Signal() == syscall.SIGKILL
}

// exchange is the three words of a run: go, the child's pid, its wait status.
func (s *Server) exchange(how wait) (child int, status syscall.WaitStatus, err error) {
	if s.turns.word != nil {
		return s.takeTurn(how)
	}
	if child, err = s.requestRun(how); err != nil {
		return 0, 0, err
	}
	s.watch(child)
	word, err := s.process.pipes.receive(how)
	return child, syscall.WaitStatus(word), err
}

// requestRun has the fork server start or resume a child.
func (s *Server) requestRun(how wait) (child int, err error) {
	pipes := s.process.pipes
	var request uint32
	if s.killedChild {
		request = 1
	}
	if err := pipes.send(request); err != nil {
		return 0, err
	}
	word, err := pipes.receive(how)
	if err != nil {
		return 0, err
	}
	// Passed to kill, 0 and the negative numbers would name whole groups.
	child = int(int32(word))
	if child <= 1 {
		return 0, fmt.Errorf("it reported the process id %d", child)
	}
	if s.features.initialisesEachChild { // which is no part of the run
		s.watchdog.arm(now(), s.watchdog.timeout)
	}
	return child, nil
}

// Map returns the raw hit counts of the last run, a byte for each edge, at the
// size that the target announced. Byte 0, which AFL uses as a sign of life, is
// always 0, and what IJON and AFL++'s other passes keep in the map is left out.
// The slice is the shared memory itself: the caller may change it,
// each Run overwrites it, and it must not be touched after Close.
func (s *Server) Map() []byte {
	size := s.features.mapSize
	if s.recalled > 0 {
		return s.mailbox().batch.maps[(s.recalled-1)*size:][:size:size]
	}
	return s.coverage[:size:size]
}

// ComparisonTable returns the table that Options.ComparisonTable asked for. It is shared
// memory, as Map is, but Run does not clear it.
func (s *Server) ComparisonTable() []byte { return s.comparisons }

// Dictionary returns the tokens that the compiler collected from the target's
// comparisons, if it did (afl-clang-lto does).
func (s *Server) Dictionary() [][]byte { return s.features.dictionary }

// Path returns the target's executable, as found through $PATH.
func (s *Server) Path() string { return s.target.Path }

// PID returns the process id of the fork server, whose affinity and limits the
// runs inherit. It must not be called after Close.
func (s *Server) PID() int { return s.process.pid }

// Persistent reports whether the target can run many inputs in one process.
func (s *Server) Persistent() bool { return s.target.Persistent && !s.target.noForkServer }

// Close ends the target's processes and frees its memory and its input file.
// Calling it again does nothing.
func (s *Server) Close() error {
	var errs []error
	if s.unbind != nil {
		s.unbind()
	}
	if s.watchdog != nil {
		s.watchdog.timer.Stop()
	}
	if s.process != nil {
		s.process.end()
	}
	if s.file != nil {
		errs = append(errs, s.file.close())
	}
	for _, segment := range [][]byte{s.coverage, s.sharedInput, s.comparisons} {
		if segment != nil {
			errs = append(errs, unix.SysvShmDetach(segment))
		}
	}
	*s = Server{target: s.target, options: s.options, broken: errors.New("the fork server is closed")}
	return errors.Join(errs...)
}
