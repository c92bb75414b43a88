package campaign

import (
	"crypto/sha256"
	"log/slog"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/dsssched/dsssched/daemon/internal/policy"
	"github.com/dsssched/dsssched/shmproto"
)

func configFor(t testing.TB, policyName string) Config {
	t.Helper()
	p, err := policy.Parse(policyName)
	if err != nil {
		t.Fatal(err)
	}
	return Config{Policy: p, Bits: policy.Classes, MaxSeeds: math.MaxInt, MaxMemory: math.MaxInt64, Log: slog.New(slog.DiscardHandler)}
}

func mustOpen(t testing.TB, config Config) *Registry {
	t.Helper()
	r, err := Open(config)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// testFuzzer drives a Client as a connection would.
type testFuzzer struct {
	*Client
	t       testing.TB
	request uint64
	offers  int
}

func attachFuzzer(t testing.TB, r *Registry, records ...*shmproto.Record) *testFuzzer {
	t.Helper()
	f := &testFuzzer{t: t}
	var err error
	if f.Client, err = r.Attach(Hello{Build: "build", Offer: func() { f.offers++ }}); err != nil {
		t.Fatal(err)
	}
	f.publish(records...)
	return f
}

func (f *testFuzzer) publish(records ...*shmproto.Record) {
	f.t.Helper()
	if err := f.Apply(records); err != nil {
		f.t.Fatal(err)
	}
	f.checkInvariants()
}

// checkInvariants recounts what the campaign keeps incrementally.
func (f *testFuzzer) checkInvariants() {
	f.t.Helper()
	c := f.campaign
	c.mu.Lock()
	defer c.mu.Unlock()
	holders, leases, bytes := make([]int, len(c.seeds)), make([]int32, len(c.seeds)), uint64(0)
	for _, client := range c.clients {
		held := map[int]bool{}
		for _, b := range client.entries {
			held[b.seed] = true
		}
		for id := range c.seeds {
			if held[id] {
				holders[id]++
			}
			if client.holds(id) != held[id] || held[id] && client.entries[client.held[id]-1].seed != id {
				f.t.Fatalf("seed %d: held %v, entries %v", id, client.held, client.entries)
			}
		}
		for _, l := range client.leases {
			leases[l.seed]++
		}
	}
	for id, s := range c.seeds {
		if bytes += uint64(s.Length); s.holders != holders[id] || c.turns[id].leases != leases[id] || c.turns[id].due != s.Due || c.lengths[id] != s.Length {
			f.t.Fatalf("seed %d: %+v, %+v; want %d holders and %d leases", id, s, c.turns[id], holders[id], leases[id])
		}
	}
	if c.summary.Seeds != len(c.seeds) || c.summary.SeedBytes != bytes {
		f.t.Fatalf("summary %+v; want %d seeds of %d bytes", c.summary, len(c.seeds), bytes)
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
