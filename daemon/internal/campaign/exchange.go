package campaign

import "slices"

// maxImportBytes bounds the imports that a campaign holds in memory. It is apart from
// maxInputBytes so that other machines' inputs cannot crowd out the finds made here.
const maxImportBytes = 64 << 20

// exchange is a corpus's dealings with other fuzzers and other machines.
type exchange struct {
	offers      []offer // only ever appended to; each client has a cursor
	imported    map[Digest]bool
	importBytes int
	evicted     int // offers below it hold no bytes

	claims    map[Digest]int    // how many other machines are fuzzing each input
	earlyDues map[Digest]uint32 // turns taken elsewhere on inputs that are no seeds here yet
	taken     map[Digest]uint32 // turns taken here since Exchange.Work; nil without an Exchange

	ownShare, shares int // see Divide

	found, picked chan struct{} // nil without an Exchange
	deserted      chan struct{} // closed when the last client leaves
}

func newExchange() exchange {
	return exchange{imported: map[Digest]bool{}, claims: map[Digest]int{}, earlyDues: map[Digest]uint32{}}
}

func signal(events chan<- struct{}) {
	select {
	case events <- struct{}{}:
	default:
	}
}

// OnFirstClient has notify called, under a lock, whenever a campaign without clients
// gets one. Call it before any client attaches.
func (r *Registry) OnFirstClient(notify func(build string)) { r.onFirstClient = notify }

// noteAttendance follows every change of the clients. The caller holds mu.
func (c *Campaign) noteAttendance() {
	if len(c.clients) == 0 {
		close(c.deserted)
		c.deserted = nil
	} else if c.deserted == nil {
		c.deserted = make(chan struct{})
		if notify := c.registry.onFirstClient; notify != nil {
			notify(c.build)
		}
	}
}

// Exchange is a campaign as other machines deal with it. A campaign has at most one
// at a time, and stays in memory until it is closed. It is safe for concurrent use.
type Exchange struct {
	campaign *Campaign
	// Found and Picked get a value after a seed is added, and after a lease begins.
	Found, Picked <-chan struct{}
	// Deserted is closed once the campaign has no client. It stays closed.
	Deserted <-chan struct{}
}

// Exchange opens a campaign to other machines.
func (r *Registry) Exchange(build string) (*Exchange, error) {
	c, err := r.Acquire(build)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.found, c.picked, c.taken = make(chan struct{}, 1), make(chan struct{}, 1), map[Digest]uint32{}
	deserted := c.deserted
	if deserted == nil {
		deserted = make(chan struct{})
		close(deserted)
	}
	return &Exchange{c, c.found, c.picked, deserted}, nil
}

// Close lets go of the campaign. The caller has withdrawn every Claim, and undone Divide.
func (e *Exchange) Close() {
	c := e.campaign
	c.mu.Lock()
	c.found, c.picked, c.taken = nil, nil, nil
	c.mu.Unlock()
	c.Release()
}

// Census counts the campaign's clients and seeds.
func (e *Exchange) Census() (clients, seeds int) {
	c := e.campaign
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.clients), c.summary.Seeds
}

// Digests returns those of every form of seed id, or nil if there is no such seed
// yet. The first is of the bytes that Input returns. The slice must not be changed.
func (e *Exchange) Digests(id int) []Digest {
	c := e.campaign
	c.mu.Lock()
	defer c.mu.Unlock()
	if id >= len(c.seeds) {
		return nil
	}
	return c.seeds[id].Digests
}

// Input returns the bytes of seed id, or nil if they were not kept.
func (e *Exchange) Input(id int) ([]byte, error) { return e.campaign.input(id) }

