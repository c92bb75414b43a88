package cluster

import (
	"context"
	"slices"
	"time"
)

// announcementBudget is the announcements a second that the server is to deliver for
// one campaign. Each of n daemons hears all n, so each may speak budget/n² times.
const announcementBudget = 20_000

// announcer tells the other daemons what is being fuzzed here, and what has been.
type announcer struct {
	*session
	claims              []hexDigest // as last announced
	fuzzers             int
	announced, loggedAt time.Time
}

// keepAnnouncing runs until the campaign is deserted. A new claim goes out at once:
// until it arrives, others may pick the same seed. The end of a claim can wait.
func (s *session) keepAnnouncing(ctx context.Context) {
	a := &announcer{session: s}
	tick := time.NewTicker(s.node.timing.tick)
	defer tick.Stop()
	for ctx.Err() == nil {
		last := s.deserted()
		daemons := time.Duration(s.peers.count() + 1)
		pause := min(daemons*daemons*time.Second/announcementBudget, s.node.timing.refresh)
		began := time.Now()
		err := a.announce(ctx)
		if err == nil && (last || time.Since(a.loggedAt) >= max(s.node.timing.tick, 10*pause)) {
			err = a.logTurns(ctx)
		}
		s.noteWrite(ctx, "announce", "cannot share its claims", err)
		if last {
			_ = s.bucket.Delete(ctx, s.id) // failing that, it expires
			return
		}
		s.pause(ctx, pause-time.Since(began))
		select {
		case <-s.picked:
		case <-tick.C:
		case <-s.exchange.Deserted:
		case <-ctx.Done():
		}
	}
}

// announce updates this daemon's value in the bucket, if it is out of date or getting old.
func (a *announcer) announce(ctx context.Context) error {
	finished := a.rounds.take()
	a.unannounced.add(finished)
	a.unlogged.add(finished)
	latest := a.unannounced.some(a.machine())
	fuzzers, seeds, leased := a.exchange.Census()
	latest.Name, latest.Fuzzers, latest.Seeds = a.node.name, fuzzers, seeds
	for _, seed := range leased[:min(len(leased), maxClaims)] {
		latest.Claims = append(latest.Claims, hexDigest(a.ledger.name(seed)))
	}
	slices.SortFunc(latest.Claims, func(x, y hexDigest) int { return slices.Compare(x[:], y[:]) })
	isUnchanged := len(latest.Work) == 0 && slices.Equal(latest.Claims, a.claims) && latest.Fuzzers == a.fuzzers
	if isUnchanged && time.Since(a.announced) < a.node.timing.refresh {
		return nil
	}
	if _, err := a.bucket.Put(ctx, a.id, latest.encode()); err != nil {
		a.announced = time.Time{} // it may have arrived even so
		return err
	}
	a.claims, a.fuzzers, a.announced = latest.Claims, latest.Fuzzers, time.Now()
	clear(a.unannounced) // what did not fit reaches the others through logTurns
	return nil
}

// logTurns adds finished turns to their stream, for daemons that are not listening now.
func (a *announcer) logTurns(ctx context.Context) error {
	for len(a.unlogged) > 0 {
		record := a.unlogged.some(a.machine())
		if _, err := a.js.Publish(ctx, a.names.turnSubject, record.encode()); err != nil {
			return err
		}
		for digest := range record.Work {
			delete(a.unlogged, digest)
		}
		a.loggedAt = time.Now()
	}
	return nil
}
