package fuzzer

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/testdata/testenv"
)

const (
	patience   = time.Minute
	persistent = "-DPERSISTENT"
)

func TestMain(m *testing.M) {
	os.Unsetenv("DSSSCHED_SOCKET")
	os.Exit(m.Run())
}

func maze(t *testing.T, flags ...string) string {
	return testenv.Target(t, "testdata/targets/maze.c", flags...)
}

// repeatable returns options under which nothing depends on the machine's load.
func repeatable(t *testing.T, target string, execs int64, seeds ...string) Options {
	return Options{
		Target: forkserver.Options{Command: []string{target}, StartTimeout: patience},
		Seeds:  testenv.WriteQueue(t, t.TempDir(), seeds...), Output: t.TempDir(),
		Timeout: patience, RandomSeed: new(uint64(1)), MaxExecs: execs,
	}
}

func run(t *testing.T, options Options) (stats Stats, notices string) {
	t.Helper()
	options.Notice = func(message string) { notices += message + "\n" }
	stats, err := Run(t.Context(), options)
	if err != nil {
		t.Fatalf("%v, after\n%s", err, notices)
	}
	return stats, notices
}

// opened returns a fuzzer that is ready for its first round.
func opened(t *testing.T, options Options) *fuzzer {
	t.Helper()
	f := newFuzzer(t.Context(), options)
	t.Cleanup(f.close)
	if err := f.open(); err != nil {
		t.Fatal(err)
	}
	return f
}

func saved(t *testing.T, options Options, folder string) []string {
	return testenv.ReadFiles(t, options.Output, "default", folder, "id:*")
}

func TestFindsThePlantedCrashOnABudget(t *testing.T) {
	const budget = 150_000
	for seed := range uint64(testenv.Scale(1, 20)) {
		options := repeatable(t, maze(t, persistent), budget, "hello")
		options.RandomSeed, options.StopAtCrash = &seed, true
		stats, _ := run(t, options)
		t.Logf("seed %d: %d executions", seed, stats.Execs)
		crashes := saved(t, options, "crashes")
		if len(crashes) != 1 || !strings.HasPrefix(crashes[0], "FUZ!") || stats.Execs >= budget {
			t.Errorf("seed %d: %q after %d executions", seed, crashes, stats.Execs)
		}
	}
}

func TestRandomSeedRepeatsARun(t *testing.T) {
	queue := func(seed uint64) []string {
		options := repeatable(t, maze(t, persistent), 3000, "hello")
		options.RandomSeed = &seed
		if stats, _ := run(t, options); stats.Execs != options.MaxExecs || stats.Queue < 4 {
			t.Errorf("%+v", stats)
		}
		return saved(t, options, "queue")
	}
	if first := queue(1); !slices.Equal(first, queue(1)) || slices.Equal(first, queue(2)) {
		t.Error("the queue does not follow the random seed")
	}
}

func TestDictionaryReachesWhatMutationCannot(t *testing.T) {
	options := repeatable(t, maze(t, persistent), 20_000, "hello")
	options.Dictionaries, options.StopAtCrash = []string{testenv.WriteQueue(t, t.TempDir(), "open-sesame-7f3a91")}, true
	run(t, options)
	if crashes := testenv.ReadFiles(t, options.Output, "default/crashes/id:000000,sig:11,*"); len(crashes) != 1 {
		t.Errorf("%q", saved(t, options, "crashes"))
	}
}

func TestTargetsOwnWordsServeAsADictionary(t *testing.T) {
	for refused, want := range map[string]int{"": 1, "1": 0} {
		t.Setenv("AFL_NO_AUTODICT", refused)
		options := repeatable(t, maze(t, persistent, "-DSPELLED"), 5000, "hello")
		options.AFLVariables = true
		run(t, options)
		if crashes := testenv.ReadFiles(t, options.Output, "default/crashes/id:*,sig:11,*"); len(crashes) != want {
			t.Errorf("with AFL_NO_AUTODICT=%s: %q", refused, crashes)
		}
	}
}

func TestTrimmingKeepsWhatMatters(t *testing.T) {
	seed := "FU" + strings.Repeat("-", 500) + "x" + strings.Repeat("-", 500)
	options := repeatable(t, maze(t), 0, seed)
	f := opened(t, options)
	if err := f.trim(f.queue.entries[0]); err != nil {
		t.Fatal(err)
	}
	got := saved(t, options, "queue")[0]
	if len(got) > 64 || !strings.HasPrefix(got, "FU") || !strings.Contains(got, "x") ||
		got != string(f.queue.entries[0].input) {
		t.Errorf("trimmed to %q", got)
	}
	if testenv.ReadFiles(t, options.Seeds, "*")[0] != seed {
		t.Error("the seed's own file was changed")
	}
}

