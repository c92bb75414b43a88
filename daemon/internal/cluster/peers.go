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
	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/shmproto/status"
)

// hearPeers applies the other daemons' announcements.
func (s *session) hearPeers(ctx context.Context) error {
	watcher, err := s.bucket.WatchAll(ctx)
	if err != nil {
		return err
	}
	// The channel closes after ctx ends. Until then it must be drained, or its sender hangs.
	for entry := range watcher.Updates() {
		if entry == nil || entry.Key() == s.id {
			continue
		}
		if entry.Operation() != jetstream.KeyValuePut {
			s.peers.update(entry.Key(), nil)
		} else if latest, err := parseAnnouncement(entry.Value()); err != nil {
			s.skip(fmt.Sprint("announcement ", entry.Revision()), err)
		} else {
			s.hearRounds(latest) // before their claims go, or the seeds would be free for a moment
			s.peers.update(entry.Key(), latest)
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
			s.hearRounds(record)
		}
		return nil
	})
}

// peers is the other daemons of a campaign, with their claims.
type peers struct {
	link *link

	mu     sync.Mutex // never held over a call of the campaign, which calls the link
	byID   map[string]*peer
	claims map[campaign.Digest]int // how many of them are fuzzing each input
}

type peer struct {
	status.Peer
	claims []campaign.Digest
	picks  bool // it has claimed a seed; one whose fuzzers only observe gets no share
}

// update replaces what a daemon last announced; nil removes it.
func (p *peers) update(id string, latest *announcement) {
	p.mu.Lock()
	earlier := p.remove(id)
	changed := earlier.claims
	if latest != nil {
		now := &peer{
			Peer: status.Peer{
				ID: safetext.Text(id), Name: safetext.Text(cmp.Or(latest.Name, id)), Fuzzers: latest.Fuzzers,
				Seeds: latest.Seeds, LastSeen: time.Now(),
			},
			picks: earlier.picks || len(latest.Claims)+len(latest.Turns) > 0,
		}
		for _, digest := range latest.Claims {
			now.claims = append(now.claims, digest)
			p.claims[digest]++
		}
		p.byID[id] = now
		changed = slices.Concat(changed, now.claims)
	}
	p.mu.Unlock()
	p.link.exchange.Refresh(changed)
}

// remove returns what was known of a daemon, if anything. The caller holds mu.
func (p *peers) remove(id string) peer {
	known := p.byID[id]
	if known == nil {
		return peer{}
	}
	delete(p.byID, id)
	for _, digest := range known.claims {
		p.claims[digest]--
		if p.claims[digest] == 0 {
			delete(p.claims, digest)
		}
	}
	return *known
}

func (p *peers) claimed(seed []campaign.Digest) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(seed, func(digest campaign.Digest) bool { return p.claims[digest] > 0 })
}

// place numbers the daemons that pick in the order of their ids, as each of them does, and
// returns this one's number and how many there are.
func (p *peers) place() (place, daemons int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	daemons = 1
	for id, peer := range p.byID {
		if peer.picks {
			daemons++
			if id < p.link.id {
				place++
			}
		}
	}
	return place, daemons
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
	var ceased []campaign.Digest
	p.mu.Lock()
	for id, peer := range p.byID {
		if peer.LastSeen.Before(limit) {
			ceased = append(ceased, p.remove(id).claims...)
		}
	}
	p.mu.Unlock()
	p.link.exchange.Refresh(ceased)
}

func (p *peers) count() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.byID)
}

func (p *peers) list() (all []status.Peer, claims int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	all = []status.Peer{}
	for _, peer := range p.byID {
		all = append(all, peer.Peer)
	}
	slices.SortFunc(all, func(a, b status.Peer) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
	return all, len(p.claims)
}
