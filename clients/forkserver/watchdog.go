package forkserver

import (
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	recheckInterval = 10 * time.Millisecond
	// maxRechecks is half a minute's worth. A fork server's own steps are instant
	// unless the machine is in deep trouble.
	maxRechecks = 3000
	// graceRechecks is the second that a child gets to obey a signal other than SIGKILL.
	graceRechecks = 100
)

// A watchdog ends a run that takes too long, so that waiting for the run needs
// no timeout of its own. It kills the child, which the fork server then reports,
// or failing that the server, which closes its pipe.
//
// The timer stays set from run to run, and follows the deadline only when it
// fires: setting and stopping it for each of many quick runs is measurable.
type watchdog struct {
	process *process
	signal  syscall.Signal
	timer   *time.Timer
	turn    *atomic.Uint32 // the word of turns, if the target has one

	mu       sync.Mutex
	timeout  time.Duration
	deadline time.Duration // by now; 0 between runs
	alarm    time.Duration // when the timer fires; 0 if it is not set
	child    int           // 0 until the server has named it
	killed   bool
	rechecks int
}

func newWatchdog(p *process, signal syscall.Signal) *watchdog {
	w := &watchdog{process: p, signal: signal}
	w.timer = time.AfterFunc(time.Hour, w.check)
	w.timer.Stop()
	return w
}

func (w *watchdog) arm(started, timeout time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timeout = timeout
	w.deadline = started + min(timeout, NoTimeout)
	w.child = 0
	w.killed = false
	w.rechecks = 0
	if w.alarm == 0 || w.deadline < w.alarm {
		w.setAlarm(w.deadline)
	}
}

func (w *watchdog) setAlarm(at time.Duration) {
	w.alarm = at
	w.timer.Reset(at - now())
}

func (w *watchdog) watch(child int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.child = child
}

// disarm reports whether the child was killed. None will be after it returns.
func (w *watchdog) disarm() (killed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.deadline = 0
	return w.killed
}

// expire ends the run as if its time were up.
func (w *watchdog) expire() {
	w.mu.Lock()
	w.deadline = now()
	w.mu.Unlock()
	w.check()
}

func (w *watchdog) check() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.alarm = 0
	if w.deadline == 0 {
		return
	}
	if now() < w.deadline { // the alarm was an earlier run's
		w.setAlarm(w.deadline)
		return
	}
	w.rechecks++
	switch {
	case w.rechecks > maxRechecks:
		w.process.kill()
		return
	case awaitReadable(w.process.pipes.status, 0), w.turn != nil && w.turn.Load() == turnDone && !w.killed:
		// The answer is there; it is this process that was kept waiting.
	case w.child != 0 && !w.killed:
		_ = unix.Kill(w.child, w.signal) // it may have just ended by itself
		w.killed = true
	case w.killed && w.signal != unix.SIGKILL && w.rechecks > graceRechecks:
		_ = unix.Kill(w.child, unix.SIGKILL)
	}
	w.setAlarm(now() + recheckInterval)
}
