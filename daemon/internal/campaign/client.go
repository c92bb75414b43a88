package campaign

import (
	"slices"
	"time"

	"github.com/dsssched/dsssched/shmproto"
)

// Hello is what a client says of itself.
type Hello struct {
	Build, Target, Name string
	PID                 int
	// Offer is called, under a lock, when the client may have inputs to Fetch. It
	// is not called after Detach.
	Offer func()
}

// Client is one fuzzer's part in a campaign. Campaign.mu guards it.
type Client struct {
	campaign *Campaign
	hello    Hello
	attached time.Time

	entries map[uint32]binding
	held    []uint32         // by seed: 1 + the entry that a pick names, or 0
	twins   map[int][]uint32 // by seed: further entries with the same bytes
	leases  map[uint64]lease
	cycle   uint32 // the cycle that it is working through; see choose

	nextOffer, announcedOffers int

	hit         edgeSet // by any entry that it has sent; Campaign.scoring guards this one
	edges       int     // in hit
	neverPicked int     // seeds that it holds and that no fuzzer has had

	picks, fuzzed, refused, fallbacks uint64
	pickedBytes                       uint64
	lastFind                          time.Time // when it last brought a seed that the campaign lacked
	missedInARow                      uint64    // fallbacks since its last fuzzed pick
	observing                         bool
	observingReason                   string
}

type binding struct {
	seed int
	name string
}

// Attach joins a client to the campaign of its build, which is made or loaded if
// need be.
func (r *Registry) Attach(hello Hello) (*Client, error) {
	c, err := r.acquire(hello.Build, true)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	client := &Client{
		campaign: c, hello: hello, attached: time.Now(), cycle: c.summary.Cycle,
		entries: map[uint32]binding{}, twins: map[int][]uint32{}, leases: map[uint64]lease{},
	}
	if c.learns() {
		client.cycle = noCycles
	}
	c.clients = append(c.clients, client)
	c.noteAttendance()
	c.summary.Target, c.summary.LastAttached = hello.Target, client.attached
	c.touchSummary()
	c.announceOffers(nil)
	return client, nil
}

// Detach abandons the client's picks and forgets its entries; their seeds stay.
// No other call on the client may be under way, or follow.
func (client *Client) Detach() {
	for number := range client.leases {
		client.Done(number, Round{Outcome: shmproto.Abandoned})
	}
	c := client.campaign
	c.mu.Lock()
	for id, entry := range client.held {
		if entry != 0 {
			c.seeds[id].holders--
		}
	}
	c.lastFault = client.fault()
	c.clients = slices.DeleteFunc(c.clients, func(other *Client) bool { return other == client })
	c.noteAttendance()
	c.mu.Unlock()
	c.Release()
}

// Report takes a client's word on how it is faring.
func (client *Client) Report(fallbacks uint64, observing bool, reason string) {
	c := client.campaign
	c.mu.Lock()
	defer c.mu.Unlock()
	client.fallbacks += fallbacks
	client.missedInARow += fallbacks
	client.observing, client.observingReason = observing, reason
	c.summary.Fallbacks += fallbacks
	c.touchSummary()
}

func (client *Client) holds(id int) bool { return id < len(client.held) && client.held[id] != 0 }

func (client *Client) bind(entry uint32, id int, name string) {
	if earlier, bound := client.entries[entry]; !bound || earlier.seed != id {
		client.unbind(entry)
		client.hold(entry, id)
	}
	client.entries[entry] = binding{id, name}
}

func (client *Client) hold(entry uint32, id int) {
	if client.holds(id) {
		client.twins[id] = append(client.twins[id], entry)
		return
	}
	if missing := id + 1 - len(client.held); missing > 0 {
		client.held = append(client.held, make([]uint32, missing)...)
	}
	client.held[id] = entry + 1
	client.countHeld(id, +1)
	client.campaign.share(id)
}

func (client *Client) countHeld(id, change int) {
	s := client.campaign.seeds[id]
	if s.holders += change; s.Picks == 0 {
		client.neverPicked += change
	}
}

func (client *Client) unbind(entry uint32) {
	b, bound := client.entries[entry]
	if !bound {
		return
	}
	delete(client.entries, entry)
	twins := slices.DeleteFunc(client.twins[b.seed], func(twin uint32) bool { return twin == entry })
	switch {
	case client.held[b.seed] != entry+1:
	case len(twins) > 0:
		client.held[b.seed], twins = twins[0]+1, twins[1:]
	default:
		client.held[b.seed] = 0
		client.countHeld(b.seed, -1)
	}
	if client.twins[b.seed] = twins; len(twins) == 0 {
		delete(client.twins, b.seed)
	}
}
