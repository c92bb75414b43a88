package dss

import (
	"context"
	"errors"
	"time"

	"github.com/dsssched/dsssched/shmproto"
)

// ErrNoPick is Next's way to say "choose yourself, this once": the daemon asked
// for that, or is absent, or did not answer in time.
var ErrNoPick = errors.New("dss: no pick; use the fuzzer's own order")

// Pick is a seed that the daemon chose. Other fuzzers avoid it until Done or Refuse.
type Pick struct {
	Entry uint32
	Score float64

	link  *link
	lease uint64
}

// Round is what fuzzing one pick cost and found.
type Round struct {
	Execs uint64
	Time  time.Duration
	Finds uint64 // new queue entries
}

// A backlog up to shortBacklog is scored in far less time than a round takes, so
// Next lets it land, and a fresh find competes for the very next pick.
const shortBacklog = 64

// Next asks which entry to fuzz. It returns within Options.Patience, and at once
// while the daemon is absent or still owes an earlier answer.
func (c *Client) Next(ctx context.Context) (Pick, error) {
	patient, cancel := context.WithTimeout(ctx, c.options.Patience)
	defer cancel()
	_ = c.awaitBriefly(patient, c.options.Patience/5, func() bool {
		return c.link == nil || c.link.overdue > 0 || c.queue.backlog() == 0 || c.queue.backlog() > shortBacklog
	})

	c.mu.Lock()
	link, partial, err := c.link, c.queue.backlog() > 0, c.usable(ctx)
	ask := err == nil && link != nil && link.overdue == 0
	c.mu.Unlock()
	var answer shmproto.Message
	if ask {
		c.reportFallbacks(link)
		answer = c.call(patient, link, shmproto.Message{Op: shmproto.OpNext, Partial: partial})
	}

	pick := Pick{Entry: uint32(answer.Entry), Score: answer.Score, link: link, lease: answer.ID}
	c.mu.Lock()
	picked := answer.Op == shmproto.OpPick
	held := picked && c.queue.holds(answer.Entry)
	if err = c.usable(ctx); held {
		c.stats.Picks++
	} else if err == nil && !picked && answer.Op != shmproto.OpChoose && c.options.Socket != "" {
		c.stats.Fallbacks++
	}
	c.mu.Unlock()
	if held {
		return pick, nil
	} else if picked { // its retraction is still on the way
		link.end(pick.lease, shmproto.Abandoned, Round{})
	}
	if err != nil {
		return Pick{}, err
	}
	return Pick{}, ErrNoPick
}

// Done ends a pick that was fuzzed. It does nothing for a Pick that did not come
// from the daemon, so a fuzzer may call it after every round. A round's end is
// reported even if ctx has ended; the error is then ctx's.
func (c *Client) Done(ctx context.Context, pick Pick, round Round) error {
	return c.end(ctx, pick, shmproto.Fuzzed, round)
}

// Refuse ends a pick that the fuzzer will not fuzz now. The seed comes up again in
// the next cycle; Retract stops that.
func (c *Client) Refuse(ctx context.Context, pick Pick) error {
	return c.end(ctx, pick, shmproto.Refused, Round{})
}

func (c *Client) end(ctx context.Context, pick Pick, outcome shmproto.Outcome, round Round) error {
	if pick.link != nil {
		pick.link.end(pick.lease, outcome, round)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.usable(ctx)
}

func (l *link) end(lease uint64, outcome shmproto.Outcome, round Round) {
	l.send(shmproto.Message{
		Op: shmproto.OpDone, Lease: lease, Outcome: outcome,
		Execs: round.Execs, Micros: uint64(max(round.Time.Microseconds(), 0)), Finds: round.Finds,
	})
}

func (c *Client) reportFallbacks(link *link) {
	c.mu.Lock()
	fresh := c.stats.Fallbacks - c.reported
	c.reported = c.stats.Fallbacks
	c.mu.Unlock()
	if fresh > 0 {
		link.send(shmproto.Message{Op: shmproto.OpReport, Fallbacks: fresh})
	}
}
