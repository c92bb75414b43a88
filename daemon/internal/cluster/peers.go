package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/daemon/internal/safetext"
	"github.com/dsssched/dsssched/daemon/internal/status"
)

// hearPeers applies the other daemons' announcements.
func (s *session) hearPeers(ctx context.Context) error {
	watcher, err := s.bucket.WatchAll(ctx)
	if err != nil {
		return err
	}
	// The channel closes after ctx ends. Until then it must be drained, or its sender hangs.
	for entry := range watcher.Updates() {
		if entry == nil || entry.Key() == s.node.id {
			continue
		}
		if entry.Operation() != jetstream.KeyValuePut {
			s.peers.update(entry.Key(), nil)
		} else if news, err := parseAnnouncement(entry.Value()); err != nil {
			s.skip(fmt.Sprint("announcement ", entry.Revision()), err)
		} else {
			s.spend(news.Turns) // before their claims go, or the seeds would be free for a moment
			s.peers.update(entry.Key(), news)
		}
	}
	return cmp.Or(ctx.Err(), errors.New("the watch on its peers has ended"))
}

// hearTurns applies the logged turns, which go back to before this daemon joined.
func (s *session) hearTurns(ctx context.Context) error {
	return follow(ctx, s.turns, 1, func(message jetstream.Msg, metadata *jetstream.MsgMetadata) error {
		if record, err := parseAnnouncement(message.Data()); err != nil {
			s.skip(fmt.Sprint("turns ", metadata.Sequence.Stream), err)
		} else {
			s.spend(record.Turns)
		}
		return nil
	})
}

func (s *session) spend(taken turns) {
	for digest, cycle := range taken {
		s.exchange.Spend(digest, cycle)
	}
}

// peers is the other daemons of a campaign, and keeps its claims and shares in step with them.
type peers struct {
	exchange *campaign.Exchange
	ownID    string

	changing sync.Mutex       // held from a change until the campaign has it; taken first
	mu       sync.Mutex       // never held over a call of the campaign, which calls the Node
	byID     map[string]*peer // changed under both
}

type peer struct {
	status.Peer
	claims []campaign.Digest
	picks  bool // it has claimed a seed; one whose fuzzers only observe gets no share
}

// update replaces what a daemon last announced; nil removes it.
func (p *peers) update(id string, news *announcement) {
	p.changing.Lock()
	defer p.changing.Unlock()
	var earlier, now peer
	p.mu.Lock()
	if known := p.byID[id]; known != nil {
		earlier = *known
	}
	if delete(p.byID, id); news != nil {
		now.Peer = status.Peer{
			ID: safetext.Text(id), Name: safetext.Text(cmp.Or(news.Name, id)), Fuzzers: news.Fuzzers, Seeds: news.Seeds, LastSeen: time.Now(),
		}
		for _, digest := range news.Claims {
			now.claims = append(now.claims, digest)
		}
		now.picks, p.byID[id] = earlier.picks || len(news.Claims)+len(news.Turns) > 0, &now
	}
	p.mu.Unlock()
	if p.exchange.Claim(now.claims, earlier.claims); now.picks != earlier.picks {
		p.divide()
	}
}

// divide numbers the daemons in the order of their ids, as each of them does. The
// caller holds changing.
func (p *peers) divide() {
	place, daemons := 0, 1
	for id, peer := range p.byID {
		if peer.picks {
			if daemons++; id < p.ownID {
				place++
			}
		}
	}
	p.exchange.Divide(place, daemons)
}

// keepExpiring removes daemons that have gone quiet, and all once ctx ends. The bucket
// drops their values without a word, and may be out of reach, so this goes by the
// local clock; machines' clocks need not agree.
func (p *peers) keepExpiring(ctx context.Context, t timing) {
	for ctx.Err() == nil {
		sleep(ctx, t.tick)
		p.removeUnseenSince(time.Now().Add(-t.expiry))
	}
	p.removeUnseenSince(time.Now().Add(time.Hour))
}

func (p *peers) removeUnseenSince(limit time.Time) {
	p.changing.Lock()
	defer p.changing.Unlock()
	var ceased []campaign.Digest
	p.mu.Lock()
	for id, peer := range p.byID {
		if peer.LastSeen.Before(limit) {
			ceased = append(ceased, peer.claims...)
			delete(p.byID, id)
		}
	}
	p.mu.Unlock()
	p.exchange.Claim(nil, ceased)
	p.divide()
}

func (p *peers) count() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.byID)
}

func (p *peers) list() (all []status.Peer, claims int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	all, claimed := []status.Peer{}, map[campaign.Digest]bool{}
	for _, peer := range p.byID {
		all = append(all, peer.Peer)
		for _, digest := range peer.claims {
			claimed[digest] = true
		}
	}
	slices.SortFunc(all, func(a, b status.Peer) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return all, len(claimed)
}
