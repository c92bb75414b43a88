package campaign

import (
	"slices"
	"testing"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/policy"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// work uses each round's whole limit, and returns the time that each seed got.
func (f *testFuzzer) work(rounds int, finds map[string]uint64) map[string]time.Duration {
	spent := map[string]time.Duration{}
	for range rounds {
		pick := f.take()
		spent[pick.Name] += pick.Limit
		f.Done(f.request, Round{Outcome: shmproto.Fuzzed, Time: pick.Limit, Execs: uint64(pick.Limit / time.Millisecond), Finds: finds[pick.Name]})
	}
	return spent
}

func (f *testFuzzer) keys() []float64 {
	s := f.lock()
	defer s.unlock()
	return slices.Clone(s.resident.scheduler.Board().Keys)
}

func twinsAndALoner() []*shmproto.Record {
	return []*shmproto.Record{seedRecord(0, "twin1", "a", 1, 2), seedRecord(1, "twin2", "b", 1, 2), seedRecord(2, "loner", "c", 3, 4, 5, 6)}
}

func TestAutoSharesTimeByRarityAndFinds(t *testing.T) {
	spent := attachFuzzer(t, mustOpen(t, configFor(t, "auto")), twinsAndALoner()...).work(200, nil)
	if spent["loner"] < spent["twin1"]*3/2 || spent["twin1"] < spent["loner"]/4 || (spent["twin1"]-spent["twin2"]).Abs() > spent["twin1"]/10 {
		t.Errorf("with no finds: %v", spent)
	}
	spent = attachFuzzer(t, mustOpen(t, configFor(t, "auto")), twinsAndALoner()...).work(200, map[string]uint64{"twin2": 3})
	if spent["twin2"] < 2*spent["twin1"] {
		t.Errorf("with finds from twin2: %v", spent)
	}
}

func TestAutoTurnsToANewSeedAtOnce(t *testing.T) {
	f := attachFuzzer(t, mustOpen(t, configFor(t, "auto")), twinsAndALoner()...)
	f.work(50, nil)
	f.publish(seedRecord(3, "new", "d", 1))
	if spent := f.work(3, nil); len(spent) != 1 || spent["new"] == 0 {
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
	if spent := other.work(20, nil); spent["twin1"] > 0 { // f holds it still
		t.Errorf("the other fuzzer had %v", spent)
	}
}

func TestAutoGoesOnAfterARestart(t *testing.T) {
	config := configFor(t, "auto")
	config.State = t.TempDir()
	run := func(rounds int) (before, after []float64) {
		r := mustOpen(t, config)
		f := attachFuzzer(t, r, twinsAndALoner()...)
		before = f.keys()
		f.work(rounds, map[string]uint64{"twin2": 1})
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
	if spent := f.work(4, nil); len(spent) != 3 {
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
	f.work(49, nil)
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
