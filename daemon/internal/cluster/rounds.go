package cluster

import (
	"hash/crc32"
	"maps"
	"slices"
	"sync"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/daemon/policy"
)

// maxForeignInputs bounds the inputs whose rounds elsewhere are remembered.
const maxForeignInputs = 4 << 20

// rounds is the rounds that machines have finished: the others', and this one's until they
// are taken to be announced. The inputs need not be seeds here.
type rounds struct {
	mu        sync.Mutex
	elsewhere map[campaign.Digest]*foreignRounds
	unsent    news
}

type foreignRounds struct {
	turn     uint32
	machines []machineWork
}

type machineWork struct {
	machine int64
	work    work
}

// news is the inputs that have had a round here.
type news map[hexDigest]ownRounds

type ownRounds struct {
	turn uint32 // or 0 if the fuzzers chose them all
	work work
}

func (n news) add(later news) {
	for digest, r := range later {
		n[digest] = ownRounds{max(n[digest].turn, r.turn), r.work}
	}
}

// some returns an announcement of as much as one message takes.
func (n news) some(machine int64) announcement {
	if len(n) == 0 {
		return announcement{}
	}
	a := announcement{Turns: turns{}, Work: map[hexDigest]work{}, Machine: machine}
	for digest, r := range n {
		a.Work[digest] = r.work
		if r.turn > 0 {
			a.Turns[digest] = r.turn
		}
		if len(a.Work) == maxWork {
			break
		}
	}
	return a
}

func (r *rounds) note(digest campaign.Digest, turn uint32, here policy.History) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unsent.add(news{digest: {turn, workOf(here)}})
}

func (r *rounds) take() (finished news) {
	r.mu.Lock()
	defer r.mu.Unlock()
	finished, r.unsent = r.unsent, news{}
	return finished
}

// of sums up the other machines' rounds on a seed.
func (r *rounds) of(seed []campaign.Digest) (elsewhere campaign.Elsewhere) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, digest := range seed {
		if known := r.elsewhere[digest]; known != nil {
			elsewhere.Turn = max(elsewhere.Turn, known.turn)
			for _, m := range known.machines {
				elsewhere.History = elsewhere.History.Plus(m.work.history())
			}
		}
	}
	return elsewhere
}

// hear takes in an announcement's rounds, and returns the inputs that they were on.
func (r *rounds) hear(a *announcement) (digests []campaign.Digest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for digest, turn := range a.Turns {
		known := r.entry(digest)
		known.turn = max(known.turn, turn)
		digests = append(digests, digest)
	}
	for digest, w := range a.Work {
		known := r.entry(digest)
		i := slices.IndexFunc(known.machines, func(m machineWork) bool { return m.machine == a.Machine })
		if i < 0 {
			known.machines = append(known.machines, machineWork{a.Machine, w})
		} else if w.history().Rounds > known.machines[i].work.history().Rounds {
			known.machines[i].work = w
		}
		if a.Turns[digest] == 0 {
			digests = append(digests, digest)
		}
	}
	return digests
}

func (r *rounds) entry(digest campaign.Digest) *foreignRounds {
	known := r.elsewhere[digest]
	if known == nil {
		known = &foreignRounds{}
		if len(r.elsewhere) < maxForeignInputs {
			r.elsewhere[digest] = known
		}
	}
	return known
}

// machine identifies this machine's work, and stays the same over a restart, so that the daemon knows its
// own in the stream of turns. The host's name is part of it because a state folder may be copied to many.
func (l *link) machine() int64 {
	return l.exchange.Created.UnixNano() ^ int64(crc32.ChecksumIEEE([]byte(l.node.name)))
}

// hearRounds gives the campaign another daemon's finished rounds.
func (l *link) hearRounds(a *announcement) {
	if a.Machine == l.machine() {
		a.Work = nil
	}
	if len(a.Turns) > 0 {
		l.exchange.Reach(slices.Max(slices.Collect(maps.Values(a.Turns))))
	}
	l.exchange.Refresh(l.rounds.hear(a))
}
