// Package debugger follows a target with ptrace, to learn what its output does not tell: the
// stack of the signal that killed it, where an exception was first thrown, and which function
// holds the loop that does not end.
package debugger

import (
	"runtime"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/clients/target/stack"
)

// A Stop is a thread at the moment when a fatal signal reached it.
type Stop struct {
	Signal syscall.Signal
	Fault  *crash.Fault // nil if the signal was sent, as by abort
	// Exited is set if the signal's handler has ended the process with an exit status.
	Exited  bool
	Thread  int
	Program string // the process's executable

	calls []call
}

// Frames returns the stack, as addresses.
func (s *Stop) Frames() []stack.Frame { return framesOf(s.calls) }

// IsInThrow reports whether the stack still holds the calls that have thrown an exception.
func (s *Stop) IsInThrow() bool {
	return slices.ContainsFunc(s.calls, func(c call) bool {
		return c.function != nil && slices.Contains(c.module.throwers(), c.function.Begin())
	})
}

// Findings is what a Session has seen.
type Findings struct {
	// Stop is the last fatal signal, or the fault whose handler has raised that. It may be nil.
	Stop *Stop
	// Throws holds the stacks of the last exceptions and panics, in order, if they were watched.
	Throws [][]stack.Frame
	// Blocks holds those of the watched blocks that were entered, in the order of their last entry.
	Blocks []stack.Address
	// Programs holds the executables that the process and its descendants have started.
	Programs []string

	hits int
}

// A Session follows a process and all that it starts, until they have ended.
type Session struct {
	modules *Modules
	watcher watcher
	ended   chan struct{}
	signals map[thread]*Stop // the last of each thread, which it may have survived

	mu       sync.Mutex
	threads  []thread // in the order of their start
	findings Findings
	search   *search
	ending   bool
}

// Attach begins to follow a descendant of this process, which it wakes if that is stopped.
func Attach(pid int, modules *Modules, watch Watch) (*Session, error) {
	root := thread(pid)
	s := &Session{modules: modules, ended: make(chan struct{}), signals: map[thread]*Stop{}, threads: []thread{root}}
	s.watcher = watcher{Watch: watch, points: map[uint64]watchpoint{}, stepping: map[thread]breakpoint{}}
	attached := make(chan error)
	go func() {
		defer close(s.ended)
		runtime.LockOSThread() // a tracer is a thread
		defer runtime.UnlockOSThread()
		const options = unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK |
			unix.PTRACE_O_TRACEEXEC | unix.PTRACE_O_TRACEEXIT | unix.PTRACE_O_EXITKILL
		err := root.request(unix.PTRACE_SEIZE, options)
		_ = unix.Kill(pid, unix.SIGCONT)
		attached <- err
		for err == nil {
			var t thread
			var status syscall.WaitStatus
			if t, status, err = wait(); err == nil {
				s.handle(t, status)
			}
		}
	}()
	return s, <-attached
}

// End kills whatever a guardian has not, and returns when every process has ended.
func (s *Session) End() {
	s.mu.Lock()
	s.ending = true
	for _, t := range s.threads { // a tracee keeps its id until we have seen its end
		_ = unix.Kill(int(t), unix.SIGKILL)
	}
	s.mu.Unlock()
	<-s.ended
}

// Take returns what has been seen since the last call. A process's parent learns of its death
// only after the Session has, so nothing is missing then.
func (s *Session) Take() Findings {
	s.mu.Lock()
	defer s.mu.Unlock()
	findings := s.findings
	s.findings = Findings{}
	return findings
}

// handle deals with a change of a thread, and lets that go on.
func (s *Session) handle(t thread, status syscall.WaitStatus) {
	if !s.notePresence(t, status.Stopped()) {
		return
	}
	signal := status.StopSignal()
	switch event := eventOf(status); {
	case event == unix.PTRACE_EVENT_STOP && signal != syscall.SIGTRAP:
		// The target has stopped itself, as a persistent harness does after each input.
		_ = t.request(unix.PTRACE_LISTEN, 0)
		return
	case event == unix.PTRACE_EVENT_EXIT:
		s.noteExit(t)
		signal = 0
	case event == unix.PTRACE_EVENT_EXEC:
		s.noteExec(t)
		signal = 0
	case event != 0:
		signal = 0
	case signal == syscall.SIGSTOP && s.answerSearch(t):
		return
	case signal == syscall.SIGTRAP && s.noteTrap(t):
		return
	case IsFatal(signal):
		s.noteSignal(t, signal)
	}
	s.watcher.begin(s.modules, t)
	t.resume(signal)
}

func (s *Session) notePresence(t thread, alive bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch i := slices.Index(s.threads, t); {
	case alive && i < 0:
		s.threads = append(s.threads, t)
		if s.ending {
			_ = unix.Kill(int(t), unix.SIGKILL)
		}
	case !alive && i >= 0:
		s.threads = slices.Delete(s.threads, i, i+1)
		delete(s.signals, t)
	}
	return alive
}

// IsFatal reports whether a signal is one by which a program's own fault shows.
func IsFatal(signal syscall.Signal) bool {
	switch signal {
	case syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGILL,
		syscall.SIGTRAP, syscall.SIGABRT, syscall.SIGSYS:
		return true
	}
	return false
}

func (s *Session) inspect(t thread, signal syscall.Signal, fault *crash.Fault) *Stop {
	memory := s.modules.spaceOf(t)
	stop := &Stop{Signal: signal, Fault: fault, Thread: int(t), calls: memory.unwind(maxCalls)}
	stop.Program = t.program()
	if fault != nil && len(stop.calls) > 0 {
		fault.PC = stop.calls[0].pc
		fault.BelowStack = memory.isBelowStack(fault.Address, stop.calls[0].sp)
	}
	return stop
}

// isHandling reports whether a stop lies within the handler of an earlier one. If it does not,
// the program has recovered from that.
func (s *Stop) isHandling(earlier *Stop) bool {
	return earlier != nil && len(earlier.calls) > 0 && slices.ContainsFunc(s.calls, earlier.calls[0].is)
}

func (s *Session) noteSignal(t thread, signal syscall.Signal) {
	stop := s.inspect(t, signal, t.fault())
	if earlier := s.signals[t]; stop.isHandling(earlier) {
		stop = earlier
	}
	s.signals[t] = stop
	s.mu.Lock()
	defer s.mu.Unlock()
	// A wrapper such as timeout ends itself with the signal that has ended its command.
	last := s.findings.Stop
	if last == nil || stop.Fault != nil || stop.Program == last.Program {
		s.findings.Stop = stop
	}
}

func (s *Session) noteExec(t thread) {
	// A thread that calls exec takes the id of its process, and its own ends without a word.
	if former, _ := unix.PtraceGetEventMsg(int(t)); thread(former) != t {
		s.notePresence(thread(former), false)
	}
	s.watcher.begun = false
	s.mu.Lock()
	defer s.mu.Unlock()
	if program := t.program(); !slices.Contains(s.findings.Programs, program) {
		s.findings.Programs = append(s.findings.Programs, program)
	}
}

func (s *Session) noteExit(t thread) {
	message, _ := unix.PtraceGetEventMsg(int(t))
	status, earlier := syscall.WaitStatus(message), s.signals[t]
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case status.Exited() && earlier != nil && s.inspect(t, 0, nil).isHandling(earlier):
		exited := *earlier
		exited.Exited = true
		s.findings.Stop = &exited
	case status.Signal() == syscall.SIGKILL && s.findings.Stop == nil:
		s.findings.Stop = s.inspect(t, syscall.SIGKILL, nil)
	}
}
