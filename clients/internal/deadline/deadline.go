// Package deadline divides the time until a command must have exited among its steps.
package deadline

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// caution multiplies an estimate of work, since the machine may be busier by then.
const caution = 2

// A Deadline is the moment by which the process must have exited. The zero value is none.
//
// What one step does not use goes to the next. A margin at the end is kept for saving the
// report and stopping the daemon.
type Deadline struct {
	exit   time.Time
	length time.Duration
}

// New returns the deadline so long after start, or none if the length is 0.
func New(start time.Time, length time.Duration) Deadline {
	if length == 0 {
		return Deadline{}
	}
	return Deadline{start.Add(length), length}
}

// IsSet reports whether there is a deadline.
func (d Deadline) IsSet() bool { return d.length > 0 }

func (d Deadline) margin() time.Duration {
	return min(1500*time.Millisecond+d.length/25, 15*time.Second)
}

// Left is the time for work, from now.
func (d Deadline) Left() time.Duration { return max(time.Until(d.exit)-d.margin(), 0) }

// Share returns a context that ends after a fraction of the time that is left.
func (d Deadline) Share(ctx context.Context, fraction float64) (context.Context, context.CancelFunc) {
	if !d.IsSet() {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, d.After(fraction))
}

// After returns when a fraction of the time that is left will have passed, or the zero time.
func (d Deadline) After(fraction float64) time.Time {
	if !d.IsSet() {
		return time.Time{}
	}
	return time.Now().Add(time.Duration(fraction * float64(d.Left())))
}

// Part returns the deadline of one of so many pieces of work, which follow each other and must all
// be done by a moment. Most end early, so each may take a little more than its share.
func (d Deadline) Part(end time.Time, pieces int) Deadline {
	const least = 2 * time.Second
	if !d.IsSet() {
		return d
	}
	left := max(time.Until(end), 0)
	return Deadline{time.Now().Add(max(left/time.Duration(pieces), min(left, least)) + d.margin()), d.length}
}

// Last returns a context that ends halfway through the margin.
func (d Deadline) Last(ctx context.Context) (context.Context, context.CancelFunc) {
	if !d.IsSet() {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, d.exit.Add(-d.margin()/2))
}

// Limit lowers a step's usual budget to a fraction of the time that is left.
func (d Deadline) Limit(budget time.Duration, fraction float64) time.Duration {
	if !d.IsSet() {
		return budget
	}
	return min(budget, time.Duration(fraction*float64(d.Left())))
}

// EndsFuzzing reports whether the fuzzers must stop now, so that work which is expected to take
// so long can follow. They keep half of the whole time, however much work there is.
func (d Deadline) EndsFuzzing(work time.Duration) bool {
	reserve := min(d.length/12, time.Minute) + caution*work
	return d.IsSet() && d.Left() <= min(reserve, d.length/2-d.margin())
}

// Affordable lowers an estimate of work, so that fuzzers which began at some moment keep half of what was left then.
func (d Deadline) Affordable(work time.Duration, began time.Time) time.Duration {
	return min(work, (d.exit.Sub(began)-d.margin())/(2*caution))
}

// Enforce returns when run does, or else just before the deadline. Not every step can be cut short,
// and a starved machine makes any of them slow. The caller must then exit, which ends all that run has started.
func (d Deadline) Enforce(run func() error) error {
	if !d.IsSet() {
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

// ProcessStart is when the user's clock began. On a busy machine that is well before main.
func ProcessStart() time.Time {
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

// Await stops waiting for work when ctx ends. The work goes on until it notices, or the process exits.
func Await[T any](ctx context.Context, work func() (T, error)) (T, error) {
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
