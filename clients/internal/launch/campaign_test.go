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
	t.Parallel()
	eachFuzzer(t, func(t *testing.T, afl testenv.AFL, fuzzer string) {
		p := newProject(t, afl)
		arguments := []string{fuzzer, "--jobs=2", "--cmplog", afl.CmpLog(t, maze, "-DPERSISTENT"), "--",
			afl.Target(t, maze, "-DPERSISTENT")}
		p.write("corpus/first", "the first seed")
		p.environ = append(p.environ, "AFL_TMPDIR="+t.TempDir())
		first := p.start(arguments...)
		victim := first.awaitSteering(2)[0]

		testenv.Must(t, syscall.Kill(victim.PID, syscall.SIGKILL))
		first.awaitText("died (signal 9, killed), and will be resumed. Its last words:\n    ")
		first.await("it is steered again", func() bool {
			return !slices.ContainsFunc(first.awaitSteering(2), func(f status.Fuzzer) bool {
				return f.PID == victim.PID
			})
		})
		if n := testenv.SegmentsMadeBy(t, victim.PID); n > 0 {
			t.Errorf("the killed fuzzer left %d segments of shared memory", n)
		}
		first.stop(syscall.SIGKILL)

		// Only the queue has the first seed now, and only the corpus the second.
		const newSeed = "F" + "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx" + ", a seed that came later"
		testenv.Must(t, os.Remove(p.path("corpus/first")))
		p.write("corpus/later", newSeed)
		queue := testenv.ReadFiles(t, p.path("out/main/queue/id*"))
		p.environ = append(p.environ, "AFL_DISABLE_TRIM=1")
		second := p.start(arguments...)
		second.awaitSteering(2)
		if exit := second.stop(syscall.SIGHUP); exit != 0 {
			t.Errorf("exit status %d", exit)
		}
		resumed := testenv.ReadFiles(t, p.path("out/main/queue/id*"))
		for _, input := range append(queue, newSeed) {
			if !slices.Contains(resumed, input) {
				t.Errorf("the resumed queue lacks %q", input)
			}
		}
		testenv.ExpectText(t, second.printed(), "resuming 2 fuzzers", "corpus had 1 file and gained")
	})
}

// No mutation could guess the word, and no coverage leads to it.
func TestCmpLogBuildGetsPastAMagicWord(t *testing.T) {
	t.Parallel()
	const source = "clients/internal/launch/testdata/magic.c"
	eachFuzzer(t, func(t *testing.T, afl testenv.AFL, fuzzer string) {
		p := newProject(t, afl)
		p.write("corpus/seed", "12345678")
		j := p.start(fuzzer, "--jobs=1", "--cmplog", afl.CmpLog(t, source), "--", afl.Target(t, source))
		j.await("the word is in the queue", func() bool {
			queue, _ := filepath.Glob(p.path("out/main/queue/id*"))
			return slices.ContainsFunc(queue, func(path string) bool {
				input, _ := os.ReadFile(path) // trimming may be replacing it
				return strings.HasPrefix(string(input), "Wq7#kZ2m")
			})
		})
	})
}

func TestMissingCorpusIsMadeAndAFuzzersOwnLimitEndsTheCampaign(t *testing.T) {
	t.Parallel()
	p := newProject(t, testenv.InstalledAFL)
	j := p.start("--jobs=1", "--fuzzer-flags=-E 2000", "--", testenv.InstalledAFL.Target(t, maze, "-DPERSISTENT"))
	if exit := j.wait(); exit != 0 || len(p.corpusNames()) == 0 || strings.Contains(j.printed(), "died") {
		t.Errorf("exit status %d, and the corpus has %q", exit, p.corpusNames())
	}
}

func TestSecondCampaignIsKeptOutOfTheFolder(t *testing.T) {
	t.Parallel()
	p := newProject(t, testenv.InstalledAFL)
	arguments := []string{"--jobs=1", "--", testenv.InstalledAFL.Target(t, maze, "-DPERSISTENT")}
	first := p.start(arguments...)
	first.awaitSteering(1)
	second := p.start(arguments...)
	testenv.Eventually(t, "the second ends", second.hasEnded)
	testenv.ExpectText(t, second.printed(), "another `dsssched fuzz` is at work in out")
	if exit := first.stop(syscall.SIGINT); exit != 0 {
		t.Errorf("the first ended with status %d", exit)
	}
}

