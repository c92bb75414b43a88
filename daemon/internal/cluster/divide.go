package cluster

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
)

// Claims take time to travel, so machines that pick at nearly the same moment would all take
// the best seed. Instead each seed falls to one daemon by its digest, and a daemon takes the
// best of its own on a shortlist. If it has none there, it takes another's, so that no seed
// waits long for a machine that is slow, gone, or without it.

// A longer shortlist makes machines collide less, and follow the policy less closely.
const shortlistPerDaemon, maxShortlist = 8, 512

// Shortlist has only the best seed if that is this daemon's.
func (l *link) Shortlist(best []campaign.Digest) int {
	place, daemons := l.peers.place()
	if daemons == 1 || l.ownerOf(best, daemons) == place {
		return 1
	}
	return min(shortlistPerDaemon*daemons, maxShortlist)
}

// Choose takes the first of this daemon's seeds, or else any.
func (l *link) Choose(shortlist [][]campaign.Digest) int {
	place, daemons := l.peers.place()
	ours := func(seed []campaign.Digest) bool { return l.ownerOf(seed, daemons) == place }
	if i := slices.IndexFunc(shortlist, ours); i >= 0 {
		return i
	}
	return rand.IntN(len(shortlist))
}

func (l *link) ownerOf(seed []campaign.Digest, daemons int) int {
	digest := l.ledger.name(seed)
	return int(binary.BigEndian.Uint32(digest[:]) % uint32(daemons))
}
