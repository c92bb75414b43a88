package campaign

import (
	"fmt"
	"time"

	"github.com/dsssched/dsssched/daemon/policy"
	"github.com/dsssched/dsssched/shmproto"
)

// Pick is a seed chosen for one client.
type Pick struct {
	Build, Client string
	Entry         uint32
	Name          string // of the client's queue file
	Digest        Digest
	Score         float64
	Terms         policy.Terms // of the score under auto
	Arm           string       // auto, or the control whose turn it is
	Explore       bool         // the round goes to the client's explorer, and not to the seed
	Length        uint32
	Cycle         uint32        // counted from 1; without cycles, which of the seed's rounds this is
	Limit         time.Duration // on the round, or 0
	Partners      []uint32      // the client's entries that guide its mutation, nearest first
	Donors        []uint32      // those to cross it with, if they are not the partners
	Began, Ended  time.Time
	Yield
}

type lease struct {
	Pick
	seed     int
	due      uint32
	unscored *unscoredEntry // in place of a seed
	paused   time.Duration  // see [fuzzer.hear]
}

// holdsSeed reports whether the lease keeps other fuzzers off its seed, and its round counts for that.
func (l *lease) holdsSeed() bool { return l.unscored == nil && !l.Explore }

// Next leases the best seed that the client holds, under the given number. It
// returns no pick if the client should choose for itself: it holds no scored seed,
// or it is still sending seeds (partial) and the cycle would end without them.
func (client *Client) Next(number uint64, partial bool) (*Pick, error) {
	f := client.lock()
	defer f.unlock()
	if _, open := f.leases[number]; open {
		return nil, fmt.Errorf("%w: request number %d already names an open lease", shmproto.ErrMalformed, number)
	} else if len(f.leases) >= shmproto.MaxLeases {
		return nil, fmt.Errorf("%w: the client has %d open picks; end each with done", shmproto.ErrLimit, len(f.leases))
	}
	f.noteRequest()
	l, ok := f.choose(partial)
	if !ok {
		f.chosen = number
		return nil, nil
	}
	c := f.campaign
	l.Build, l.Client, l.Began = c.build, f.hello.Name, time.Now()
	f.leases[number] = l
	f.tally.Picks++
	f.pickedBytes += uint64(l.Length)
	f.health.lastPick = l.Began
	c.summary.Picks++
	c.summary.PickedBytes += uint64(l.Length)
	c.saveSummary()
	return &l.Pick, nil
}

// OwnLimit returns how long a round may last that the client chooses itself, or 0.
func (client *Client) OwnLimit() time.Duration { return client.registry.ownLimit }

func (f *fuzzer) choose(partial bool) (l lease, ok bool) {
	if f.queue == nil {
		return l, false
	}
	if f.unscored.due() || len(f.entries) == 0 && f.unscored.line.Len() > 0 {
		e := f.unscored.next()
		pick := Pick{
			Entry: e.entry, Name: e.name, Digest: e.digest, Length: e.length,
			Cycle: uint32(e.history.Rounds) + 1, Limit: f.corpus.scheduler.Limit(e.history),
		}
		return lease{Pick: pick, unscored: e}, true
	}
	id, ok := f.corpus.scheduler.Due(f.queue, partial || f.awaitsScores())
	if !ok {
		return l, false
	}
	if f.explores {
		if limit := f.corpus.scheduler.Explore(id); limit > 0 {
			return f.beginExploring(id, limit), true
		}
	}
	return f.begin(f.divide(id)), true
}

// AllowExploring says that the client has an explorer.
func (client *Client) AllowExploring() {
	f := client.lock()
	defer f.unlock()
	f.explores = true
}

// beginExploring leases no seed. It names one, which the round's finds will have for their parent.
func (f *fuzzer) beginExploring(id int, limit time.Duration) lease {
	seed, entry := f.corpus.seeds.At(id), f.entryOf(id)
	return lease{Pick: Pick{
		Entry: entry, Name: f.entries[entry].name, Digest: seed.Digests[0], Length: seed.Length,
		Limit: limit, Explore: true, Arm: "explorer",
	}}
}

// divide lets the Peers put one of the best seed's rivals in its place.
func (f *fuzzer) divide(best int) int {
	set, peers := &f.corpus.seeds, f.campaign.peers
	length := peers.Shortlist(set.At(best).Digests)
	if length < 2 {
		return best
	}
	rivals := f.queue.Rivals(length)
	forms := make([][]Digest, len(rivals))
	for i, id := range rivals {
		forms[i] = set.At(id).Digests
	}
	return rivals[peers.Choose(forms)]
}

func (f *fuzzer) begin(id int) lease {
	c, corp := f.campaign, f.corpus
	seed, entry, turn := corp.seeds.At(id), f.entryOf(id), corp.scheduler.Begin(f.queue, id)
	pick := Pick{
		Entry: entry, Name: f.entries[entry].name, Digest: seed.Digests[0], Score: turn.Score, Length: seed.Length,
		Cycle: turn.Number, Limit: corp.scheduler.Limit(historyOf(&seed.Seed)),
		Partners: f.entriesOf(turn.Partners), Donors: f.entriesOf(turn.Donors), Terms: turn.Terms, Arm: turn.Arm,
	}
	corp.schedule.Lease(id)
	c.summary.Cycle = max(c.summary.Cycle, turn.Number-1)
	c.peers.Began()
	return lease{Pick: pick, seed: id, due: turn.Due}
}

// entriesOf leaves out the seeds that the fuzzer does not hold.
func (f *fuzzer) entriesOf(ids []int) (entries []uint32) {
	for _, id := range ids {
		if f.holds(id) {
			entries = append(entries, f.entryOf(id))
		}
	}
	return entries
}
