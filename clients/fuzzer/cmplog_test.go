package fuzzer

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/clients/internal/mutate"
	"github.com/dsssched/dsssched/testdata/testenv"
)

const (
	magic     = "clients/fuzzer/testdata/magic.c"
	everyKind = "-DEVERY_KIND"
	threeKeys = "\xad\xdb\xde\xc0\xef\xcd\xab\x89\x67\x45\x23\x01open-sesame"
)

func expectCrash(t *testing.T, options Options, start string) (notices string) {
	t.Helper()
	options.StopAtCrash = true
	stats, notices := run(t, options)
	t.Logf("%d executions", stats.Execs)
	if crashes := saved(t, options, "crashes"); len(crashes) != 1 || !strings.HasPrefix(crashes[0], start) {
		t.Errorf("crashes %q after %d executions; the queue is %.100q\n%s",
			crashes, stats.Execs, saved(t, options, "queue"), notices)
	}
	return notices
}

func TestPassesThreeMagicValuesOnABudget(t *testing.T) {
	const budget = 5000
	testenv.SidAFL.Run(t, func(t *testing.T, afl testenv.AFL) {
		plain, logging := afl.Target(t, magic), afl.CmpLog(t, magic)
		for _, seed := range []string{"hello", strings.Repeat("\x00", 100), strings.Repeat("A", 100)} {
			for _, target := range []string{plain, logging} { // the second is -c 0
				options := repeatable(t, target, budget, seed)
				options.CmpLog = logging
				layout := min(afl.Version(t), "5.02c")
				testenv.ExpectText(t, expectCrash(t, options, threeKeys), "laid out as in AFL++ "+layout)
			}
		}
	})
	if stats, _ := run(t, repeatable(t, testenv.InstalledAFL.Target(t, magic), budget, "hello")); stats.Crashed {
		t.Error("the target needs no comparison feedback")
	}
}

func TestPassesEveryKindOfComparison(t *testing.T) {
	testenv.SidAFL.Run(t, func(t *testing.T, afl testenv.AFL) {
		options := repeatable(t, afl.Target(t, magic, everyKind), 20_000, strings.Repeat("\x01", 68)+"1234")
		options.CmpLog = afl.CmpLog(t, magic, everyKind)
		expectCrash(t, options, "\xa1\xb2")
	})
}

func TestComparisonsFeedTheDictionary(t *testing.T) {
	options := repeatable(t, testenv.InstalledAFL.Target(t, magic), 0, threeKeys[:12]+"some other words")
	options.AFLVariables = true
	t.Setenv("AFL_NO_AUTODICT", "1") // or it would have the operand from the constants
	options.CmpLog = testenv.InstalledAFL.CmpLog(t, magic)
	f := opened(t, options)
	testenv.Must(t, f.followComparisons(f.queue.entries[0]))
	f.mutator.Aim(mutate.Input{Bytes: []byte("x")}, nil)
	for range 1000 {
		if bytes.Contains(f.mutator.Mutate([]byte("y")), []byte("open-sesame")) {
			return
		}
	}
	t.Error("mutation never wrote the operand")
}

func TestBuildThatLogsNothingIsNamed(t *testing.T) {
	options := repeatable(t, maze(t, persistent), 500, "hello", "FUxx")
	options.CmpLog = options.Target.Command[0]
	stats, notices := run(t, options)
	testenv.ExpectText(t, notices, "logs no comparison", "AFL_LLVM_CMPLOG=1")
	if stats.Execs != options.MaxExecs {
		t.Errorf("%+v", stats)
	}
}

// The first execution of each round is made to outlast the limit, which leaves it one step and one mutant.
func TestStepsKeepToTheLimitAndGoOnLater(t *testing.T) {
	const limit = time.Millisecond
	seed := strings.Repeat("A", 200)
	options := repeatable(t, testenv.InstalledAFL.Target(t, magic), 0, seed)
	options.CmpLog = testenv.InstalledAFL.CmpLog(t, magic)
	f := opened(t, options)
	e := f.queue.entries[0]
	mostInAStep := int64(1 + unsteadyRuns)
	f.Progress = func(Stats) { time.Sleep(limit) }
	for round := 0; e.trimming.block == 0 || e.trimming.block >= e.trimming.finest; round++ {
		before := f.execs
		f.turn = turn{Pick: dss.Pick{Limit: limit}, began: time.Now()}
		f.lastTick = -tickInterval // so the next execution calls Progress
		testenv.Must(t, f.round(e))
		if f.execs-before > 2*mostInAStep || round == 10_000 {
			t.Fatalf("round %d took %d executions", round, f.execs-before)
		}
	}
	passed := slices.ContainsFunc(f.queue.entries, func(e *entry) bool {
		return bytes.HasPrefix(e.input, []byte(threeKeys[:4]))
	})
	if !passed || len(e.input) >= len(seed) || e.rounds < 10 {
		t.Errorf("after %d rounds the seed has %d bytes, and the queue is %q",
			e.rounds, len(e.input), saved(t, options, "queue"))
	}
}