// Import offers another machine's input to every client, once, and reports whether
// it was news here. It keeps the slice. There is no room, and it must be called again
// later, while the memory for imports is taken by ones that have yet to be fetched.
func (e *Exchange) Import(digest Digest, input []byte) (news, room bool) {
	c := e.campaign
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.imported[digest] {
		return false, true
	}
	o := offer{digest: digest, imported: true}
	id, known := c.byDigest[digest]
	if !known || c.seeds[id].input == nil && c.registry.store == nil {
		if !c.makeRoom(len(input)) {
			return false, false
		}
		o.input = nonNil(input)
		c.importBytes += len(input)
	}
	c.imported[digest], c.offers = true, append(c.offers, o)
	c.announceOffers(nil)
	return !known, true
}

// makeRoom forgets the oldest imports that have been fetched, as need be. Where
// clients share their seeds, one that is stopped need not hold up the rest: it is
// still offered whatever they keep.
func (c *Campaign) makeRoom(size int) bool {
	for ; c.importBytes+size > maxImportBytes; c.evicted++ {
		fetched := 0
		for _, client := range c.clients {
			if client.nextOffer > c.evicted {
				fetched++
			}
		}
		if fetched == 0 || fetched < len(c.clients) && !c.registry.config.Share {
			return false
		}
		c.importBytes -= len(c.offers[c.evicted].input)
		c.offers[c.evicted].input = nil
	}
	return true
}

// Work returns the seeds that clients here are fuzzing, and the turns that they have
// finished since the last call, each with its cycle.
func (e *Exchange) Work() (leased []Digest, turns map[Digest]uint32) {
	c := e.campaign
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, client := range c.clients {
		for _, l := range client.leases {
			leased = append(leased, c.commonDigest(l.seed))
		}
	}
	turns, c.taken = c.taken, map[Digest]uint32{}
	return leased, turns
}

// noteTurn keeps a finished lease for Work. The caller holds mu.
func (c *Campaign) noteTurn(l lease) {
	if c.taken != nil {
		c.taken[c.commonDigest(l.seed)] = l.Cycle
	}
}

// commonDigest returns the digest by which other machines know a seed. That need not
// be its first one here, where it may have been trimmed before the daemon saw it.
func (c *corpus) commonDigest(id int) Digest {
	digests := c.seeds[id].Digests
	return digests[max(0, slices.IndexFunc(digests, func(d Digest) bool { return c.imported[d] }))]
}

// Claim notes that other machines have begun to fuzz some inputs and have ceased to
// fuzz others. The inputs need not be seeds here yet.
func (e *Exchange) Claim(begun, ceased []Digest) {
	c := e.campaign
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, digest := range begun {
		c.claims[digest]++
	}
	for _, digest := range ceased {
		if c.claims[digest]--; c.claims[digest] <= 0 {
			delete(c.claims, digest)
		}
	}
	for _, digest := range slices.Concat(begun, ceased) {
		if id, known := c.byDigest[digest]; known {
			c.turns[id].claimed = slices.ContainsFunc(c.seeds[id].Digests, func(d Digest) bool { return c.claims[d] > 0 })
		}
	}
}

// Spend notes a turn that another machine finished in a cycle, counted from 1. It
// counts as a turn of one more client would: machines divide a cycle among them, and
// do not each repeat it. Hearing of a turn twice, or late, does no harm.
func (e *Exchange) Spend(digest Digest, cycle uint32) {
	c := e.campaign
	c.mu.Lock()
	defer c.mu.Unlock()
	if cycle > c.summary.Cycle+1 {
		c.summary.Cycle = cycle - 1
		c.touchSummary()
	}
	if id, known := c.byDigest[digest]; known && cycle > c.seeds[id].Due {
		c.spendTurn(id, cycle)
	} else if !known && len(c.earlyDues) < c.registry.config.MaxSeeds {
		c.earlyDues[digest] = max(c.earlyDues[digest], cycle)
	}
}

// inherit gives a seed what other machines did with one of its forms before it came.
func (c *corpus) inherit(id int, digest Digest) {
	s := c.seeds[id]
	s.Due = max(s.Due, c.earlyDues[digest])
	delete(c.earlyDues, digest)
	c.turns[id].due = s.Due
	c.turns[id].claimed = c.turns[id].claimed || c.claims[digest] > 0
}
