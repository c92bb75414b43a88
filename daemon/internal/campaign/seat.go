package campaign

import (
	"slices"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/pool"
	"github.com/dsssched/dsssched/daemon/internal/seeds"
	"github.com/dsssched/dsssched/daemon/policy"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/status"
)

// seat is one fuzzer's part in one campaign, whose mutex guards it.
type seat struct {
	campaign *campaign
	resident *resident // the campaign's, which may still be loading
	hello    Hello
	member   *pool.Member
	hand     *policy.Hand // nil before the first record, and after the fuzzer has left
	left     bool
	proven   bool // its traces have been judged, and did not contradict the campaign

	entries  map[uint32]binding
	held     []uint32         // by seed: 1 + the entry that a pick names, or 0
	twins    map[int][]uint32 // by seed: further entries with the same bytes
	unscored unscored
	leases   map[uint64]lease
	chosen   uint64 // the last request that was answered "choose yourself"

	hit         seeds.EdgeSet // by any entry that it has sent; only Apply uses it
	edges       int           // in hit
	hitsMore    bool          // hit may have edges that the campaign lacks
	neverPicked int           // seeds that it holds and that no fuzzer has had
	tally       status.Tally
	pickedBytes uint64
	lastFind    time.Time // when it last brought a seed that the campaign lacked
	health      health
}

type binding struct {
	seed int
	name string
}

// seat gives a fuzzer its place. The caller holds Registry.mu.
func (c *campaign) seat(hello Hello, res *resident) *seat {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	s := &seat{
		campaign: c, resident: res, hello: hello, member: c.group.pool.Join(hello.Offer),
		entries: map[uint32]binding{}, twins: map[int][]uint32{}, leases: map[uint64]lease{},
		health: health{attached: now, lastHeard: now},
	}
	if len(c.seats) == 0 {
		c.deserted = make(chan struct{})
	}
	c.seats = append(c.seats, s)
	c.summary.Target, c.summary.LastAttached = hello.Target, now
	if c.summary.Output = hello.Output; GroupName("", hello.Output) == c.registry.config.Home {
		c.summary.Output = ""
	}
	c.saveSummary()
	return s
}

// leave ends the seat. Calls that were waiting for the mutex find it empty.
func (s *seat) leave() {
	c := s.campaign
	c.mu.Lock()
	if s.left {
		c.mu.Unlock()
		return
	}
	c.lastFault = s.fault(time.Now())
	var abandoned []Pick
	for number := range s.leases {
		abandoned = append(abandoned, s.end(number, Round{Outcome: shmproto.Abandoned}))
	}
	for id, entry := range s.held {
		if entry != 0 {
			s.resident.seeds.At(id).Holders--
		}
	}
	if s.hand != nil {
		s.hand.Leave()
	}
	s.member.Leave()
	s.left, s.hand, s.entries, s.held, s.unscored = true, nil, nil, nil, unscored{}
	c.seats = slices.DeleteFunc(c.seats, func(other *seat) bool { return other == s })
	if len(c.seats) == 0 {
		close(c.deserted)
	}
	c.mu.Unlock()
	for _, pick := range abandoned {
		c.registry.pickEnded(pick, Round{Outcome: shmproto.Abandoned})
	}
	c.release()
}

func (s *seat) changePool(p *pool.Pool) {
	s.member.Leave()
	s.member = p.Join(s.hello.Offer)
	for id := range s.held {
		if s.holds(id) {
			s.member.Hold(s.resident.seeds.At(id).Digests[0])
		}
	}
}

func (s *seat) holds(id int) bool { return id < len(s.held) && s.held[id] != 0 }

// entryOf returns the entry that stands for a seed that it holds.
func (s *seat) entryOf(id int) uint32 { return s.held[id] - 1 }

func (s *seat) bind(entry uint32, id int, name string) {
	if earlier, bound := s.entries[entry]; !bound || earlier.seed != id {
		s.unbind(entry)
		s.hold(entry, id)
	}
	s.entries[entry] = binding{id, name}
}

func (s *seat) hold(entry uint32, id int) {
	if s.holds(id) {
		s.twins[id] = append(s.twins[id], entry)
		return
	}
	if missing := id + 1 - len(s.held); missing > 0 {
		s.held = append(s.held, make([]uint32, missing)...)
	}
	s.held[id] = entry + 1
	s.hand.Hold(id)
	s.member.Hold(s.countHeld(id, +1).Digests[0])
}

func (s *seat) countHeld(id, change int) *seeds.Seed {
	seed := s.resident.seeds.At(id)
	seed.Holders += int32(change)
	if seed.Picks == 0 {
		s.neverPicked += change
	}
	return seed
}

func (s *seat) unbind(entry uint32) {
	s.unscored.remove(entry)
	b, bound := s.entries[entry]
	if !bound {
		return
	}
	delete(s.entries, entry)
	twins := slices.DeleteFunc(s.twins[b.seed], func(twin uint32) bool { return twin == entry })
	switch {
	case s.entryOf(b.seed) != entry:
	case len(twins) > 0:
		s.held[b.seed], twins = twins[0]+1, twins[1:]
	default:
		s.held[b.seed] = 0
		s.hand.Drop(b.seed)
		s.member.Release(s.countHeld(b.seed, -1).Digests[0])
	}
	s.twins[b.seed] = twins
	if len(twins) == 0 {
		delete(s.twins, b.seed)
	}
}
