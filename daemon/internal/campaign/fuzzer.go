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

// fuzzer is one client's part in one campaign, whose mutex guards it.
type fuzzer struct {
	campaign   *campaign
	corpus     *corpus // the campaign's, which may still be loading
	hello      Hello
	member     *pool.Member
	queue      *policy.Queue // nil before the first record, and after the fuzzer has left
	left       bool
	proven     bool // its traces have been judged, and did not contradict the campaign
	explores   bool // it has an explorer
	takesTurns bool // it is a harness's, under `fuzz --targets`

	entries  map[uint32]binding
	held     []uint32         // by seed: 1 + the entry that a pick names, or 0
	twins    map[int][]uint32 // by seed: further entries with the same bytes
	unscored unscored
	leases   map[uint64]lease
	ended    *endedPick // or nil
	chosen   uint64     // the last request that was answered "choose yourself"

	hit         seeds.EdgeSet // by any entry that it has sent; only Apply uses it
	edges       int           // in hit
	hitsMore    bool          // hit may have edges that the campaign lacks
	neverPicked int           // seeds that it holds and that no fuzzer has had
	tally       status.Tally
	pickedBytes uint64
	explored    time.Duration
	lastFind    time.Time // when it last brought a seed that the campaign lacked
	health      health
}

type binding struct {
	seed int
	name string
}

// attach gives a fuzzer its place. The caller holds Registry.mu.
func (c *campaign) attach(hello Hello, corp *corpus) *fuzzer {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	f := &fuzzer{
		campaign: c, corpus: corp, hello: hello, member: c.group.pool.Join(hello.Offer),
		entries: map[uint32]binding{}, twins: map[int][]uint32{}, leases: map[uint64]lease{},
		health: health{attached: now, lastHeard: now}, takesTurns: status.ProjectOf(hello.Output) != "",
	}
	if len(c.fuzzers) == 0 {
		c.deserted = make(chan struct{})
	}
	c.fuzzers = append(c.fuzzers, f)
	c.summary.Target, c.summary.LastAttached = hello.Target, now
	if c.summary.Output = hello.Output; GroupName("", hello.Output) == c.registry.config.Home {
		c.summary.Output = ""
	}
	c.saveSummary()
	return f
}

// leave detaches the fuzzer. Calls that were waiting for the mutex find it empty.
func (f *fuzzer) leave() {
	c := f.campaign
	c.mu.Lock()
	if f.left {
		c.mu.Unlock()
		return
	}
	c.lastFault = f.fault(time.Now())
	settled, abandoned := f.stopAwaitingFinds(), Round{Outcome: shmproto.Abandoned}
	for number := range f.leases {
		settled = append(settled, f.noteEnd(f.end(number, abandoned), abandoned)...)
	}
	for id, entry := range f.held {
		if entry != 0 {
			f.corpus.seeds.At(id).Holders--
		}
	}
	if f.queue != nil {
		f.queue.Leave()
	}
	f.member.Leave()
	f.left, f.queue, f.entries, f.held, f.unscored = true, nil, nil, nil, unscored{}
	c.fuzzers = slices.DeleteFunc(c.fuzzers, func(other *fuzzer) bool { return other == f })
	if len(c.fuzzers) == 0 {
		close(c.deserted)
	}
	c.mu.Unlock()
	c.registry.tell(settled)
	c.release()
}

func (f *fuzzer) changePool(p *pool.Pool) {
	f.member.Leave()
	f.member = p.Join(f.hello.Offer)
	for id := range f.held {
		if f.holds(id) {
			f.member.Hold(f.corpus.seeds.At(id).Digests[0])
		}
	}
}

func (f *fuzzer) holds(id int) bool { return id < len(f.held) && f.held[id] != 0 }

// entryOf returns the entry that stands for a seed that it holds.
func (f *fuzzer) entryOf(id int) uint32 { return f.held[id] - 1 }

func (f *fuzzer) bind(entry uint32, id int, name string) {
	if earlier, bound := f.entries[entry]; !bound || earlier.seed != id {
		f.unbind(entry)
		f.hold(entry, id)
	}
	f.entries[entry] = binding{id, name}
}

func (f *fuzzer) hold(entry uint32, id int) {
	if f.holds(id) {
		f.twins[id] = append(f.twins[id], entry)
		return
	}
	if missing := id + 1 - len(f.held); missing > 0 {
		f.held = append(f.held, make([]uint32, missing)...)
	}
	f.held[id] = entry + 1
	f.queue.Hold(id)
	f.member.Hold(f.countHeld(id, +1).Digests[0])
}

func (f *fuzzer) countHeld(id, change int) *seeds.Seed {
	seed := f.corpus.seeds.At(id)
	seed.Holders += int32(change)
	if seed.Picks == 0 {
		f.neverPicked += change
	}
	return seed
}

func (f *fuzzer) unbind(entry uint32) {
	f.unscored.remove(entry)
	b, bound := f.entries[entry]
	if !bound {
		return
	}
	delete(f.entries, entry)
	twins := slices.DeleteFunc(f.twins[b.seed], func(twin uint32) bool { return twin == entry })
	switch {
	case f.entryOf(b.seed) != entry:
	case len(twins) > 0:
		f.held[b.seed], twins = twins[0]+1, twins[1:]
	default:
		f.held[b.seed] = 0
		f.queue.Drop(b.seed)
		f.member.Release(f.countHeld(b.seed, -1).Digests[0])
	}
	f.twins[b.seed] = twins
	if len(twins) == 0 {
		delete(f.twins, b.seed)
	}
}
