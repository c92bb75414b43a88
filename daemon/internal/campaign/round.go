package campaign

import (
	"time"

	"github.com/dsssched/dsssched/daemon/internal/store"
	"github.com/dsssched/dsssched/shmproto"
)

// Round is how a round ended, and what it cost and found.
type Round struct {
	Outcome shmproto.Outcome
	Entry   uint32 // read only for a round that the fuzzer chose itself
	Execs   uint64
	Time    time.Duration
	Finds   uint64
	Crashes uint64
}

// Done ends the round that began with a request; a fallback's number is 0. It ignores a lease
// that is not open. Only now is the seed's turn spent, so a pick that a crash cuts short is
// made again after the restart.
func (client *Client) Done(number uint64, round Round) {
	f := client.lock()
	var settled []endedPick
	_, open := f.leases[number]
	switch {
	case open:
		settled = f.noteEnd(f.end(number, round), round)
	case (number == 0 || number == f.chosen) && round.Outcome == shmproto.Fuzzed:
		f.chosen = 0
		f.recordOwn(round)
	}
	f.unlock()
	client.registry.tell(settled)
}

// end closes an open lease.
func (f *fuzzer) end(number uint64, round Round) Pick {
	l := f.leases[number]
	delete(f.leases, number)
	round = l.withoutPauses(round)
	l.Ended = time.Now() // under the lock, so that it precedes the seed's next pick
	if l.holdsSeed() {
		f.corpus.schedule.Release(l.seed)
	}
	if round.Outcome == shmproto.Abandoned {
		return l.Pick
	}
	switch {
	case l.Explore:
		f.explored += round.Time
	case l.unscored == nil:
		f.recordPick(l, round)
		f.unscored.earn(round.Time, len(f.entries))
	default:
		f.unscored.spend(l.unscored, round)
	}
	c := f.campaign
	if round.Outcome == shmproto.Fuzzed {
		f.tally.Fuzzed++
		c.summary.Fuzzed++
		f.noteFuzzed(l, round)
	} else {
		f.tally.Refused++
		c.summary.Refused++
	}
	c.saveSummary()
	return l.Pick
}

func (f *fuzzer) recordPick(l lease, round Round) {
	c, seed := f.campaign, f.corpus.seeds.At(l.seed)
	if seed.Picks == 0 {
		c.summary.SeedsPicked++
		for _, other := range c.fuzzers {
			if other.holds(l.seed) {
				other.neverPicked--
			}
		}
	}
	seed.Picks++
	seed.LastPicked = l.Began
	seed.Due = max(seed.Due, l.due)
	round.addTo(&seed.History)
	c.amend(l.seed)
	f.corpus.scheduler.NoteRound(round.Execs, round.Time)
	c.peers.Ended(seed.Digests, l.Cycle, historyOf(&seed.Seed))
}

// recordOwn counts a round that the fuzzer chose. It spends no turn of a cycle.
func (f *fuzzer) recordOwn(round Round) {
	c := f.campaign
	f.tally.OwnRounds++
	c.summary.OwnRounds++
	c.saveSummary()
	b, bound := f.entries[round.Entry]
	if !bound {
		return
	}
	seed := f.corpus.seeds.At(b.seed)
	seed.OwnRounds++
	round.addTo(&seed.History)
	c.amend(b.seed)
	c.peers.Ended(seed.Digests, 0, historyOf(&seed.Seed))
}

func (round Round) addTo(history *store.History) {
	history.Execs += round.Execs
	history.Spent += round.Time
	history.Finds += round.Finds
	history.Crashes += round.Crashes
}
