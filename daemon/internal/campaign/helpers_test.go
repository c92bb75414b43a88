package campaign

import (
	"crypto/sha256"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dsssched/dsssched/daemon/policy"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/status"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func configFor(t testing.TB, policyName string) Config {
	t.Helper()
	p, err := policy.Parse(policyName)
	if err != nil {
		t.Fatal(err)
	}
	return Config{Policy: p, Bits: policy.Classes, MaxSeeds: math.MaxInt, MaxMemory: math.MaxInt64,
		Log: slog.New(slog.DiscardHandler)}
}

func mustOpen(t testing.TB, config Config) *Registry {
	t.Helper()
	r, err := Open(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Interrupt)
	return r
}

// testFuzzer drives a Client as a connection would.
type testFuzzer struct {
	*Client
	t       testing.TB
	request uint64
	offers  atomic.Int64
}

func attachFuzzer(t testing.TB, r *Registry, records ...*shmproto.Record) *testFuzzer {
	t.Helper()
	return attachAs(t, r, Hello{Build: "build"}, records...)
}

func attachAs(t testing.TB, r *Registry, hello Hello, records ...*shmproto.Record) *testFuzzer {
	t.Helper()
	f := &testFuzzer{t: t}
	hello.Offer = func() { f.offers.Add(1) }
	var err error
	f.Client, err = r.Attach(hello)
	testenv.Must(t, err)
	f.publish(records...)
	return f
}

func (f *testFuzzer) publish(records ...*shmproto.Record) {
	f.t.Helper()
	testenv.Must(f.t, f.Apply(records))
	testenv.Must(f.t, f.Settle())
	f.checkInvariants()
}

func (f *testFuzzer) campaign() *campaign { return f.fuzzer.Load().campaign }

func (f *testFuzzer) status() status.Campaign { return f.campaign().status(time.Now()) }

// measured waits for the distances of all seeds.
func (f *testFuzzer) measured() {
	f.t.Helper()
	testenv.Must(f.t, f.fuzzer.Load().corpus.distances.Await(f.t.Context(), f.status().Seeds))
}

// checkInvariants recounts what the campaign keeps incrementally.
func (f *testFuzzer) checkInvariants() {
	f.t.Helper()
	c := f.campaign()
	c.mu.Lock()
	defer c.mu.Unlock()
	set := &c.corpus.seeds
	holders, leased := make([]int32, set.Len()), make([]bool, set.Len())
	for _, s := range c.fuzzers {
		held, neverPicked := map[int]bool{}, 0
		for _, b := range s.entries {
			held[b.seed] = true
		}
		for id := range set.Len() {
			if held[id] {
				holders[id]++
				neverPicked += 1 - int(min(set.At(id).Picks, 1))
			}
			if s.holds(id) != held[id] || held[id] && (s.entries[s.entryOf(id)].seed != id || !s.queue.Holds(id)) {
				f.t.Fatalf("seed %d: held %v, entries %v", id, s.held, s.entries)
			}
		}
		if s.neverPicked != neverPicked {
			f.t.Fatalf("%d seeds count as never picked, want %d", s.neverPicked, neverPicked)
		}
		for _, l := range s.leases {
			if l.holdsSeed() {
				leased[l.seed] = true
			}
		}
	}
	var bytes uint64
	for id := range set.Len() {
		seed := set.At(id)
		bytes += uint64(seed.Length)
		if seed.Holders != holders[id] || c.corpus.schedule.Leased(id) != leased[id] {
			f.t.Fatalf("seed %d: %+v; want %d holders, and leased %v", id, seed, holders[id], leased[id])
		}
	}
	if c.summary.Seeds != set.Len() || c.journal.Len() != set.Len() || c.summary.SeedBytes != bytes {
		f.t.Fatalf("summary %+v; want %d seeds of %d bytes", c.summary, set.Len(), bytes)
	}
}

// take leases a pick and leaves it open.
func (f *testFuzzer) take() *Pick {
	f.t.Helper()
	f.request++
	pick, err := f.Next(f.request, false)
	if err != nil || pick == nil {
		f.t.Fatalf("no pick: %v", err)
	}
	f.checkInvariants()
	return pick
}

func (f *testFuzzer) end(outcome shmproto.Outcome) { f.Done(f.request, Round{Outcome: outcome}) }

// expect fuzzes one pick for each of the given names, and checks their order.
func (f *testFuzzer) expect(names string) {
	f.t.Helper()
	var got []string
	for range strings.Fields(names) {
		got = append(got, f.take().Name)
		f.end(shmproto.Fuzzed)
	}
	if !slices.Equal(got, strings.Fields(names)) {
		f.t.Fatalf("picked %v, want %s", got, names)
	}
}

// seedRecord returns a record whose trace sets the given edges.
func seedRecord(entry uint32, name, input string, edges ...uint32) *shmproto.Record {
	r := &shmproto.Record{Entry: entry, Name: name, Input: []byte(input)}
	for _, edge := range edges {
		r.Trace = append(r.Trace, edge<<3)
	}
	return r
}

func trimmed(r *shmproto.Record, input string) *shmproto.Record {
	shorter := *r
	shorter.Input, shorter.Origin = []byte(input), sha256.Sum256(r.Input)
	return &shorter
}

// figure1 returns the paper's example, with lengths 4, 3, 1, 1 and 4.
func figure1() []*shmproto.Record {
	return []*shmproto.Record{
		seedRecord(1, "s1", "1111"), seedRecord(2, "s2", "222", 1), seedRecord(3, "s3", "3", 2, 3),
		seedRecord(4, "s4", "4"), seedRecord(5, "s5", "5555", 2, 3, 4, 5, 6),
	}
}
