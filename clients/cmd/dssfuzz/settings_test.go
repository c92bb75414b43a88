package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/dsssched/dsssched/testdata/testenv"
)

// quick starts a command line whose outcome does not depend on the machine's load.
const quick = "dssfuzz -s 1 -t 60000 "

func (w workspace) write(name, text string) {
	testenv.Must(w.t, os.WriteFile(w.path(name), []byte(text), 0o600))
}

func (w workspace) holds(pattern, text string) {
	w.t.Helper()
	testenv.ExpectText(w.t, w.read(pattern), text)
}

func (w workspace) lacks(pattern, text string) {
	w.t.Helper()
	if strings.Contains(w.read(pattern), text) {
		w.t.Errorf("%s holds %q", pattern, text)
	}
}

func TestStopConditions(t *testing.T) {
	w := newWorkspace(t)
	w.expect("AFL_EXIT_ON_TIME=1 "+quick+"-i in -o a -G 1 -- ./loop", 0, "nothing was found for 1s")
	w.expect("AFL_BENCH_JUST_ONE=1 "+quick+"-i in -o b -- ./loop", 0, "one round is done")
	w.expect("AFL_EXIT_ON_TIME=soon "+quick+"-i in -o c -- ./loop", 1,
		`AFL_EXIT_ON_TIME is "soon", but must be a number of seconds`)
	w.seeds("near", "FUZx")
	w.expect("AFL_BENCH_UNTIL_CRASH=1 "+quick+"-i near -o d -- ./loop", 0, "crashes 1")
}

func TestCrashGivesAFailingStatus(t *testing.T) {
	w := newWorkspace(t)
	w.seeds("bad", "FUZ!")
	w.seeds("near", "FUZx")
	w.expect(quick+"--fail-on-crash -i in -o a -E 50 -- ./loop", 0)
	w.expect(quick+"--fail-on-crash --stop-at-crash -i near -o b -- ./loop", 3, "crashes 1")
	w.expect(quick+"--fail-on-crash -i - -o b -E 100 -G 1 -- ./loop", 3) // it still crashes
	w.expect(quick+"--fail-on-crash --stop-at-crash -i in -i bad -o c -- ./loop", 3)
	w.holds("c/default/crashes/id:000000,sig:06,*orig:*", "FUZ!")
	w.expect(quick+"--fail-on-crash -i bad -o d -- ./loop", 3, "crashes on every seed")
}

func TestSeedsWithProblems(t *testing.T) {
	w := newWorkspace(t)
	w.seeds("in", "hello", "FUZ!")
	w.expect("AFL_EXIT_ON_SEED_ISSUES=1 "+quick+"-i in -o a -E 20 -- ./loop", 1, "is unusable: it crashed")
	w.expect("AFL_EXIT_ON_SEED_ISSUES=1 AFL_IGNORE_SEED_PROBLEMS=1 "+quick+"-i in -o a -E 20 -- ./loop", 0,
		"skipping seed", "crashes 0")
	w.expect("AFL_CRASHING_SEEDS_AS_NEW_CRASH=1 "+quick+"-i in -o b -E 20 -- ./loop", 0, "crashes 1")
}

func TestResumeSaysSoAndTakesInNewSeeds(t *testing.T) {
	w := newWorkspace(t)
	const line = "AFL_AUTORESUME=1 " + quick + "-i in -o out -E 1000 -- ./loop"
	long := strings.Repeat("hello", 50) // trimming changes it, and that must not make it new
	w.seeds("in", long)
	w.expect(line, 0)
	w.lacks("out/default/queue/id:000000*", long)
	w.write("in/new", "nothing new in coverage")
	w.expect(line, 0, "resuming the run in out/default", "new seeds taken in from in: 1")
	w.write("in/new", "#grab")
	w.write("out/default/fuzzer_stats", "") // as after a power cut
	w.expect(line, 0, "and 2000 executions", "new seeds taken in from in: 1", "execs 3,000")
	w.holds("out/default/queue/*orig:new", "#grab")
	w.expect(line, 0, "new seeds taken in from in: 0")
	testenv.Must(t, os.RemoveAll(w.path("in")))
	w.expect(line, 0, "resuming without it")
}

