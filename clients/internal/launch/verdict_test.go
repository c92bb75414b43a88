package launch

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/dsssched/dsssched/clients/internal/corpus"
	"github.com/dsssched/dsssched/shmproto/status"
	"github.com/dsssched/dsssched/shmproto/trace"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestEveryKindOfBugInTheCorpusIsReportedAndKept(t *testing.T) {
	t.Parallel()
	afl := testenv.InstalledAFL
	p := newProject(t, afl)
	// The only file that survives the plain build has the same coverage as "shorter".
	files := map[string]string{"crashes": "FUZ!", "hangs": "#hang", "overflows": "#heap!", "shorter": "#heap"}
	for name, content := range files {
		p.write("corpus/"+name, content)
	}
	p.write("corpus/empty", "") // afl-fuzz takes no such seed, and a find may get it pruned
	sanitizer := afl.Target(t, maze, "-g", "-fsanitize=address")
	j := p.fuzzBriefly(3, "--prune", "--fail-on-new", "--sanitizer", sanitizer, "--", afl.Target(t, maze, "-g", "-O0"),
		"@@")
	if kinds := p.report().kinds(); !slices.Equal(kinds, []string{"abort", "hang", "heap-buffer-overflow"}) {
		t.Errorf("the report has %q", kinds)
	}
	for name, content := range files {
		if got := p.read("corpus/" + name); got != content {
			t.Errorf("%s holds %q", name, got)
		}
	}
	testenv.ExpectText(t, j.printed(), "crashes on 1 file of corpus", "needs over 1s (see --timeout) for 1 file")
}

// No fuzzer would notice either: they turn the search for leaks off, and cut an input at 1 MiB.
func TestLeakAndLongInputReachTriage(t *testing.T) {
	t.Parallel()
	afl := testenv.InstalledAFL
	p := newProject(t, afl)
	p.write("corpus/long", strings.Repeat("b", 2_000_000))
	p.write("out/main/queue/id:000000,src:000000", "#leak")
	p.write("out/main/plot_data", "")
	p.environ = append(p.environ, "AFL_DISABLE_TRIM=1")
	p.fuzzBriefly(3, "--fail-on-new", "--", afl.Target(t, faults, "-g", "-fsanitize=address"), "@@")
	if kinds := p.report().kinds(); !slices.Equal(kinds, []string{"abort", "memory-leak"}) {
		t.Errorf("the report has %q", kinds)
	}
}

// A folder without a queue is what a clean-up leaves. A slow core dump makes a crash look like a hang.
func TestSavedFilesSurviveAStartAndAreReplayedAsTheFuzzerRanThem(t *testing.T) {
	t.Parallel()
	afl := testenv.InstalledAFL
	p := newProject(t, afl)
	p.write("out/main/crashes/id:000000,sig:06", "#grab")
	p.write("out/plain7/hangs/id:000000", "open-sesame-7f3a91")
	p.fuzzBriefly(3, "--fail-on-new", "--fuzzer-flags=-m 100", "--", afl.Target(t, maze, "-g", "-O0"), "@@")
	if r := p.report(); len(r.Bugs) != 2 || !slices.Contains(r.kinds(), "abort") {
		t.Errorf("the report has %q", r.kinds())
	}
	if saved := testenv.ReadFiles(t, p.path("out/main/crashes*/id*")); !slices.Contains(saved, "#grab") {
		t.Errorf("the saved crashes are %q", saved)
	}
}

func TestCampaignThatFuzzedNothingIsAnError(t *testing.T) {
	afl := testenv.InstalledAFL
	target := afl.Target(t, faults, "-g")
	for want, arguments := range map[string][]string{
		"put @@ among its arguments for that file's name. It said:\n    usage: faults FILE": {"--", target},
		"exits with status 5 before it reads its input": {
			"--sanitizer", afl.Target(t, faults, "-DUNCONFIGURED", "-fsanitize=address"), "--", target, "@@",
		},
		"no fuzzer got past its dry run": {"--time=1s", "--timeout=9000", "--", afl.Target(t, faults, "-DSLOW"), "@@"},
	} {
		t.Run(strings.Fields(want)[0], func(t *testing.T) {
			t.Parallel()
			p := newProject(t, afl)
			p.write("corpus/a", "a")
			p.write("corpus/b", "b")
			testenv.ExpectText(t, p.fuzzBriefly(1, arguments...).printed(), want)
			if s := p.summary(); s.State != status.Failed || !strings.Contains(s.Error, want) {
				t.Errorf("the summary is %+v", s)
			}
		})
	}
}