// The daemon is given these traces, and after trimming they must still be true.
func TestTracesEqualShowmaps(t *testing.T) {
	testenv.Need(t, "afl-showmap")
	options := repeatable(t, maze(t), 600, "hello, xxx, and a tail that is there to be trimmed", "FUxx")
	if testenv.Scale(false, true) {
		options = repeatable(t, testenv.Target(t, "bench/targets/stb_image.c", "-DFORKING", "-lm"), 20_000)
		options.Seeds = testenv.Path("bench/targets/stb_image.seeds")
	}
	f := opened(t, options)
	if err := f.fuzz(); !errors.Is(err, errFinished) || len(f.queue.entries) < 4 {
		t.Fatalf("%d entries: %v", len(f.queue.entries), err)
	}
	maps := t.TempDir()
	showmap := exec.Command("afl-showmap", "-r", "-t", "60000", "-i", f.dir.Path("queue"), "-o", maps,
		"--", f.target.Path())
	showmap.Dir = t.TempDir()
	if log, err := showmap.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, log)
	}
	for _, e := range f.queue.entries {
		counts := make([]byte, f.target.mapSize)
		for line := range strings.Lines(testenv.ReadFiles(t, maps, e.file.Name)[0]) {
			var edge, hits int
			if _, err := fmt.Sscanf(strings.TrimLeft(line, "0"), "%d:%d", &edge, &hits); err != nil {
				t.Fatal(err)
			}
			counts[edge] = byte(hits)
		}
		if want := dss.FromCounts(counts); !slices.Equal(e.trace, want) {
			t.Errorf("%s: got %v, afl-showmap has %v", e.file.Name, e.trace, want)
		}
	}
	t.Logf("compared %d traces", len(f.queue.entries))
}

func TestRandomEdgesDoNotFloodTheQueue(t *testing.T) {
	execs := testenv.Scale[int64](15_000, 1_000_000)
	stats, _ := run(t, repeatable(t, maze(t, persistent, "-DNOISY"), execs, "hello"))
	t.Logf("%d entries and %d unstable edges after %d executions", stats.Queue, stats.UnstableEdges, execs)
	// The maze itself is good for about 20 entries, and 128 of its branches are random.
	if stats.Queue < 4 || stats.Queue > 40 || stats.UnstableEdges < 128 {
		t.Fail()
	}
}

func TestRoundDoesNotAllocate(t *testing.T) {
	// These seeds leave nothing to find in three bytes.
	options := repeatable(t, maze(t, persistent), 0, "a", "x", "xx", "xxx", "ax", "xa", "xax", "xxa")
	options.MaxLength = 3
	f := opened(t, options)
	round := func() {
		if err := f.round(f.queue.choose()); err != nil {
			t.Fatal(err)
		}
	}
	for _, e := range f.queue.entries {
		testenv.Must(t, f.trim(e)) // which happens once, and may allocate
	}
	if n := testing.AllocsPerRun(20, round); n != 0 || f.execs < 20*minRoundExecs {
		t.Errorf("%v allocations a round, over %d executions", n, f.execs)
	}
}

func TestFindingsAreKeptApartAndOnlyOnce(t *testing.T) {
	options := repeatable(t, maze(t), 200, "hello")
	options.Timeout = 200 * time.Millisecond
	neighbour := filepath.Join(options.Output, "neighbour", "queue")
	inputs := []string{"FUZ!", "#hang", "FUZ!, again", "open-sesame-7f3a91", "#hang, again"}
	testenv.WriteQueue(t, neighbour, inputs...)
	options.MaxLength = 3 // too short to reach a crash by mutation
	for _, resume := range []bool{false, true} {
		options.Resume = resume
		stats, _ := run(t, options)
		crashes, hangs := saved(t, options, "crashes"), saved(t, options, "hangs")
		if fmt.Sprint(crashes, hangs) != "[FUZ! open-sesame-7f3a91] [#hang]" || stats.Crashes != 2 || stats.Hangs != 1 {
			t.Errorf("resumed %v: crashes %q, hangs %q, %+v", resume, crashes, hangs, stats)
		}
		testenv.WriteQueue(t, neighbour, append(inputs, "FUZ! once more", "#hang once more")...)
	}
}

func TestSurvivesTheDeathOfTheForkServer(t *testing.T) {
	options := repeatable(t, maze(t), 100, "hello", "FUxx")
	testenv.WriteQueue(t, filepath.Join(options.Output, "neighbour", "queue"), "#kill", "#grab")
	_, notices := run(t, options)
	if !strings.Contains(notices, "starting it again") || !slices.Contains(saved(t, options, "queue"), "#grab") ||
		!slices.Contains(saved(t, options, "crashes"), "#kill") {
		t.Errorf("queue %q, crashes %q, after\n%s", saved(t, options, "queue"), saved(t, options, "crashes"), notices)
	}
}

