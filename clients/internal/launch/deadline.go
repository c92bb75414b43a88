package launch

import (
	"context"
	"time"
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

func (d deadline) margin() time.Duration { return min(time.Second+d.length/40, 10*time.Second) }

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
	const caution = 2 // the estimate comes from earlier work, and the machine may be busier now
	reserve := min(d.length/12, time.Minute) + caution*work
	return d.isSet() && d.left() <= min(reserve, d.length/2-d.margin())
}
