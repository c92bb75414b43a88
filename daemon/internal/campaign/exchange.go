package campaign

import (
	"crypto/sha256"
	"slices"
)

// exchange is a corpus's dealings with other fuzzers and other machines.
type exchange struct {
	offers   []offer // only ever appended to; each client has a cursor
	imported map[Digest]bool
	claims   map[Digest]bool
	evicted  int // offers below it hold no bytes
	changes  chan struct{}
}

// The methods below serve the exchange with other machines. Their caller must have
// the campaign from Registry.Acquire.

// Changes returns a channel, for one reader, that gets a value after a seed is added
// or a lease begins or ends.
func (c *Campaign) Changes() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.changes == nil {
		c.changes = make(chan struct{}, 1)
	}
	return c.changes
}

func (e *exchange) signalExchange() {
	select {
	case e.changes <- struct{}{}:
	default:
	}
}

// Export returns the bytes of seed id, counted from 0, unless they came from another
// machine or were not kept. If the seed does not exist yet, exists is false.
func (c *Campaign) Export(id int) (input []byte, exists bool, err error) {
	c.mu.Lock()
	exists = id < len(c.seeds)
	local := exists && !c.imported[c.seeds[id].Digests[0]]
	c.mu.Unlock()
	if local {
		input, err = c.input(id)
	}
	return input, exists, err
}

// Import offers another machine's input to every client, once. It keeps the slice.
// It returns false, and must be called again later, while the memory for inputs is
// taken by ones that clients have yet to fetch.
func (c *Campaign) Import(input []byte) bool {
	o := offer{digest: sha256.Sum256(input), imported: true}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.imported[o.digest] {
		return true
	}
	if _, known := c.byDigest[o.digest]; !known {
		if !c.makeRoom(len(input)) {
			return false
		}
		o.input = nonNil(input)
		c.inputBytes += len(input)
	}
	c.imported[o.digest], c.offers = true, append(c.offers, o)
	c.announceOffers(nil)
	return true
}

// makeRoom forgets the oldest imports that every client has tried, as need be.
func (c *Campaign) makeRoom(size int) bool {
	for ; c.inputBytes+size > maxInputBytes; c.evicted++ {
		if c.evicted == len(c.offers) {
			return true // the rest are seeds, which must not hold up imports
		}
		if len(c.clients) == 0 || slices.ContainsFunc(c.clients, func(client *Client) bool { return client.nextOffer <= c.evicted }) {
			return false
		}
		c.inputBytes -= len(c.offers[c.evicted].input)
		c.offers[c.evicted].input = nil
	}
	return true
}

// Leased returns the seeds that clients here are fuzzing.
func (c *Campaign) Leased() (seeds []Digest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, client := range c.clients {
		for _, l := range client.leases {
			seeds = append(seeds, l.Digest)
		}
	}
	return seeds
}

// Claim notes that another machine has begun or ceased to fuzz a seed, which need
// not be known here yet. It also spends the seed's turn in the running cycle:
// machines divide a cycle among them, and do not each repeat it.
func (c *Campaign) Claim(digest Digest, claimed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.claims[digest] = true; !claimed {
		delete(c.claims, digest)
	}
	if id, known := c.byDigest[digest]; known {
		c.turns[id].claimed = claimed
		c.spendTurn(id, c.summary.Cycle+1)
	}
}