func TestFlagGivenTwiceLosesNothingSilently(t *testing.T) {
	w := newWorkspace(t)
	w.seeds("more", "#grab")
	w.expect(quick+"-i in -i more -o a -o b -E 20 -- ./loop", 0, "queue 2,", "--output is given more than once")
	w.holds("b/default/queue/*", "#grab")
}

func TestImperfectDictionariesDoNotStopARun(t *testing.T) {
	w := newWorkspace(t)
	w.write("words", "\ufeff# tokens\nbare\n\"open\\x2dsesame\\0557f3a91\" # Uses: 12\n")
	w.write("empty", "")
	w.expect(quick+"-i in -o out -x words -x empty -E 20000 --stop-at-crash -- ./loop", 0,
		"words: line 2 is skipped", "empty holds no token")
	w.holds("out/default/crashes/*", "open-sesame")
}

func TestLengthsAndTrimming(t *testing.T) {
	w := newWorkspace(t)
	seed := strings.Repeat("hello", 6)
	w.seeds("in", seed)
	w.expect("AFL_INPUT_LEN_MAX=40 "+quick+"-i in -o a -g 20 -E 2000 -- ./loop", 0)
	queue := testenv.ReadFiles(t, w.path("a/default/queue/*"))
	outOfBounds := func(input string) bool { return len(input) < 20 || len(input) > 40 }
	if len(queue) < 4 || queue[0] == seed || slices.ContainsFunc(queue, outOfBounds) {
		t.Errorf("%q", queue)
	}
	w.expect("AFL_DISABLE_TRIM=1 "+quick+"-i in -o b -E 500 -- ./loop", 0)
	w.holds("b/default/queue/id:000000*", seed)
	w.expect(quick+"-i in -o c -g 9 -G 8 -- ./loop", 1, "1 to 8 are possible")
}

func TestInputFileGetsItsExtensionAndFolder(t *testing.T) {
	w := newWorkspace(t)
	w.seeds("in", "path")
	const line = "AFL_DEBUG_CHILD=1 " + quick + "-i in -E 3 -e cfg "
	w.expect(line+"-o a -- ./quirks @@", 0, "a/default/.cur_input.cfg\n")
	w.expect("AFL_TMPDIR=in "+line+"-o b -- ./quirks @@", 0, "/in/forkserver", ".cfg\n")
}

func TestExploringCrashesKeepsOnlyCrashes(t *testing.T) {
	w := newWorkspace(t)
	w.expect(quick+"-C -i in -o out -- ./quirks", 1, "with -C the seeds must be crashes")
	w.seeds("in", "abort y", "hello")
	w.seeds("out/neighbour/queue", "abort x", "x")
	// The target's own words would make it crash in other ways, or hang.
	w.expect("AFL_NO_AUTODICT=1 "+quick+"-C -i in -o out -E 100 -- ./quirks", 0, "it does not crash", "crashes 2")
	queue := testenv.ReadFiles(t, w.path("out/default/queue/*"))
	harmless := func(input string) bool { return !strings.HasPrefix(input, "abort") }
	if len(queue) < 2 || slices.ContainsFunc(queue, harmless) {
		t.Errorf("%q", queue)
	}
}

