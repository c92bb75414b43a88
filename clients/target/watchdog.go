package target

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/dsssched/dsssched/clients/target/internal/debugger"
)

// An excess is the limit that a run has passed.
type excess int

const (
	withinLimits excess = iota
	overTime
	overMemory
)

const memoryCheckInterval = 10 * time.Millisecond

// A watchdog ends a run that takes too long or grows too large. A quick run costs it one timer.
type watchdog struct {
	pid         int // of the run, or of its fork server
	deadline    time.Time
	memoryLimit int64
	// session, if set, is asked where a run that is out of memory was, and with locateHang also one that hangs.
	session    *debugger.Session
	locateHang bool
	kill       func(largest int)

	mu        sync.Mutex
	timer     *time.Timer
	dismissed bool
	excess    excess
	loop      debugger.Loop
}

func (w *watchdog) start() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = time.AfterFunc(w.untilCheck(), w.check)
}

func (w *watchdog) untilCheck() time.Duration {
	if w.memoryLimit > 0 {
		return min(time.Until(w.deadline), memoryCheckInterval)
	}
	return time.Until(w.deadline)
}

func (w *watchdog) check() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.dismissed {
		return
	}
	largest, size := largestOf(w.pid)
	switch {
	case w.memoryLimit > 0 && size > w.memoryLimit:
		w.excess = overMemory
	case !time.Now().Before(w.deadline):
		w.excess = overTime
	default:
		w.timer.Reset(w.untilCheck())
		return
	}
	if w.session != nil && (w.excess == overMemory || w.locateHang) {
		w.loop = w.session.FindLoop(func() func() bool { return w.newGuard(largest, size) })
	}
	w.kill(largest)
}

// newGuard bounds the growth of a run while the debugger lets it go on to find its loop. A function
// that takes another sixteenth of the limit without returning is taken to hold the loop.
func (w *watchdog) newGuard(pid int, sizeAtLimit int64) (exceeded func() bool) {
	step := max(w.memoryLimit/16, 8<<20)
	limit := min(residentBytes(pid)+step, max(sizeAtLimit, w.memoryLimit)+4*step)
	return func() bool {
		size := residentBytes(pid)
		return w.memoryLimit > 0 && size > w.memoryLimit && size > limit
	}
}

// dismiss returns once the watchdog can kill nothing more.
func (w *watchdog) dismiss() (excess, debugger.Loop) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.dismissed = true
	w.timer.Stop()
	return w.excess, w.loop
}

// largestOf returns the largest of a process and its descendants, such as the program behind a
// wrapper script. Forked children share their pages, so a sum would count those many times.
func largestOf(pid int) (largest int, size int64) {
	largest, size = pid, residentBytes(pid)
	children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid))
	for _, field := range bytes.Fields(children) {
		child, _ := strconv.Atoi(string(field))
		if descendant, itsSize := largestOf(child); itsSize >= size {
			largest, size = descendant, itsSize
		}
	}
	return largest, size
}

func residentBytes(pid int) int64 {
	var size, resident int64
	statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	_, _ = fmt.Sscan(string(statm), &size, &resident) // a process that has ended has none
	return resident * int64(os.Getpagesize())
}

// memoryLimit is the least of the limits that we, the sanitizer and libFuzzer have been given.
func (b *Build) memoryLimit() int64 {
	limit := b.MemoryLimit
	lower := func(megabytes string) {
		if n, _ := strconv.ParseInt(megabytes, 10, 32); n > 0 && (limit <= 0 || n<<20 < limit) {
			limit = n << 20
		}
	}
	if b.mayHaveRuntime() {
		lower(b.sanitizers.Chosen("hard_rss_limit_mb"))
	}
	lower(strconv.Itoa(b.target.Flags.RSSLimit))
	return limit
}