func TestResumeCarriesOn(t *testing.T) {
	options := repeatable(t, maze(t, persistent), 50, "hello") // too few to find all that is easy
	before, _ := run(t, options)
	names, _ := filepath.Glob(filepath.Join(options.Output, "default/queue/*"))

	options.Seeds, options.Resume, options.Timeout, options.MaxExecs = "", true, 0, 5000
	after, notices := run(t, options)
	if after.Execs != 5050 || after.Queue <= before.Queue || after.Edges < before.Edges ||
		!strings.Contains(notices, "timeout 1m0s") {
		t.Errorf("%+v, then %+v, after\n%s", before, after, notices)
	}
	now, _ := filepath.Glob(filepath.Join(options.Output, "default/queue/*"))
	for i, path := range now {
		if !strings.HasPrefix(filepath.Base(path), fmt.Sprintf("id:%06d,", i)) || i < len(names) && path != names[i] {
			t.Errorf("entry %d is %s", i, path)
		}
	}
	plot := testenv.ReadFiles(t, options.Output, "default/plot_data")[0]
	if strings.Count(plot, "#") != 1 || strings.Count(plot, "\n") < 5 {
		t.Errorf("plot_data:\n%s", plot)
	}
}

func TestUnusableSeedsAreSkippedByName(t *testing.T) {
	options := repeatable(t, maze(t), 20, "hello", "FUZ!", "", strings.Repeat("a", forkserver.MaxInput+1), "hello")
	_, notices := run(t, options)
	for _, want := range []string{
		`1,test": it crashed`, `2,test": it is empty`, `3,test": it has 1048577 bytes`, "queue 1,",
	} {
		if !strings.Contains(notices, want) {
			t.Errorf("no %q in\n%s", want, notices)
		}
	}
}

func TestAutomaticTimeout(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct {
		times         []time.Duration
		earlier, want time.Duration
	}{
		{[]time.Duration{ms / 10}, 0, 20 * ms},
		{[]time.Duration{10 * ms}, 0, 60 * ms},
		{append(make([]time.Duration, 99), 19*ms), 0, 40 * ms},
		{append(make([]time.Duration, 99), 19*ms), 20 * ms, 20 * ms},
		{[]time.Duration{10 * ms}, 20 * ms, 60 * ms},
		{[]time.Duration{900 * ms}, 0, time.Second},
		{[]time.Duration{2000 * ms}, 5000 * ms, 5000 * ms},
	} {
		var seeds []*entry
		for _, took := range c.times {
			seeds = append(seeds, &entry{time: took})
		}
		if got := automaticTimeout(seeds, c.earlier); got != c.want {
			t.Errorf("%v after a run with %v: got %v, want %v", slices.Max(c.times), c.earlier, got, c.want)
		}
	}
}

func TestOfferIsTakenInMidRound(t *testing.T) {
	target, daemon := maze(t), testenv.StartDaemon(t)
	attach := func() *dss.Client {
		client, err := dss.Attach(dss.Options{Socket: daemon.Socket, Target: target, Patience: patience})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { client.Close() })
		return client
	}
	for name, noTrim := range map[string]bool{"while trimming": false, "while mutating": true} {
		f := opened(t, repeatable(t, target, 0, strings.Repeat("hello", 100)))
		f.daemon.Close()
		f.daemon = attach()
		f.noTrim = noTrim
		offer := []byte("#grab")
		seed := dss.Seed{Input: offer, Trace: dss.FromCounts([]byte{0, 1})}
		if err := attach().Publish(t.Context(), seed); err != nil {
			t.Fatal(err)
		}
		testenv.Eventually(t, "the input is on offer", f.daemon.Offered)

		f.MaxExecs = f.execs + 2*steadyRuns
		err := f.round(f.queue.entries[0])
		isOffer := func(e *entry) bool { return bytes.Equal(e.input, offer) }
		if !errors.Is(err, errFinished) || !slices.ContainsFunc(f.queue.entries, isOffer) {
			t.Errorf("%s: the offer is not queued (%v)", name, err)
		}
	}
}

func TestCrashesThatOutlastTheTimeoutAreSavedEvenAfterAHang(t *testing.T) {
	options := repeatable(t, testenv.Target(t, "testdata/targets/quirks.c"), 0, "x")
	options.RandomSeed = nil
	f := opened(t, options)
	f.timeout, f.hangTimeout = 50*time.Millisecond, patience
	f.timeouts.nextRetry = time.Hour // as after a hang
	for _, input := range []string{"linger x", "linger y"} {
		f.hangs = findings{kind: f.hangs.kind} // a busy machine may stop both runs at the same place
		testenv.Must(t, f.try([]byte(input), origin{stage: "test"}, f.timeout))
	}
	f.timeouts.nextRetry = 0
	testenv.Must(t, f.retryTimeouts())
	if got := saved(t, options, "crashes"); !slices.Equal(got, []string{"linger x", "linger y"}) {
		t.Errorf("saved %q", got)
	}
}
