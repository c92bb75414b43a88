package launch

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// The share that each step may take of the time that is left when it begins.
const (
	seedingShare       = 0.2
	firstCoverageShare = 0.15
	dryRunShare        = 0.25
	stopShare          = 0.3
	crashShare         = 0.7
	inputShare         = 0.4
	coverageShare      = 0.4
	hangShare          = 0.8
	reportShare        = 0.75 // of which these two are parts:
	shrinkShare        = 0.15
	causeShare         = 0.4
	growthShare        = 0.8
)

// caution multiplies an estimate of work, since the machine may be busier by then.
const caution = 2

// A deadline is the moment by which the process must have exited. The zero value is none.
//
// What one step does not use goes to the next. A margin at the end is kept for saving the
// report and stopping the daemon.
type deadline struct {
	exit   time.Time
	length time.Duration
}

func newDeadline(start time.Time, length time.Duration) deadline {
	if length == 0 {
		return deadline{}
	}
	return deadline{start.Add(length), length}
}

func (d deadline) isSet() bool { return d.length > 0 }

func (d deadline) margin() time.Duration {
	return min(1500*time.Millisecond+d.length/25, 15*time.Second)
}

// left is the time for work, from now.
func (d deadline) left() time.Duration { return max(time.Until(d.exit)-d.margin(), 0) }

// share returns a context that ends after a fraction of the time that is left.
func (d deadline) share(ctx context.Context, fraction float64) (context.Context, context.CancelFunc) {
	if !d.isSet() {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, d.after(fraction))
}

// after returns when a fraction of the time that is left will have passed, or the zero time.
func (d deadline) after(fraction float64) time.Time {
	if !d.isSet() {
		return time.Time{}
	}
	return time.Now().Add(time.Duration(fraction * float64(d.left())))
}

// part returns the deadline of one of so many pieces of work, which follow each other and must all
// be done by a moment. Most end early, so each may take a little more than its share.
func (d deadline) part(end time.Time, pieces int) deadline {
	const least = 2 * time.Second
	if !d.isSet() {
		return d
	}
	left := max(time.Until(end), 0)
	return deadline{time.Now().Add(max(left/time.Duration(pieces), min(left, least)) + d.margin()), d.length}
}

// last returns a context that ends halfway through the margin.
func (d deadline) last(ctx context.Context) (context.Context, context.CancelFunc) {
	if !d.isSet() {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, d.exit.Add(-d.margin()/2))
}

// limit lowers a step's usual budget to a fraction of the time that is left.
func (d deadline) limit(budget time.Duration, fraction float64) time.Duration {
	if !d.isSet() {
		return budget
	}
	return min(budget, time.Duration(fraction*float64(d.left())))
}

// endsFuzzing reports whether the fuzzers must stop now, so that work which is expected to take
// so long can follow. They keep half of the whole time, however much work there is.
func (d deadline) endsFuzzing(work time.Duration) bool {
	reserve := min(d.length/12, time.Minute) + caution*work
	return d.isSet() && d.left() <= min(reserve, d.length/2-d.margin())
}

// affordable lowers an estimate of work, so that fuzzers which began at some moment keep half of what was left then.
func (d deadline) affordable(work time.Duration, began time.Time) time.Duration {
	return min(work, (d.exit.Sub(began)-d.margin())/(2*caution))
}

// enforce returns when run does, or else just before the deadline. Not every step can be cut short,
// and a starved machine makes any of them slow. The caller must then exit, which ends all that run has started.
func (d deadline) enforce(run func() error) error {
	if !d.isSet() {
		return run()
	}
	done := make(chan error, 1)
	go func() { done <- run() }()
	select {
	case err := <-done:
		return err
	case <-time.After(time.Until(d.exit) - d.margin()/4):
		return errors.New("--deadline came before the report was finished, so there is no verdict; allow more time")
	}
}

// processStart is when the user's clock began. On a busy machine that is well before main.
func processStart() time.Time {
	const tick = 10 * time.Millisecond // of the times in /proc
	var sinceBoot unix.Timespec
	self, err := procfs.Self()
	if err != nil || unix.ClockGettime(unix.CLOCK_BOOTTIME, &sinceBoot) != nil {
		return time.Now()
	}
	stat, err := self.Stat()
	age := time.Duration(sinceBoot.Nano()) - time.Duration(stat.Starttime)*tick
	// A process is older if it was a script that did other work before `exec dsssched`.
	if err != nil || age < 0 || age > 2*time.Second {
		return time.Now()
	}
	return time.Now().Add(-age)
}

// await stops waiting for work when ctx ends. The work goes on until it notices, or the process exits.
func await[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
