package campaign

const (
	// maxInputBytes bounds the seeds' inputs that a campaign holds in memory, which are
	// those not yet stored. A seed past it is scheduled, but cannot be offered.
	maxInputBytes = 256 << 20
	// One Fetch ends at whichever of these comes first.
	fetchBytes  = 1 << 20
	fetchInputs = 1024
)

// offer is an input that clients which lack it should try.
type offer struct {
	digest   Digest
	imported bool   // from another machine; otherwise a client here holds it
	input    []byte // of an import that was no seed when it came
}

// share offers a seed that a client now holds to the others.
func (c *Campaign) share(id int) {
	if s := c.seeds[id]; c.registry.config.Share && !s.offered {
		s.offered, c.offers = true, append(c.offers, offer{digest: s.Digests[0]})
	}
}

// announceOffers tells clients of new offers, but not the one that caused them.
func (c *Campaign) announceOffers(cause *Client) {
	for _, client := range c.clients {
		if client != cause && client.announcedOffers < len(c.offers) {
			client.announcedOffers = len(c.offers)
			client.hello.Offer()
		}
	}
}

// Fetch returns the next inputs on offer that the client does not hold, or none.
// Each is handed to a client once.
func (client *Client) Fetch() (inputs [][]byte, err error) {
	for size := 0; size < fetchBytes && len(inputs) < fetchInputs; {
		id, input, more := client.takeOffer()
		if !more {
			break
		}
		if input == nil && id >= 0 {
			if input, err = client.campaign.input(id); err != nil {
				return inputs, err
			}
		}
		if input != nil {
			inputs, size = append(inputs, input), size+len(input)
		}
	}
	return inputs, nil
}

// takeOffer moves past one offer. It returns its bytes, or else the seed that has
// them, or neither if the offer is not for this client.
func (client *Client) takeOffer() (id int, input []byte, more bool) {
	c := client.campaign
	c.mu.Lock()
	defer c.mu.Unlock()
	if client.nextOffer == len(c.offers) {
		return -1, nil, false
	}
	o := c.offers[client.nextOffer]
	client.nextOffer++
	id, known := c.byDigest[o.digest]
	switch {
	case !known:
		return -1, o.input, true
	case client.holds(id):
		return -1, nil, true
	case !o.imported && c.seeds[id].holders == 0:
		// Its fuzzer has gone, and a fresh run must not inherit an earlier one's queue.
		c.seeds[id].offered = false
		return -1, nil, true
	}
	return id, o.input, true
}

// input returns the bytes that a seed first had, or nil if they were not kept.
func (c *Campaign) input(id int) ([]byte, error) {
	c.mu.Lock()
	input, unstored := c.seeds[id].input, c.seeds[id].trace != nil
	c.mu.Unlock()
	if input != nil || unstored || c.registry.store == nil {
		return input, nil
	}
	return c.registry.store.Input(c.build, id)
}
