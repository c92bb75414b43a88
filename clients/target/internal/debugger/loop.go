package debugger

import (
	"slices"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/clients/target/stack"
)

// A Loop is where a run is stuck. One stack would show only where it happens to be, which is
// often in some function that the loop calls. So the thread is let return from one function after
// another until one does not, and that one is then stepped through.
type Loop struct {
	Inside  []stack.Frame // the instructions that the function went through
	Callers []stack.Frame
}

const (
	// patience is how much processor time a function gets to return, or a loop to be stepped through.
	// A thread that waits uses none, and gets it on the clock.
	patience = 200 * time.Millisecond
	// longestSearch bounds all of it, on a machine where the target hardly gets to run.
	longestSearch = 5 * time.Second
	tick          = 4 * time.Millisecond
	// settled is the number of steps without a new instruction after which a loop is taken as known.
	settled = 400
)

type search struct {
	thread   thread
	newGuard func() func() bool
	found    chan Loop
}

// FindLoop kills the process that it has looked at, since that is left with breakpoints in it. It
// returns the zero Loop if the target does not answer. newGuard is called before each wait for the
// target, and its result ends that wait early by returning true.
func (s *Session) FindLoop(newGuard func() func() bool) Loop {
	s.mu.Lock()
	request := &search{thread: busiest(s.threads), newGuard: newGuard, found: make(chan Loop, 1)}
	s.search = request
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.search = nil
	}()
	if request.thread == 0 {
		return Loop{}
	}
	// The ticks also wake the tracer whenever it waits for the thread.
	ticks, overdue := time.Tick(tick), time.After(longestSearch+time.Second)
	for seen := true; seen; {
		request.thread.interrupt()
		select {
		case loop := <-request.found:
			return loop
		case <-overdue:
			return Loop{}
		case <-ticks:
		}
		s.mu.Lock()
		seen = s.search == nil || slices.Contains(s.threads, request.thread)
		s.mu.Unlock()
	}
	return Loop{}
}

// busiest returns the running thread that has used the most time. If all are waiting, it returns
// the main thread of the youngest process, which any wrapper or fork server is waiting for.
func busiest(threads []thread) (chosen thread) {
	mostTime := -1.0
	for _, t := range threads {
		process, err := procfs.NewProc(int(t))
		if err != nil {
			continue
		}
		stat, _ := process.Stat() // it may have just ended
		status, _ := process.NewStatus()
		if stat.State == "R" && stat.CPUTime() > mostTime {
			chosen, mostTime = t, stat.CPUTime()
		} else if mostTime < 0 && status.TGID == int(t) && stat.State != "Z" {
			chosen = t
		}
	}
	return chosen
}

// answerSearch reports whether a SIGSTOP was that of FindLoop.
func (s *Session) answerSearch(t thread) bool {
	s.mu.Lock()
	request := s.search
	if request == nil || request.thread != t {
		s.mu.Unlock()
		return false
	}
	s.search = nil
	s.mu.Unlock()
	w := walker{session: s, space: s.modules.spaceOf(t), newGuard: request.newGuard, end: time.Now().Add(longestSearch)}
	request.found <- w.findLoop()
	_ = unix.Kill(int(t), unix.SIGKILL)
	for _, other := range w.held {
		other.resume(0)
	}
	return true
}

// A walker moves one thread on, while any other stays at its next stop.
type walker struct {
	*space
	newGuard func() func() bool
	end      time.Time
	lost     bool // the thread has ended or crashed
	held     []thread
	session  *Session
}

func (w *walker) findLoop() Loop {
	calls := w.unwind(maxCalls)
	for len(calls) > 1 && w.runTo(calls[1], w.newLimit()) {
		calls = calls[1:]
	}
	if len(calls) < 2 || w.lost {
		return Loop{Callers: framesOf(calls)}
	}
	// An exception or a longjmp leaves a function without a return.
	now := w.unwind(maxCalls)
	for ; len(calls) > 1; calls = calls[1:] {
		if i := slices.IndexFunc(now, calls[1].is); i > 0 {
			return Loop{Inside: framesOf(w.walk(now[i-1], now[i])), Callers: framesOf(now[i:])}
		}
	}
	return Loop{Callers: framesOf(now)}
}

// walk returns the instructions that a function goes through, without those of its callees.
func (w *walker) walk(first, caller call) []call {
	seen := []call{first}
	exceeded := w.newLimit()
	for idle := 0; idle < settled && !w.lost && !exceeded(); idle++ {
		now := w.unwind(3)
		i := slices.IndexFunc(now, caller.is)
		if i < 0 {
			now = w.unwind(maxCalls)
			i = slices.IndexFunc(now, caller.is)
		}
		if i < 1 {
			break
		}
		here := now[i-1]
		if !slices.ContainsFunc(seen, func(c call) bool { return c.address == here.address }) {
			seen = append(seen, here)
			idle = 0
		}
		if i > 1 {
			w.runTo(here, exceeded)
		} else {
			w.advance(unix.PTRACE_SINGLESTEP, exceeded)
		}
	}
	return seen
}

// newLimit returns a function that reports whether the thread has had enough time from now.
func (w *walker) newLimit() (exceeded func() bool) {
	process, _ := procfs.NewProc(int(w.thread))
	// waited is the time for which the thread was ready to run, but the machine was busy.
	waited := func() time.Duration {
		stat, _ := process.Schedstat()
		return time.Duration(stat.WaitingNanoseconds)
	}
	began, before, guard := time.Now(), waited(), w.newGuard()
	return func() bool {
		passed := time.Since(began)
		return time.Now().After(w.end) || (passed > patience && passed-(waited()-before) > patience) || guard()
	}
}

// runTo reports whether the thread has returned into a call of its stack.
func (w *walker) runTo(target call, exceeded func() bool) bool {
	r, ok := w.thread.registers()
	for ok {
		b := w.thread.setBreakpoint(r.machine, target.pc)
		if !w.advance(unix.PTRACE_CONT, exceeded) {
			w.thread.write(b.address, b.original)
			return false
		}
		w.thread.backUp(b)
		if r, ok = w.thread.registers(); ok && r.values[r.sp] >= target.sp {
			return true
		}
		// That was a deeper call of the same function.
		ok = ok && !exceeded() && w.advance(unix.PTRACE_SINGLESTEP, exceeded)
	}
	return false
}

// advance resumes the thread, and reports whether it has come to a trap within its limit.
func (w *walker) advance(request int, exceeded func() bool) bool {
	for signal := syscall.Signal(0); !w.lost; {
		_ = w.thread.request(request, uintptr(signal))
		status := w.await()
		signal = status.StopSignal()
		switch {
		case w.lost:
		case eventOf(status) != 0:
			signal = 0
		case signal == syscall.SIGTRAP:
			return true
		case signal == syscall.SIGSTOP && exceeded():
			return false
		case signal == syscall.SIGSTOP:
			signal = 0
		}
	}
	return false
}

// await returns the thread's next stop, unless it is lost.
func (w *walker) await() syscall.WaitStatus {
	for {
		t, status, err := wait()
		isEnding := err != nil || !status.Stopped() || eventOf(status) == unix.PTRACE_EVENT_EXIT
		switch {
		case !isEnding && t == w.thread:
			return status
		case !isEnding:
			w.session.notePresence(t, true)
			w.held = append(w.held, t)
		case err == nil:
			// No thread is kept from ending: the end of a process shows only after that of all its threads.
			w.session.notePresence(t, status.Stopped())
			t.resume(0)
		}
		if err != nil || t == w.thread {
			w.lost = true
			return status
		}
	}
}