// It takes 11 timeouts to prove a hang, and the deadline allows fewer.
func TestWhatTheDeadlineLeavesUncheckedIsReportedAndFails(t *testing.T) {
	t.Parallel()
	afl := testenv.InstalledAFL
	p := newProject(t, afl)
	p.write("out/main/hangs/id:000000", "#hang")
	j := p.start("--jobs=1", "--deadline=15s", "--timeout=60000", "--fail-on-new", "--",
		afl.Target(t, maze, "-g", "-O0"), "@@")
	j.expectStatus(3)
	if left := p.report().Campaign.Unchecked; left.Hangs != 1 {
		t.Errorf("the report has %+v as unchecked", left)
	}
	testenv.ExpectText(t, j.printed(), "there was no time for 1 hang", "dsssched triage --inputs out")
}

func TestChangeThatNeverRanFailsWithAStatusOfItsOwn(t *testing.T) {
	t.Parallel()
	afl := testenv.InstalledAFL
	p := newProject(t, afl)
	const changed = "  block = malloc(100);"
	line := 1 + slices.Index(strings.Split(testenv.ReadFiles(t, testenv.Path(faults))[0], "\n"), changed)
	p.write("change.patch", fmt.Sprintf("--- a/%s\n+++ b/%[1]s\n@@ -%d +%[2]d @@\n-  block = NULL;\n+%s\n", faults,
		line, changed))
	p.write("corpus/seed", "b")
	arguments := []string{"--diff=change.patch", "--fail-on-unreached", "--", afl.Target(t, faults, "-g", "-O0"), "@@"}

	j := p.fuzzBriefly(ExitUnreached, arguments...)
	testenv.ExpectText(t, j.printed(), fmt.Sprint("faults.c:", line), "none of the change ran")
	if missed := p.report().Coverage.Change.Missed; len(missed) != 1 || missed[0].Blocker == nil ||
		!strings.Contains(missed[0].Blocker.Source, "strcmp") {
		t.Errorf("the report has missed %+v", missed)
	}

	p.write("corpus/reaches", "#leak")
	p.write("corpus/also", "#leak\x00 and more")
	p.write("corpus/redundant", "bbbb")
	j = p.start(append([]string{"--jobs=1"}, arguments...)...)
	j.await("the daemon prefers a seed", func() bool {
		return slices.ContainsFunc(j.status().Campaigns, func(c status.Campaign) bool {
			return c.Preferred != nil && c.Preferred.Seeds > 0
		})
	})
	j.awaitSteering(1)
	if seeds := testenv.ReadFiles(t, p.path("out/.seeds/main/*")); !slices.Contains(seeds, "#leak\x00 and more") {
		t.Errorf("the seeds are %q", seeds)
	}
	if exit := j.stop(syscall.SIGTERM); exit != 0 || p.report().Coverage.Change.Lines.Reached != 1 {
		t.Errorf("the exit status is %d, with %+v", exit, p.report().Coverage.Change)
	}
}

func TestFewerSeedsKeepEveryEdgeAndThoseThatAreWanted(t *testing.T) {
	seed := func(length int, edges ...uint32) corpus.File {
		file := corpus.File{Length: length, Digest: corpus.Digest{byte(length)}}
		for _, edge := range edges {
			file.Trace = append(file.Trace, trace.Word(edge, 0))
		}
		return file
	}
	seeds := []corpus.File{seed(5, 1, 3), seed(4, 1, 2), seed(3, 2), seed(2, 1, 2), seed(1, 1)}
	var lengths []int
	for _, chosen := range withEveryEdge(seeds, map[corpus.Digest]bool{{4}: true}) {
		lengths = append(lengths, chosen.Length)
	}
	if !slices.Equal(lengths, []int{1, 2, 4, 5}) {
		t.Errorf("the chosen seeds have the lengths %v", lengths)
	}
}
