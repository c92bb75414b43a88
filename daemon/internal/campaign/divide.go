package campaign

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
)

// A longer shortlist makes machines collide less, and follow the policy less closely.
const shortlistPerDaemon, maxShortlist = 8, 512

// Divide says how many daemons are picking from the campaign, and which of them,
// counted from 0, this one is.
func (e *Exchange) Divide(place, daemons int) {
	c := e.campaign
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ownShare, c.shares = place, daemons
}

// divide returns the seed to pick in place of the best one. Claims take time to
// travel, so machines that pick at nearly the same moment would all take the best.
// Instead each seed falls to one daemon by its digest, and a daemon takes the best of
// its own on a shortlist. If it has none there, it takes another's, so that no seed
// waits long for a machine that is slow, gone, or without it. The caller holds mu.
func (client *Client) divide(best int, cycle uint32) int {
	c := client.campaign
	if c.shares < 2 || c.isOwn(best) {
		return best
	}
	shortlist := client.shortlist(best, cycle, min(shortlistPerDaemon*c.shares, maxShortlist))
	if i := slices.IndexFunc(shortlist, c.isOwn); i >= 0 {
		return shortlist[i]
	}
	return shortlist[rand.IntN(len(shortlist))]
}

func (c *corpus) isOwn(id int) bool {
	digest := c.commonDigest(id)
	return int(binary.BigEndian.Uint32(digest[:])%uint32(c.shares)) == c.ownShare
}

// shortlist returns the first seeds, in pick order, of those that lose to the best
// only by their score.
func (client *Client) shortlist(best int, cycle uint32, length int) []int {
	c := client.campaign
	keys, eligible := c.ranking.Keys[:min(len(client.held), len(c.ranking.Keys))], c.ranking.Eligible
	list, floor, model := make([]int, 0, 2*length), math.Inf(-1), c.turns[best]
	cut := func() {
		slices.SortFunc(list, func(a, b int) int { return cmp.Or(cmp.Compare(keys[b], keys[a]), a-b) })
		list = list[:min(len(list), length)]
	}
	for id, key := range keys {
		if key <= floor || client.held[id] == 0 {
			continue
		}
		if t := c.turns[id]; t.due > cycle || t.leases != model.leases || t.claimed != model.claimed || eligible[id] != eligible[best] {
			continue
		}
		if list = append(list, id); len(list) == cap(list) {
			cut()
			floor = keys[list[length-1]]
		}
	}
	cut()
	return list
}
