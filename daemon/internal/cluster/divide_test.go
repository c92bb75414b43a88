package cluster

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/daemon/policy"
	"github.com/dsssched/dsssched/shmproto"
)

// joined is one machine's campaign, with one client and a link that no server feeds.
type joined struct {
	*link
	t        *testing.T
	registry *campaign.Registry
	client   *campaign.Client
}

// join gives the client n seeds, the same ones each time.
func join(t *testing.T, share bool, n int) *joined {
	t.Helper()
	return joinUnder(t, policy.Paper(), share, n)
}

func joinUnder(t *testing.T, p policy.Policy, share bool, n int) *joined {
	t.Helper()
	j := &joined{t: t}
	var err error
	j.registry, err = campaign.Open(campaign.Config{
		Policy: p, Bits: policy.Classes, MaxSeeds: math.MaxInt, MaxMemory: math.MaxInt64,
		Share: share, Log: slog.New(slog.DiscardHandler),
	})
	j.check(err)
	j.client = j.attach()
	t.Cleanup(j.registry.Interrupt)
	j.link, err = openLink(&Node{campaigns: j.registry}, &member{build: "build", id: "5"})
	j.check(err)
	j.add(0, n)
	return j
}

func (j *joined) check(err error) {
	j.t.Helper()
	if err != nil {
		j.t.Fatal(err)
	}
}

func (j *joined) attach() *campaign.Client {
	client, err := j.registry.Attach(campaign.Hello{Build: "build", Offer: func() {}})
	j.check(err)
	return client
}

func inputOf(entry int) []byte { return fmt.Append(nil, "seed ", entry) }

func digestOf(entry int) campaign.Digest { return sha256.Sum256(inputOf(entry)) }

func (j *joined) add(from, to int) {
	var records []*shmproto.Record
	for entry := from; entry < to; entry++ {
		record := &shmproto.Record{Entry: uint32(entry), Input: inputOf(entry)}
		random := rand.New(rand.NewPCG(uint64(entry), 0))
		for edge := range random.Uint32N(60) {
			record.Trace = append(record.Trace, (3*edge+random.Uint32N(3))<<3)
		}
		records = append(records, record)
	}
	j.check(j.client.Apply(records))
	j.check(j.client.Settle())
}

func (j *joined) claim(machine string, digests ...hexDigest) {
	j.peers.update(machine, &announcement{Claims: digests})
}

func (j *joined) spend(digest campaign.Digest) { j.hearRounds(&announcement{Turns: turns{digest: 1}}) }

// divide gives the machine so many peers that pick, of which some have ids before its own.
func (j *joined) divide(place, daemons int) {
	for i := range daemons - 1 {
		id := fmt.Sprint("9", i)
		if i < place {
			id = fmt.Sprint("1", i)
		}
		j.claim(id, hexDigest{})
	}
}

// fuzz takes a pick and ends it.
func (j *joined) fuzz() *campaign.Pick {
	pick, err := j.client.Next(1, false)
	j.check(err)
	j.client.Done(1, campaign.Round{Outcome: shmproto.Fuzzed})
	return pick
}

func (j *joined) order(picks int) (entries []int) {
	for range picks {
		entries = append(entries, int(j.fuzz().Entry))
	}
	return entries
}

func TestClaimsAndTurnsFromElsewhereCountEvenBeforeTheSeedComes(t *testing.T) {
	alone := join(t, true, 6).order(6)
	for _, held := range []int{0, 6} {
		j := join(t, true, held)
		j.claim("1", digestOf(alone[0]))
		j.claim("2", digestOf(alone[0])) // by two machines, of which one leaves
		j.peers.update("2", nil)
		j.peers.byID["1"].picks = false // so that the order is the policy's
		j.spend(digestOf(alone[1]))
		j.add(held, 6)
		if got, want := j.order(5), append(slices.Clone(alone[2:]), alone[1]); !slices.Equal(got, want) {
			t.Errorf("picked %v, want %v", got, want)
		}
		j.peers.update("1", nil)
		if int(j.fuzz().Entry) != alone[0] {
			t.Error("the best seed was not picked once it was free")
		}
	}
}

func TestAClaimedSeedIsPickedIfThereIsNoOther(t *testing.T) {
	j := join(t, true, 1)
	j.claim("1", digestOf(0))
	if j.fuzz() == nil {
		t.Error("no pick")
	}
}

// The worst case for claims: every machine picks before it has heard of the others' picks.
func TestMachinesThatPickAtOnceSeldomCollide(t *testing.T) {
	const seeds = 1500
	for _, daemons := range []int{2, 3, 10} {
		var machines []*joined
		for place := range daemons {
			machines = append(machines, join(t, true, seeds))
			machines[place].divide(place, daemons)
		}
		picks, picked := 0, map[campaign.Digest]bool{}
		for len(picked) < seeds-100 {
			var round []campaign.Digest
			for _, m := range machines {
				round = append(round, m.fuzz().Digest)
			}
			for _, digest := range round {
				picks, picked[digest] = picks+1, true
				for _, m := range machines {
					m.spend(digest)
				}
			}
		}
		if repeats := picks - len(picked); repeats > picks/40 {
			t.Errorf("%d daemons: %d of %d picks were repeats", daemons, repeats, picks)
		}
	}
}

func TestAMachineKeepsToTheShortlistAndFinishesTheCycleAlone(t *testing.T) {
	const seeds, daemons, shortlist = 400, 3, 24
	waiting, j := join(t, true, seeds).order(seeds), join(t, true, seeds)
	j.divide(1, daemons)
	for len(waiting) > 0 {
		first := waiting[:min(len(waiting), shortlist)]
		own := slices.IndexFunc(first, func(entry int) bool {
			digest := digestOf(entry)
			return binary.BigEndian.Uint32(digest[:])%daemons == 1
		})
		at := slices.Index(first, int(j.fuzz().Entry))
		if at < 0 || (own >= 0 && at != own) {
			t.Fatalf("picked number %d of the shortlist, whose first own seed is number %d", at, own)
		}
		waiting = slices.Delete(waiting, at, at+1)
	}
}

func TestAStoppedClientHoldsUpImportsOnlyWithoutSharing(t *testing.T) {
	large := make([]byte, shmproto.MaxInput)
	for _, share := range []bool{true, false} {
		j := join(t, share, 0)
		j.attach()
		for i := range 5 {
			if _, room := j.exchange.Import(digestOf(i), large); room != (i < 4) {
				t.Fatalf("import %d: room is %v", i, room)
			}
		}
		_, err := j.client.Fetch()
		j.check(err)
		if _, room := j.exchange.Import(digestOf(4), large); room != share {
			t.Errorf("share is %v and room is %v", share, room)
		}
	}
}

func TestAnotherMachinesCycleIsNoCountOfRounds(t *testing.T) {
	j := joinUnder(t, policy.Auto(), true, 1)
	j.hearRounds(&announcement{
		Turns: turns{digestOf(0): 50}, Work: map[hexDigest]work{digestOf(0): {1, 10, 0, 1000}}, Machine: 7,
	})
	if got := j.fuzz().Cycle; got != 2 {
		t.Errorf("the next round is number %d", got)
	}
}