func TestReadsForeignFoldersAndQueuesNamedByHash(t *testing.T) {
	w := newWorkspace(t)
	w.seeds("foreign")
	w.write("foreign/any name", "#gone")
	w.seeds("out/peer/queue")
	w.write("out/peer/queue/"+strings.Repeat("5a", 20), "#grab")
	w.expect("AFL_NO_SYNC=1 "+quick+"-S none -i in -o out -F foreign -E 200 -- ./loop", 0, "-F is ignored")
	w.lacks("out/none/queue/*", "#g")
	w.expect(quick+"-i in -o out -F foreign -F absent -E 200 -- ./loop", 0, "foreign queue absent: no such file")
	w.holds("out/default/queue/*sync:foreign_0*", "#gone")
	w.holds("out/default/queue/*sync:peer*", "#grab")
	// These few executions end before the first sync.
	w.expect("AFL_FINAL_SYNC=1 "+quick+"-S late -i in -o out -E 12 -- ./loop", 0)
	w.holds("out/late/queue/*", "#grab")
}

func TestHangVariables(t *testing.T) {
	w := newWorkspace(t)
	w.seeds("foreign", "#hang")
	const line = "dssfuzz -s 1 -t 300 -i in -F foreign -E 150 -G 3 "
	w.expect("AFL_HANG_TMOUT=300 "+line+"-o a -- ./loop", 0)
	w.holds("a/default/hangs/*", "#hang")
	w.expect("AFL_IGNORE_TIMEOUTS=1 "+line+"-o b -- ./loop", 0, "hangs 0")
}

func TestCrashIsWhatTheUserSaysItIs(t *testing.T) {
	w := newWorkspace(t)
	testenv.Must(t, os.Symlink(testenv.Target(t, "testdata/targets/quirks.c", "-fsanitize=address"), w.path("asan")))
	for setting, seed := range map[string]string{
		"AFL_CRASH_EXITCODE=42":                    "exit 42",
		"ASAN_OPTIONS=detect_leaks=1":              "leak",
		"ASAN_OPTIONS=allocator_may_return_null=0": "huge",
	} {
		w.seeds("in", "hello", seed)
		w.expect(setting+" "+quick+"--fail-on-crash -i in -o out -E 7 -- ./asan", 3)
		w.holds("out/default/crashes/*", seed)
		testenv.Must(t, os.RemoveAll(w.path("out")))
	}
	w.seeds("in", "exit 23", "leak", "huge")
	w.expect(quick+"--fail-on-crash -i in -o out -E 9 -- ./asan", 0)
}

func TestHelperOfTheTargetDoesNotOutliveUs(t *testing.T) {
	w := newWorkspace(t)
	w.seeds("in", "helper pid")
	w.expect(quick+"-i in -o out -E 3 -- ./quirks", 0)
	helper, err := strconv.Atoi(strings.TrimSpace(w.read("pid")))
	testenv.Must(t, err)
	testenv.Eventually(t, "the helper is gone", func() bool {
		_, err := os.Readlink(fmt.Sprintf("/proc/%d/cwd", helper)) // a zombie has none
		return err != nil
	})
}

func TestCmpLogFlagAndItsVariable(t *testing.T) {
	w := newWorkspace(t)
	testenv.Must(t, os.Symlink(testenv.InstalledAFL.CmpLog(t, "clients/fuzzer/testdata/magic.c"), w.path("magic")))
	const line = quick + "-i in -E 3000 --stop-at-crash "
	w.expect(line+"-o a -c 0 -- ./magic", 0, "following the comparisons of ./magic", "crashes 1")
	w.expect(line+"-o b -c - -- ./magic", 0, "crashes 0")
	w.expect(line+"-o c -c ./absent -- ./magic", 1, "the CmpLog build: target ./absent does not exist")
	w.expect("AFL_CMPLOG_ONLY_NEW=1 "+line+"-o d -c 0 -- ./magic", 0)
	w.lacks("d/default/queue/*src:000000,*op:compare*", "\xad\xdb\xde\xc0")
	w.holds("a/default/queue/*src:000000,*op:compare*", "\xad\xdb\xde\xc0")
}

func TestTryAffinityGoesOnUnbound(t *testing.T) {
	newWorkspace(t).expect("AFL_TRY_AFFINITY=1 "+quick+"-b 1000 -i in -o out -E 10 -- ./loop", 0,
		"warning: binding to CPU 1000")
}
