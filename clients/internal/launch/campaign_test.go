package launch

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/dsssched/dsssched/shmproto/status"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// One campaign on each fuzzer goes through all that its supervision must get right.
func TestFuzzersAreRestartedResumedAndLeaveNothing(t *testing.T) {
	eachFuzzer(t, func(t *testing.T, afl testenv.AFL, fuzzer string) {
		w := newWorkshop(t, afl)
		arguments := []string{fuzzer, "--jobs=2", "--cmplog", afl.CmpLog(t, maze, "-DPERSISTENT"), "--", afl.Target(t, maze, "-DPERSISTENT")}
		w.write("corpus/first", "the first seed")
		w.environ = append(w.environ, "AFL_TMPDIR="+t.TempDir())
		first := w.start(arguments...)
		victim := first.awaitSteering(2)[0]

		testenv.Must(t, syscall.Kill(victim.PID, syscall.SIGKILL))
		first.awaitText("died (signal 9, killed), and will be resumed. Its last words:\n    ")
		first.await("it is steered again", func() bool {
			return !slices.ContainsFunc(first.awaitSteering(2), func(f status.Fuzzer) bool { return f.PID == victim.PID })
		})
		if n := testenv.SegmentsMadeBy(t, victim.PID); n > 0 {
			t.Errorf("the killed fuzzer left %d segments of shared memory", n)
		}
		first.stop(syscall.SIGKILL)

		// Only the queue has the first seed now, and only the corpus the second.
		const newSeed = "F" + "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx" + ", a seed that came later"
		testenv.Must(t, os.Remove(w.path("corpus/first")))
		w.write("corpus/later", newSeed)
		queue := testenv.ReadFiles(t, w.path("out/main/queue/id*"))
		w.environ = append(w.environ, "AFL_DISABLE_TRIM=1")
		second := w.start(arguments...)
		second.awaitSteering(2)
		if exit := second.stop(syscall.SIGHUP); exit != 0 {
			t.Errorf("exit status %d", exit)
		}
		resumed := testenv.ReadFiles(t, w.path("out/main/queue/id*"))
		for _, input := range append(queue, newSeed) {
			if !slices.Contains(resumed, input) {
				t.Errorf("the resumed queue lacks %q", input)
			}
		}
		testenv.ExpectText(t, second.printed(), "resuming 2 fuzzers", "corpus had 1 file and gained")
	})
}

func TestCorpusFilesThatCrashOrHangAreReportedAndKept(t *testing.T) {
	afl := testenv.InstalledAFL
	w := newWorkshop(t, afl)
	files := map[string]string{"crashes": "open-sesame-7f3a91", "hangs": "#hang", "overflows": "#heap"}
	for name, content := range files {
		w.write("corpus/"+name, content)
	}
	w.write("corpus/empty", "") // afl-fuzz takes no such seed, and a find may get it pruned
	// The only file that survives the plain build has the same coverage as this one.
	w.write("corpus/shorter", "#heap")
	sanitizer := afl.Target(t, maze, "-g", "-fsanitize=address")
	j := w.start("--jobs=2", "--time=1s", "--prune", "--fail-on-new", "--sanitizer", sanitizer, "--", afl.Target(t, maze), "@@")
	if exit := j.wait(); exit != 3 {
		t.Errorf("exit status %d", exit)
	}
	r := w.report()
	var kinds []string
	for _, bug := range r.Bugs {
		kinds = append(kinds, bug.Kind)
	}
	if len(kinds) < 2 || !slices.Contains(kinds, "heap-buffer-overflow") || len(r.Hangs) == 0 {
		t.Errorf("the report has the bugs %q and %d hangs", kinds, len(r.Hangs))
	}
	for name, content := range files {
		if got := w.read("corpus/" + name); got != content {
			t.Errorf("%s holds %q", name, got)
		}
	}
	testenv.ExpectText(t, j.printed(), "crashes on 1 file of corpus", "needs over 1s (see --timeout) for 1 file", "starts from a line of text")
}

// No mutation could guess the word, and no coverage leads to it.
func TestCmpLogBuildGetsPastAMagicWord(t *testing.T) {
	const source = "clients/internal/launch/testdata/magic.c"
	eachFuzzer(t, func(t *testing.T, afl testenv.AFL, fuzzer string) {
		w := newWorkshop(t, afl)
		w.write("corpus/seed", "12345678")
		j := w.start(fuzzer, "--jobs=1", "--cmplog", afl.CmpLog(t, source), "--", afl.Target(t, source))
		j.await("the word is in the queue", func() bool {
			queue, _ := filepath.Glob(w.path("out/main/queue/id*"))
			return slices.ContainsFunc(queue, func(path string) bool {
				input, _ := os.ReadFile(path) // trimming may be replacing it
				return strings.HasPrefix(string(input), "Wq7#kZ2m")
			})
		})
	})
}

func TestMissingCorpusIsMadeAndAFuzzersOwnLimitEndsTheCampaign(t *testing.T) {
	w := newWorkshop(t, testenv.InstalledAFL)
	j := w.start("--jobs=1", "--fuzzer-flags=-E 2000", "--", testenv.InstalledAFL.Target(t, maze, "-DPERSISTENT"))
	if exit := j.wait(); exit != 0 || len(w.corpusNames()) == 0 || strings.Contains(j.printed(), "died") {
		t.Errorf("exit status %d, and the corpus has %q", exit, w.corpusNames())
	}
}

func TestSecondCampaignIsKeptOutOfTheFolder(t *testing.T) {
	w := newWorkshop(t, testenv.InstalledAFL)
	arguments := []string{"--jobs=1", "--", testenv.InstalledAFL.Target(t, maze, "-DPERSISTENT")}
	first := w.start(arguments...)
	first.awaitSteering(1)
	second := w.start(arguments...)
	testenv.Eventually(t, "the second ends", second.hasEnded)
	testenv.ExpectText(t, second.printed(), "another `dsssched fuzz` is at work in out")
	if exit := first.stop(syscall.SIGINT); exit != 0 {
		t.Errorf("the first ended with status %d", exit)
	}
}

func TestOurFlagAfterTheTargetIsNotPassedOnUnasked(t *testing.T) {
	w := newWorkshop(t, testenv.InstalledAFL)
	target := testenv.InstalledAFL.Target(t, maze)
	misplaced := w.start("--dry-run", target, "--time=1s")
	misplaced.wait()
	testenv.ExpectText(t, misplaced.printed(), "--time comes after the target")
	meant := w.start("--dry-run", "--", target, "--time=1s")
	meant.wait()
	testenv.ExpectText(t, meant.printed(), target+" --time=1s\n")
}

func TestFuzzerThatCannotStartEndsTheCampaignInItsOwnWords(t *testing.T) {
	w := newWorkshop(t, testenv.InstalledAFL)
	j := w.start("--jobs=2", "--fuzzer-flags=-p nonsense", "--", testenv.InstalledAFL.Target(t, maze, "-DPERSISTENT"))
	if exit := j.wait(); exit != 1 || strings.Contains(j.printed(), "\x1b") {
		t.Errorf("exit status %d", exit)
	}
	testenv.ExpectText(t, j.printed(), "cannot start (exit status 1)", "Unknown -p power schedule")
}
