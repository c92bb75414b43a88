package dss

import (
	"time"

	"github.com/dsssched/dsssched/shmproto"
)

// Activity is what a fuzzer has done since Attach. Its counts and times are running
// totals, and never fall.
type Activity struct {
	Execs          uint64
	Crashes, Hangs uint64        // saved
	Imports        uint64        // other fuzzers' inputs that were added to the queue
	Time           time.Duration // spent fuzzing, without the dry run
	Steered        time.Duration // the part of Time in rounds that the daemon picked

	Queued   int  // entries that the fuzzer could fuzz now
	Starting bool // it is still running its seeds for the first time
}

// reports is what the fuzzer last said of itself, and what the daemon has heard.
type reports struct {
	latest, sent  Activity
	sentFallbacks uint64
}

// Report tells the daemon how the fuzzer fares. Call it about once a second, in the
// dry run too, and once more before Close. Call it from the loop that runs the
// target: the daemon takes silence for a frozen fuzzer. What an absent daemon misses
// goes with a later report.
func (c *Client) Report(activity Activity) {
	c.mu.Lock()
	c.reports.latest = activity
	c.mu.Unlock()
	c.sendReport()
}

// sendNews sends a report only if the daemon has missed something.
func (c *Client) sendNews() {
	c.mu.Lock()
	news := c.reports.latest != c.reports.sent || c.stats.Fallbacks != c.reports.sentFallbacks
	c.mu.Unlock()
	if news {
		c.sendReport()
	}
}

func (c *Client) sendReport() {
	c.mu.Lock()
	link := c.link
	if !link.responsive() {
		c.mu.Unlock()
		return
	}
	report := c.reports.take(c.stats.Fallbacks)
	c.mu.Unlock()
	link.send(report)
}

// take returns a report of all that has happened since the last one.
func (r *reports) take(fallbacks uint64) shmproto.Message {
	now, before := r.latest, r.sent
	report := shmproto.Message{
		Op:        shmproto.OpReport,
		Fallbacks: growth(r.sentFallbacks, fallbacks),
		Execs:     growth(before.Execs, now.Execs),
		Crashes:   growth(before.Crashes, now.Crashes),
		Hangs:     growth(before.Hangs, now.Hangs),
		Imports:   growth(before.Imports, now.Imports),
		Micros:    growth(micros(before.Time), micros(now.Time)),
		Steered:   growth(micros(before.Steered), micros(now.Steered)),
		Queued:    uint64(max(now.Queued, 0)),
		Starting:  now.Starting,
	}
	r.sent = now
	r.sentFallbacks = fallbacks
	return report
}

func growth(before, now uint64) uint64 { return now - min(before, now) }

func micros(d time.Duration) uint64 { return uint64(max(d.Microseconds(), 0)) }
