package aflpatch

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/c/testdata/scripted"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// These tests are about what happens within a round of the real afl-fuzz.

var roundPattern = regexp.MustCompile(`Fuzzing test case #(\d+)`)

// fuzzedEntries returns the entry of each round that AFL has logged.
func (f *fuzzer) fuzzedEntries() (entries []uint64) {
	for _, match := range roundPattern.FindAllSubmatch(f.log(), -1) {
		entry, err := strconv.ParseUint(string(match[1]), 10, 32)
		testenv.Must(f.t, err)
		entries = append(entries, entry)
	}
	return entries
}

// ownChoices runs a fuzzer until it has chosen some rounds itself.
func ownChoices(t *testing.T, in integration, l launch, script scripted.Script) (*fuzzer, *scripted.Daemon) {
	daemon := scripted.Start(t, testenv.Socket(t), script)
	l.socket = daemon.Socket
	f := in.start(t, l)
	f.awaitFuzzed(daemon, 12)
	f.stop()
	daemon.AwaitDeparture()
	return f, daemon
}

func TestItsOwnChoicesAreReportedExactly(t *testing.T) {
	eachIntegration(t, func(t *testing.T, in integration) {
		l := launch{output: t.TempDir(), environ: []string{"AFL_IMPORT_FIRST=1"}}
		write(t, filepath.Join(l.output, "peer", "is_main_node"), "")
		write(t, filepath.Join(l.output, "peer", "queue", "id:000000,orig:a"), "found elsewhere, first")
		f, daemon := ownChoices(t, in, l, briefly(choosing))

		unreported := map[uint64]int{} // finds, by parent
		for _, path := range f.queue() {
			if id := parent(path); id >= 0 {
				unreported[uint64(id)]++
			}
		}
		var entries []uint64
		execs := uint64(0)
		for _, done := range daemon.Heard(shmproto.OpDone) {
			entries, execs = append(entries, done.Entry), execs+done.Execs
			unreported[done.Entry] -= int(done.Finds)
			if unreported[done.Entry] < 0 || done.Outcome == shmproto.Fuzzed && done.Micros < done.Execs {
				t.Errorf("got %+v", done)
			}
		}
		// The last round may have been stopped before it began. AFL++ 4.09 also logs
		// rounds that it then drops for lack of energy.
		logged, drops := f.fuzzedEntries(), bytes.Contains(f.log(), []byte("perf_score=0,"))
		if len(entries) > len(logged)+1 || !drops && !slices.Equal(entries[:12], logged[:12]) {
			t.Errorf("reported %v, but fuzzed %v", entries, logged)
		}
		for id, finds := range unreported {
			if finds != 0 {
				t.Errorf("%d finds of entry %d are not reported", finds, id)
			}
		}
		// The rest are the dry run's and the sync's. AFL takes longer to calibrate a
		// persistent target than AFL++ does.
		others := map[bool]uint64{false: 60, true: 170}[in.classic]
		if total := uint64(f.stat("execs_done")); execs > total || execs+others < total {
			t.Errorf("reported %d of %d executions", execs, total)
		}
	})
}

func TestLeftToChooseItFuzzesAsWithoutUs(t *testing.T) {
	eachIntegration(t, func(t *testing.T, in integration) {
		if in.classic {
			t.Skip("its random numbers cannot be fixed")
		}
		// Under these options no timing enters AFL's choices. It does enter havoc, on a machine so
		// loaded that five seconds pass without a find, so only a long test has that stage.
		l := launch{flags: []string{"-s", "7", "-p", "rare"}}
		if testenv.Scale(true, false) {
			l.mutator, l.environ = usersMutator(t), []string{"AFL_CUSTOM_MUTATOR_ONLY=1"}
		}
		attached, _ := ownChoices(t, in, l, choosing)
		alone := in.start(t, l)
		alone.awaitRounds(13)
		alone.stop()

		if got, want := attached.fuzzedEntries()[:12], alone.fuzzedEntries()[:12]; !slices.Equal(got, want) {
			t.Errorf("fuzzed %v, and alone %v", got, want)
		}
		got, want := attached.queue(), alone.queue()
		lineage := regexp.MustCompile(`(src|execs):[\d+]+`)
		for i := range min(len(got), len(want)) {
			if !slices.Equal(lineage.FindAllString(got[i], 2), lineage.FindAllString(want[i], 2)) {
				t.Fatalf("found %s, and alone %s", got[i], want[i])
			}
		}
	})
}

