package dss

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dsssched/dsssched/shmproto"
)

// ErrNoPick is Next's way to say "choose yourself, this once": the daemon asked
// for that, or is absent, or did not answer in time.
var ErrNoPick = errors.New("dss: no pick; use the fuzzer's own order")

// Pick is the entry to fuzz in one round. If the daemon chose it, other fuzzers
// avoid it until Done or Refuse.
type Pick struct {
	Entry uint32
	Score float64
	// Limit, unless it is 0, is the longest that the round should last.
	Limit time.Duration
	// Own says that the daemon did not choose the entry. Only NextOr sets it.
	Own bool
	// Explore says that the picks have stalled, and that this round is for fuzzing a small part of the
	// queue afresh. The entry only stands as the parent of its finds. It takes Options.Explores.
	Explore bool

	partners shmproto.Partners
	donors   shmproto.Partners
	link     *link
	lease    uint64 // 0 if the daemon was not asked, or did not answer
}

// Partners returns entries whose coverage is near the pick's, nearest first. The bytes
// that they lack are good places to edit. There may be none.
func (p Pick) Partners() []uint32 { return p.partners.Entries() }

// Donors returns entries to cross the pick with: those that the daemon names, or else the partners.
func (p Pick) Donors() []uint32 { return cmp.Or(p.donors, p.partners).Entries() }

// Round is what fuzzing one pick cost and found. Leave out other fuzzers' inputs
// that were run meanwhile.
type Round struct {
	Execs   uint64
	Time    time.Duration
	Finds   uint64 // new queue entries
	Crashes uint64 // saved
}

const (
	// A backlog up to shortBacklog is scored in far less time than a round takes, so
	// Next lets it land, and a fresh find competes for the very next pick.
	shortBacklog = 64
	// firstLimit bounds the rounds before the daemon's first answer, so that it is soon
	// asked again.
	firstLimit = time.Second
	// longestLimit keeps a daemon's number from overflowing a Duration.
	longestLimit = 24 * time.Hour
)

// Next asks which entry to fuzz. It returns within Options.Patience, and at once
// while the daemon is absent or still owes an earlier answer.
func (c *Client) Next(ctx context.Context) (Pick, error) {
	pick, err := c.ask(ctx)
	if err == nil && pick.Own {
		return Pick{}, ErrNoPick
	}
	return pick, err
}

// NextOr is Next, but where that returns ErrNoPick it calls own for the entry. Such
// a round has a limit too, and Done adds it to the seed's history. NextOr also gives
// their turns to the entries that Publish found to be past a limit.
func (c *Client) NextOr(ctx context.Context, own func() (entry uint32)) (Pick, error) {
	if pick, due := c.withheldTurn(ctx); due {
		return pick, nil
	}
	pick, err := c.ask(ctx)
	if err == nil && pick.Own {
		pick.Entry = own()
	}
	return pick, err
}

func (c *Client) withheldTurn(ctx context.Context) (pick Pick, due bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.link.responsive() || c.usable(ctx) != nil {
		return Pick{}, false // the fuzzer's own order knows every entry
	}
	entry, due := c.queue.withheldTurn()
	return Pick{Entry: entry, Limit: c.limit, Own: true}, due
}

// ask returns the daemon's pick, or else an own one that lacks its entry.
func (c *Client) ask(ctx context.Context) (Pick, error) {
	patient, cancel := context.WithTimeout(ctx, c.options.Patience)
	defer cancel()
	_ = c.awaitBriefly(patient, c.options.Patience/5, func() bool {
		return !c.link.responsive() || c.queue.backlog() == 0 || c.queue.backlog() > shortBacklog
	})

	c.mu.Lock()
	link := c.link
	request := shmproto.Message{Op: shmproto.OpNext, Partial: c.queue.backlog() > 0, Explore: c.options.Explores}
	worthAsking := c.usable(ctx) == nil && link.responsive()
	c.mu.Unlock()
	var answer shmproto.Message
	if worthAsking {
		c.sendNews()
		answer = c.call(patient, link, request)
	}

	pick, err := c.accept(ctx, link, answer)
	if answer.Op == shmproto.OpPick && pick.lease == 0 { // its retraction is still on the way
		link.abandon(answer.ID)
	}
	return pick, err
}

// accept turns the answer to "next", which is zero if none came, into a Pick.
func (c *Client) accept(ctx context.Context, link *link, answer shmproto.Message) (Pick, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	answered := answer.Op == shmproto.OpPick || answer.Op == shmproto.OpChoose
	if answered {
		c.limit = time.Duration(min(answer.Micros, micros(longestLimit))) * time.Microsecond
	}
	if answer.Op == shmproto.OpPick && c.queue.holds(answer.Entry) {
		c.stats.Picks++
		return Pick{
			Entry: uint32(answer.Entry), Score: answer.Score, Limit: c.limit, Explore: answer.Explore,
			partners: c.held(answer.Partners), donors: c.held(answer.Donors), link: link, lease: answer.ID,
		}, nil
	}
	if err := c.usable(ctx); err != nil {
		return Pick{}, err
	}
	if !answered && c.options.Socket != "" {
		c.stats.Fallbacks++
	}
	pick := Pick{Limit: c.limit, Own: true, link: link}
	if answer.Op == shmproto.OpChoose {
		pick.lease = answer.ID
	}
	return pick, nil
}

// held leaves out entries whose retraction is still on its way to the daemon.
func (c *Client) held(list shmproto.Partners) shmproto.Partners {
	gone := func(entry uint32) bool { return !c.queue.holds(uint64(entry)) }
	return shmproto.MakePartners(slices.DeleteFunc(list.Entries(), gone))
}

// Done ends a round that was fuzzed. It does nothing for a Pick that came from
// neither Next nor NextOr, or came with an error, so a fuzzer may call it after
// every round. A round's end is reported even if ctx has ended; the error is then ctx's.
func (c *Client) Done(ctx context.Context, pick Pick, round Round) error {
	return c.end(ctx, pick, shmproto.Fuzzed, round)
}

// Refuse ends a pick that the fuzzer will not fuzz now. The seed comes up again in
// the next cycle; Retract stops that.
func (c *Client) Refuse(ctx context.Context, pick Pick) error {
	return c.end(ctx, pick, shmproto.Refused, Round{})
}

func (c *Client) end(ctx context.Context, pick Pick, outcome shmproto.Outcome, round Round) error {
	done := shmproto.Message{
		Op: shmproto.OpDone, Lease: pick.lease, Outcome: outcome,
		Execs: round.Execs, Micros: micros(round.Time), Finds: round.Finds, Crashes: round.Crashes,
	}
	c.mu.Lock()
	tell := pick.link != nil
	if pick.Own { // nothing is leased, so the daemon can do without
		done.Entry = uint64(pick.Entry)
		tell = outcome == shmproto.Fuzzed && pick.link.responsive() && c.queue.holds(done.Entry)
	}
	err := c.usable(ctx)
	c.mu.Unlock()
	if tell {
		pick.link.send(done)
	}
	return err
}

func (l *link) abandon(lease uint64) {
	l.send(shmproto.Message{Op: shmproto.OpDone, Lease: lease, Outcome: shmproto.Abandoned})
}
