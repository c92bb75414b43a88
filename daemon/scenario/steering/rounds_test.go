package steering

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/testdata/testenv"
)

func (w *workspace) paint(afl testenv.AFL, flags ...string) []string {
	return fuzzing(afl.Fuzz(w.t), painter(w.t, afl), flags...)
}

// A deterministic stage on 3,000 bytes has tens of thousands of steps.
func TestTheDeterministicStageKeepsNobodyWaiting(t *testing.T) {
	t.Parallel()
	testenv.SidAFL.Run(t, func(t *testing.T, afl testenv.AFL) {
		w := newWorkspace(t, "hello", strings.Repeat("x", 3000))
		w.set("PAINTER_FERTILE=1", "PAINTER_PAUSE=1000", "AFL_DISABLE_TRIM=1")
		j := w.start(w.paint(afl, "-D"))
		j.until("the long seed has had a round", func() bool {
			return slices.ContainsFunc(w.picks("default"), func(p pick) bool {
				return p.Entry <= 1 && p.Length == 3000
			})
		})
		j.fuzzMore("default", 5)
		j.stop()
		w.expectBounded("default", time.Millisecond)
	})
}

// Scoring a wide trace takes a while, and a round of AFL's own would outlast this run.
func TestAShortRunOfALargeSlowTargetIsSteered(t *testing.T) {
	t.Parallel()
	testenv.SidAFL.Run(t, func(t *testing.T, afl testenv.AFL) {
		w := newWorkspace(t, "hello")
		w.set("PAINTER_WIDE=1", "PAINTER_PAUSE=20000")
		w.start(w.paint(afl, "-E", "100")).wait()
		if picks := w.picks("default"); len(picks) < 3 {
			t.Errorf("100 executions made the picks %+v", picks)
		}
	})
}

func TestEntriesPastALimitAreStillFuzzed(t *testing.T) {
	w := newWorkspace(t, "hello")
	w.set("PAINTER_FERTILE=1", "PAINTER_PAUSE=200")
	j := w.start(w.paint(testenv.InstalledAFL), "--max-seeds", "5")
	round := regexp.MustCompile(`Fuzzing test case #(\w+)`)
	j.until("AFL has fuzzed three such entries", func() bool {
		late := map[int]bool{}
		for _, match := range round.FindAllStringSubmatch(j.output(), -1) {
			if entry, _ := strconv.Atoi(match[1]); entry >= 5 {
				late[entry] = true
			}
		}
		return len(late) >= 3
	})
	j.until("run names the limit", func() bool { return strings.Contains(j.output(), "dsssched: LIMIT: ") })
	if campaigns := w.campaigns(); len(campaigns) != 1 || campaigns[0].Seeds != 5 {
		t.Errorf("status has %+v", campaigns)
	}
}

// AFL++ fuzzes as usual under AFL_CUSTOM_MUTATOR_ONLY if no mutator has a stage, and the
// plug-in must not count as one that has.
func TestMutatorOnlyWithAMutatorThatOnlyPostProcesses(t *testing.T) {
	t.Parallel()
	expectFuzzing := func(w *workspace, command []string) {
		w.set("AFL_CUSTOM_MUTATOR_ONLY=1", "PAINTER_FERTILE=1")
		j := w.start(command)
		j.fuzzMore("default", 3)
		j.untilFindBy("default", "op:havoc")
	}
	t.Run("in Python", func(t *testing.T) {
		w := newWorkspace(t, "hello")
		module := "def init(seed): pass\ndef deinit(): pass\ndef post_process(data): return data\n"
		testenv.Must(t, os.WriteFile(w.path("repair.py"), []byte(module), 0o600))
		w.set("PYTHONPATH="+w.folder, "AFL_PYTHON_MODULE=repair")
		expectFuzzing(w, w.paint(testenv.InstalledAFL))
	})
	t.Run("in C behind a script", func(t *testing.T) {
		w := newWorkspace(t, "hello")
		w.mutator()
		w.writeScript("fuzz.sh", `exec afl-fuzz "$@"`)
		expectFuzzing(w, fuzzing("./fuzz.sh", painter(t, testenv.InstalledAFL)))
	})
}
