package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/daemon/internal/wake"
	"github.com/dsssched/dsssched/daemon/policy"
)

// tally counts a campaign's exchange; status.ClusterCampaign says what each is.
type tally struct {
	published, imported, skipped, lag atomic.Uint64
	sent                              atomic.Int64 // seeds known to be in the stream
}

// link is a campaign's exchange from its first client to its last. It is the campaign's
// campaign.Peers: its methods for that only touch tables, each under a lock of its own.
type link struct {
	*member
	node     *Node
	exchange *campaign.Exchange
	names    names
	ledger   ledger
	peers    peers
	rounds   rounds

	found, picked wake.Bell // a seed was added; a lease began

	// One session at a time uses these.
	ledgerStreams *streams // as they were opened when the ledger was begun
	stalledAt     uint64   // the message whose object last failed to arrive
	// The rounds finished here that the bucket and the stream of turns have yet to get.
	unannounced, unlogged news
}

func openLink(n *Node, m *member) (l *link, err error) {
	l = &link{
		member: m, node: n, found: wake.New(), picked: wake.New(), unannounced: news{}, unlogged: news{},
		rounds: rounds{elsewhere: map[campaign.Digest]*foreignRounds{}, unsent: news{}},
	}
	l.peers = peers{link: l, byID: map[string]*peer{}, claims: map[campaign.Digest]int{}}
	l.ledger.forget()
	if l.exchange, err = n.campaigns.Exchange(m.build, l); err != nil {
		return nil, err
	}
	l.names = namesOf(l.exchange.Alias, l.exchange.Group)
	return l, nil
}

// Found and Began wake the writers.
func (l *link) Found() { l.found.Ring() }
func (l *link) Began() { l.picked.Ring() }

// Elsewhere joins what is known under each of a seed's names.
func (l *link) Elsewhere(seed []campaign.Digest) campaign.Elsewhere {
	elsewhere := l.rounds.of(seed)
	elsewhere.Claimed = l.peers.claimed(seed)
	return elsewhere
}

// Ended keeps a round for the next announcement.
func (l *link) Ended(seed []campaign.Digest, turn uint32, here policy.History) {
	l.rounds.note(l.ledger.name(seed), turn, here)
}

// run returns once the campaign is deserted and its last finds are out, or cannot be.
func (l *link) run(ctx context.Context) {
	ctx, stop := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	background.Go(func() { l.peers.keepExpiring(ctx, l.node.timing) })
	background.Go(func() {
		select {
		case <-l.exchange.Deserted:
			sleep(ctx, l.node.timing.farewell)
			stop()
		case <-ctx.Done():
		}
	})
	for retry := (backoff{longest: l.node.timing.retry}); ctx.Err() == nil; retry.wait(ctx) {
		c := l.node.awaitConnection(ctx, l.exchange.Deserted)
		if c == nil {
			return
		}
		began := time.Now()
		switch err := l.runSession(ctx, c); {
		case err == nil:
			return
		case errors.Is(err, errReplaced):
			l.node.log.Warn("NATS has lost part of a campaign; filling it again", "build", l.build, "cause", err)
			l.ledger.forget()
			l.sent.Store(0)
		case ctx.Err() == nil && c.alive.Err() == nil:
			l.warn("join", "is not being shared", c.explain(err))
			if l.deserted() {
				return
			}
		}
		retry.resetAfter(began)
	}
}

// pause waits, but not beyond the moment when the campaign's last fuzzer leaves.
func (l *link) pause(ctx context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-l.exchange.Deserted:
	case <-ctx.Done():
	}
}

// deserted reports whether the campaign's last fuzzer has left.
func (l *link) deserted() bool {
	select {
	case <-l.exchange.Deserted:
		return true
	default:
		return false
	}
}

// warn puts a warning about one activity into the status, or with a nil error takes it out.
func (l *link) warn(activity, consequence string, err error) {
	if err != nil {
		err = fmt.Errorf("campaign %.12s %s: %w", l.build, consequence, err)
	}
	l.troubles.Condition("nats "+activity, err)
}

// skip counts a message that is of no use.
func (l *link) skip(what string, reason error) {
	if n := l.skipped.Add(1); n&(n-1) == 0 { // only the powers of two are logged
		l.node.log.Warn("skipped a corrupt or foreign message", "build", l.build, "message", what, "reason", reason,
			"so_far", n)
	}
}