func TestPicksDoNotDisturbAWalkInOrder(t *testing.T) {
	eachIntegration(t, func(t *testing.T, in integration) {
		// Every other round is entry 0's. A walk that went on from there would stay at 1.
		asked := 0
		daemon := scripted.Start(t, testenv.Socket(t), func(m shmproto.Message, _ scripted.Entries) *shmproto.Message {
			if m.Op != shmproto.OpNext {
				return nil
			}
			asked++
			op := []shmproto.Op{shmproto.OpPick, shmproto.OpChoose}[asked%2]
			return &shmproto.Message{Op: op, ID: m.ID, Micros: 1}
		})
		l := launch{socket: daemon.Socket}
		if !in.classic {
			l.flags = []string{"-Z"}
		}
		f := in.start(t, l)
		f.awaitRounds(40)
		if fuzzed := slices.Compact(slices.Sorted(slices.Values(f.fuzzedEntries()[:40]))); len(fuzzed) < 10 {
			t.Errorf("fuzzed %v", f.fuzzedEntries())
		}
	})
}

func TestALimitShortensTheRound(t *testing.T) {
	eachIntegration(t, func(t *testing.T, in integration) {
		const sleep, limit = 2000, 40_000
		daemon := scripted.Start(t, testenv.Socket(t), within(limit*time.Microsecond, scripted.Picking(slices.Min)))
		slowTarget := in.slowWords(t, sleep)
		f := in.start(t, launch{socket: daemon.Socket, target: slowTarget, seeds: seedFolder(t, "ab", "cd x")})
		f.awaitFuzzed(daemon, 4)
		for _, done := range daemon.Heard(shmproto.OpDone) {
			// Each random stage may overrun by a step, and a find is calibrated.
			if done.Execs > limit/sleep+3+12*done.Finds {
				t.Errorf("got %+v", done)
			}
		}
		// After runs that a busy machine has slowed, a single round may rightly end early.
		f.await("a round uses its limit", func() bool {
			return slices.ContainsFunc(daemon.Heard(shmproto.OpDone), func(m shmproto.Message) bool {
				return m.Micros >= limit/2
			})
		})
	})
}

func (in integration) slowWords(t *testing.T, micros int) string {
	return in.words(t, "-DPERSISTENT", "-DSLOW="+strconv.Itoa(micros))
}

func TestOffersArriveInTheMiddleOfHavoc(t *testing.T) {
	eachIntegration(t, func(t *testing.T, in integration) {
		daemon := scripted.Start(t, testenv.Socket(t), inTurn())
		// AFL shortens havoc if the dry run is slow. Only mutants are, so the first round has
		// hundreds of runs to go, of which taking the offers needs a few.
		target := in.words(t, "-DPERSISTENT", "-DSLOW=20000", "-DQUICK_SIZE=2")
		f := in.start(t, launch{socket: daemon.Socket, target: target, seeds: seedFolder(t, "ab")})
		f.await("the first round has a find", func() bool { return len(f.queue()) > 1 })
		daemon.Offer([]byte("found elsewhere, first"), []byte("found elsewhere, first, again"),
			[]byte("found elsewhere, second"))
		f.await("the offers are queued", func() bool { return len(imports(f)) == 2 })
		if f.rounds() != 1 {
			t.Errorf("they waited until round %d", f.rounds())
		}
	})
}
