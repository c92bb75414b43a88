package campaign

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/dsssched/dsssched/daemon/policy"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// work uses each round's whole limit, and returns the time that each seed got.
func (f *testFuzzer) work(rounds int) map[string]time.Duration {
	spent := map[string]time.Duration{}
	for range rounds {
		pick := f.take()
		spent[pick.Name] += pick.Limit
		f.Done(f.request, Round{Outcome: shmproto.Fuzzed, Time: pick.Limit,
			Execs: uint64(pick.Limit / time.Millisecond)})
	}
	return spent
}

// keys returns each entry's score. Only a pick brings one up to date, so it takes them all.
func (f *testFuzzer) keys() []float64 {
	f.measured()
	keys := make([]float64, f.status().Seeds)
	first := f.request + 1
	for range keys {
		pick := f.take()
		keys[pick.Entry] = pick.Score
	}
	for lease := first; lease <= f.request; lease++ {
		f.Done(lease, Round{Outcome: shmproto.Abandoned})
	}
	return keys
}

func twinsAndALoner() []*shmproto.Record {
	return []*shmproto.Record{seedRecord(0, "twin1", "a", 1, 2), seedRecord(1, "twin2", "b", 1, 2),
		seedRecord(2, "loner", "c", 3, 4, 5, 6)}
}

func TestAutoSharesTimeByEdges(t *testing.T) {
	f := attachFuzzer(t, mustOpen(t, configFor(t, "auto")), twinsAndALoner()...)
	f.measured()
	spent := f.work(400)
	if spent["loner"] < spent["twin1"]*5/4 || spent["twin1"] < spent["loner"]/4 ||
		(spent["twin1"]-spent["twin2"]).Abs() > spent["twin1"]/10 {
		t.Errorf("the time went to %v", spent)
	}
}

// The edges of a grown corpus have had their fuzzing, although no round of ours shows it.
func TestAutoStaysWithANewEdgeBeforeItTriesTheCorpus(t *testing.T) {
	var corpus []*shmproto.Record
	for i := range uint32(100) {
		corpus = append(corpus, seedRecord(i, "old", fmt.Sprint(i), 0, 1+i))
	}
	f := attachFuzzer(t, mustOpen(t, configFor(t, "auto")), corpus...)
	find := seedRecord(100, "find", "100", 0, 1, 500)
	find.Parent = 1
	f.publish(find)
	f.measured()
	if spent := f.work(2); spent["old"] > 0 {
		t.Errorf("the first rounds went to %v", spent)
	}
	if spent := f.work(20); spent["old"] == 0 {
		t.Errorf("the next rounds went to %v", spent)
	}
}

func TestAutoTurnsToANewSeedAtOnce(t *testing.T) {
	f := attachFuzzer(t, mustOpen(t, configFor(t, "auto")), twinsAndALoner()...)
	f.work(50)
	f.publish(seedRecord(3, "new", "d", 1))
	if spent := f.work(3); len(spent) != 1 || spent["new"] == 0 {
		t.Errorf("the next rounds went to %v", spent)
	}
}

func TestAutoMovesOnFromASeedThatIsRefusedOrHeld(t *testing.T) {
	r := mustOpen(t, configFor(t, "auto"))
	f, other := attachFuzzer(t, r, twinsAndALoner()...), attachFuzzer(t, r, twinsAndALoner()...)
	for refusals := 0; f.take().Name == "loner"; refusals++ {
		if f.end(shmproto.Refused); refusals > 20 {
			t.Fatal("a seed that is always refused is always picked")
		}
	}
	if spent := other.work(20); spent["twin1"] > 0 { // f holds it still
		t.Errorf("the other fuzzer had %v", spent)
	}
}

// The seeds go on past the point at which their edges are common, and some still bring a rare one.
func TestAutoNeedsOnlyTheRareEdges(t *testing.T) {
	config := configFor(t, "auto")
	config.State = t.TempDir()
	var records []*shmproto.Record
	for i := range uint32(4 * policy.Common) {
		edges := []uint32{1, 2 + i%2, 10 + i/50}[:2+min(1, i%3)]
		records = append(records, seedRecord(i, fmt.Sprint(i), fmt.Sprint(i), edges...))
	}
	for _, when := range []string{"before", "after"} {
		r := mustOpen(t, config)
		f := attachFuzzer(t, r, records...)
		f.measured()
		c, whole, common := f.campaign(), config.Policy.NewScheduler(), 0
		c.mu.Lock()
		for id, record := range records {
			seed := &c.corpus.seeds.At(id).Seed
			whole.Add(record.Trace, factsOf(seed, Elsewhere{}))
			common += int(min(1, seed.Common))
		}
		for _, s := range []policy.Scheduler{whole, c.corpus.scheduler} {
			s.UseNeighbours(c.corpus.distances.Near)
			s.Prefer(nil) // which has every key worked out again
		}
		got, want := c.corpus.scheduler.Schedule().Keys, whole.Schedule().Keys
		if !slices.Equal(got, want) || common != 42 {
			t.Errorf("%s a restart, %d seeds are common and the keys are %v, want 42 and %v", when, common, got, want)
		}
		c.mu.Unlock()
		f.Detach()
		testenv.Must(t, r.Close())
	}
}

func TestAutoGoesOnAfterARestart(t *testing.T) {
	config := configFor(t, "auto")
	config.State = t.TempDir()
	run := func(rounds int) (before, after []float64) {
		r := mustOpen(t, config)
		f := attachFuzzer(t, r, twinsAndALoner()...)
		before = f.keys()
		f.work(rounds)
		after = f.keys()
		f.Detach()
		if err := r.Close(); err != nil {
			t.Fatal(err)
		}
		return before, after
	}
	fresh, learnt := run(20)
	if restored, _ := run(0); slices.Equal(fresh, learnt) || !slices.Equal(learnt, restored) {
		t.Errorf("keys %v became %v, and %v after a restart", fresh, learnt, restored)
	}

	config.Policy = configFor(t, "avg/none").Policy // and the paper's policies can take over
	r := mustOpen(t, config)
	f := attachFuzzer(t, r, twinsAndALoner()...)
	if spent := f.work(4); len(spent) != 3 {
		t.Errorf("avg/none picked only %v", spent)
	}
	f.Detach()
	if err := r.Close(); err != nil {
		t.Fatal(err)
	}
}

func TestCyclesAreNotRoundsAfterASwitchOfPolicy(t *testing.T) {
	config := configFor(t, "avg/none")
	config.State = t.TempDir()
	r := mustOpen(t, config)
	f := attachFuzzer(t, r, twinsAndALoner()[0])
	f.work(49)
	f.publish(twinsAndALoner()[2])
	f.expect("loner") // its one round, in cycle 49
	f.Detach()
	testenv.Must(t, r.Close())

	config.Policy = policy.Auto()
	r = mustOpen(t, config)
	f = attachFuzzer(t, r, twinsAndALoner()...)
	pick := f.take()
	if pick.Name != "loner" || pick.Cycle != 2 {
		t.Errorf("picked %s for its round %d", pick.Name, pick.Cycle)
	}
	f.Detach()
	testenv.Must(t, r.Close())
}
