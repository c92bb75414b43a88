package forkserver

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// impatience ends slow runs long before their timeout. A timeout has to allow for a busy machine,
// and so is a thousand times a quick run. This counts the child's own CPU time, and need not.
type impatience struct {
	limit time.Duration // 0 for none
	lost  bool          // with the run under way

	child   int           // of the last run
	restart time.Duration // the least time of a child's first run
}

// SetPatience has later runs Abandoned once they have computed for about twice this long. With 0
// they run until their timeout. It always waits as long as a new process would take to start.
func (s *Server) SetPatience(limit time.Duration) { s.patience.limit = limit }

func (p *impatience) finished(child int, result Result) {
	if child != p.child && result.Outcome == Finished && (p.restart == 0 || result.Time < p.restart) {
		p.restart = result.Time
	}
	p.child = child
	p.lost = false
}

// watch tells the watchdog whom to kill, and has it do so at once if patience runs out.
func (s *Server) watch(child int) {
	s.watchdog.watch(child)
	if s.patience.limit > 0 && s.outlasts(child, max(s.patience.limit, s.patience.restart)) {
		s.patience.lost = true
		s.watchdog.expire()
	}
}

// outlasts waits for limit, and then for the child to compute for as long again. So a quick run
// does not pay for the system call that reads another process's clock.
func (s *Server) outlasts(child int, limit time.Duration) bool {
	first := limit
	if s.mailbox().batch.count.Load() > 1 {
		first += batchTime
	}
	if s.hold(first) {
		return false
	}
	before, alive := cpuTime(child)
	for alive && !s.hold(limit) {
		var spent time.Duration
		if spent, alive = cpuTime(child); alive && spent-before >= limit*3/4 { // we have had some of the time
			return true
		}
		runtime.Gosched() // to the watchdog, which ends a child that sleeps
	}
	return false
}

func (s *Server) hold(limit time.Duration) (ended bool) {
	limit = min(limit, timeSlice)
	if s.turns.word != nil {
		return s.turns.hold(limit)
	}
	return len(s.process.pipes.unread) > 0 || holdUntilReadable(s.process.pipes.status, limit)
}

func cpuTime(pid int) (spent time.Duration, alive bool) {
	const schedulersClock = 2
	var clock unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|schedulersClock), &clock) // as clock_getcpuclockid names it
	return time.Duration(clock.Nano()), err == nil
}