func TestOurFlagAfterTheTargetIsNotPassedOnUnasked(t *testing.T) {
	p := newProject(t, testenv.InstalledAFL)
	target := testenv.InstalledAFL.Target(t, maze)
	misplaced := p.start("--dry-run", target, "--time=1s")
	misplaced.wait()
	testenv.ExpectText(t, misplaced.printed(), "--time comes after the target")
	meant := p.start("--dry-run", "--", target, "--time=1s")
	meant.wait()
	testenv.ExpectText(t, meant.printed(), target+" --time=1s\n")
}

func TestFuzzerThatCannotStartEndsTheCampaignInItsOwnWords(t *testing.T) {
	t.Parallel()
	p := newProject(t, testenv.InstalledAFL)
	j := p.start("--jobs=2", "--fuzzer-flags=-p nonsense", "--", testenv.InstalledAFL.Target(t, maze, "-DPERSISTENT"))
	if exit := j.wait(); exit != 1 || strings.Contains(j.printed(), "\x1b") {
		t.Errorf("exit status %d", exit)
	}
	testenv.ExpectText(t, j.printed(), "cannot start (exit status 1)", "Unknown -p power schedule")
}

// On the plain build the files that begin with "a" have one coverage.
func TestPruneKeepsAFileThatHangsOnlyAVariant(t *testing.T) {
	t.Parallel()
	const source = "clients/internal/launch/testdata/stall.c"
	afl := testenv.InstalledAFL
	p := newProject(t, afl)
	p.write("corpus/needed", "a")
	p.write("corpus/other", "b")
	p.write("corpus/redundant", "aaaa")
	p.write("corpus/stalls", "a stall")
	p.write("corpus/tokens", `a="a"`)
	p.fuzzBriefly(0, "--prune", "--dict=corpus/tokens", "--variant", afl.Target(t, source, "-DSTALL"), "--",
		afl.Target(t, source))
	if names := p.corpusNames(); !slices.Contains(names, "stalls") || !slices.Contains(names, "tokens") ||
		slices.Contains(names, "redundant") {
		t.Errorf("the corpus has %q", names)
	}
}

// afl-fuzz itself would skip the line, and refuse these sanitizer options.
func TestFuzzersGetTheDictionaryAndTheSanitizerOptionsAsUsersWriteThem(t *testing.T) {
	t.Parallel()
	afl := testenv.InstalledAFL
	p := newProject(t, afl)
	p.environ = append(p.environ, "ASAN_OPTIONS=detect_leaks=0")
	p.write("corpus/seed", "a seed that is longer than the word")
	p.write("words", "\ufeffword=\"open-sesame-7f3a91\"\r")
	j := p.start("--jobs=1", "--dict=words", "--output=job@2/out", "--", afl.Target(t, maze, "-DPERSISTENT"))
	j.await("the report's folder has the bug behind the word", func() bool {
		text, _ := os.ReadFile(p.path("job@2/out/report/report.json"))
		return strings.Contains(strings.ToLower(string(text)), "segv")
	})
}

func TestRebuildDuringACampaignChangesNothing(t *testing.T) {
	t.Parallel()
	afl := testenv.InstalledAFL
	p := newProject(t, afl)
	p.install("target", afl.Target(t, faults, "-g"))
	p.write("corpus/seed", "b")
	j := p.start("--jobs=1", "--fail-on-new", "--", "./target", "@@")
	victim := j.awaitSteering(1)[0]
	p.write("target", "#!/bin/sh\nkill -SEGV $$\n")
	testenv.Must(t, syscall.Kill(victim.PID, syscall.SIGKILL))
	j.await("the fuzzer is resumed", func() bool { return j.awaitSteering(1)[0].PID != victim.PID })
	if exit := j.stop(syscall.SIGTERM); exit != 0 {
		t.Errorf("exit status %d", exit)
	}
	s := p.summary()
	if s.State != status.Finished || s.Execs == 0 || s.Edges == 0 ||
		p.read("out/"+s.Builds[0].Pinned) == p.read("target") {
		t.Errorf("the summary is %+v", s)
	}
}
