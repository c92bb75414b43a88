package campaign

// One Fetch ends at whichever of these comes first.
const fetchBytes, fetchInputs = 1 << 20, 1024

// Fetch returns the next inputs on offer that the client does not hold, or none.
// Each is handed to a client once.
func (client *Client) Fetch() (inputs [][]byte, err error) {
	var kin []*campaign
	for size := 0; size < fetchBytes && len(inputs) < fetchInputs; {
		digest, input, ok := client.nextOffer()
		if !ok {
			break
		}
		if input == nil && kin == nil {
			kin = client.fuzzer.Load().campaign.kin()
		}
		for i := 0; input == nil && i < len(kin); i++ {
			if input, err = kin[i].input(digest); err != nil {
				return inputs, err
			}
		}
		if input != nil {
			inputs, size = append(inputs, input), size+len(input)
		}
	}
	return inputs, nil
}

// nextOffer passes over inputs that the client holds in another form.
func (client *Client) nextOffer() (digest Digest, input []byte, ok bool) {
	f := client.lock()
	defer f.unlock()
	for !f.left {
		if digest, input, ok = f.member.Next(); !ok || f.queue == nil {
			return digest, input, ok
		}
		if id, known := f.corpus.seeds.Find(digest); !known || !f.holds(id) {
			return digest, input, true
		}
	}
	return digest, nil, false
}

// input returns the bytes that a seed first had, or nil if they are not at hand.
func (c *campaign) input(digest Digest) ([]byte, error) {
	id, known := c.find(digest)
	if !known {
		return nil, nil
	}
	return c.journal.Input(id)
}

// find looks only at seeds that are in memory.
func (c *campaign) find(digest Digest) (id int, known bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.corpus.ready() {
		return 0, false
	}
	return c.corpus.seeds.Find(digest)
}
