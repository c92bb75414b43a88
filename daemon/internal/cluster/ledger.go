package cluster

import (
	"slices"
	"sync"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
)

// ledger is what a link knows of the stream of inputs. An input counts as being there
// only once it has been read back, so whatever the server loses is sent again, and a
// restarted daemon needs no record of what it had sent.
type ledger struct {
	mu      sync.Mutex
	last    position // of the last message read
	present map[campaign.Digest]struct{}
	// spoiled has the last message under each subject that holds only corrupt ones.
	spoiled map[campaign.Digest]uint64
	own     map[campaign.Digest]struct{} // sent from here, and not yet read back
}

// position identifies a message. Its number alone does not: a server that has lost
// the end of a stream gives the numbers out again.
type position struct {
	sequence uint64
	stored   time.Time
}

func (l *ledger) forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last = position{}
	l.present = map[campaign.Digest]struct{}{}
	l.spoiled = map[campaign.Digest]uint64{}
	l.own = map[campaign.Digest]struct{}{}
}

func (l *ledger) position() position {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last
}

func (l *ledger) advance(to position) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last = to
}

// known reports whether an input was read before, or was sent from here.
func (l *ledger) known(digest campaign.Digest) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, own := l.own[digest]
	return own || l.isPresent(digest)
}

// name returns the digest by which other machines know a seed. That need not be its first
// one here, where it may have been trimmed before the daemon saw it.
func (l *ledger) name(forms []campaign.Digest) campaign.Digest {
	l.mu.Lock()
	defer l.mu.Unlock()
	return forms[max(0, slices.IndexFunc(forms, l.isPresent))]
}

func (l *ledger) isPresent(digest campaign.Digest) bool {
	_, present := l.present[digest]
	return present
}

func (l *ledger) notePresent(digest campaign.Digest) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.present[digest] = struct{}{}
	delete(l.spoiled, digest)
	delete(l.own, digest)
}

func (l *ledger) noteSpoiled(digest campaign.Digest, sequence uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.isPresent(digest) {
		l.spoiled[digest] = sequence
	}
}

// wants reports whether the stream lacks every form of a seed. If so, it notes that the first form is
// on its way. after is the last message under that form's subject, which is a corrupt one, or 0.
func (l *ledger) wants(forms []campaign.Digest) (after uint64, wanted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if slices.ContainsFunc(forms, l.isPresent) {
		return 0, false
	}
	l.own[forms[0]] = struct{}{}
	return l.spoiled[forms[0]], true
}
