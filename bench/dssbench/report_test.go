package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/testdata/testenv"
)

// The result that the folder holds is of another format, and must be measured again.
func TestReportReplaysWhatThePairLeft(t *testing.T) {
	enterWithMaze(t)
	write(t, "in/seed", "aaaa")
	const folder = "out/maze/2xafl/7/"
	for name, text := range map[string]string{
		"../../../settings.json":                  `{"--time": "10s", "--grow": "0s", "arm 2xafl": "afl-fuzz"}`,
		"../../.seeds/000000":                     "aaaa",
		"complete.json":                           "{}",
		"result.json":                             `{"Format": 2, "ExecsPerSecond": 1, "Crashes": 9}`,
		"out/main/fuzzer_stats":                   "execs_done        : 300\nedges_found : 9999\n",
		"out/main/queue/id:000000,time:0,orig:a":  "aaaa",
		"out/main/queue/id:000001,time:8000":      "Faaa",
		"out/main/crashes/README.txt":             "not a crash",
		"out/main/crashes/id:000000":              "FUZ!",
		"out/main/crashes/id:000001":              "FUZ!xx",
		"out/second/fuzzer_stats":                 "execs_done        : 200\n",
		"out/second/queue/id:000000,time:2000":    "Faaa",
		"out/second/queue/id:000001,time:5000":    "FUaa",
		"out/second/crashes/id:000000":            "survived on replay",
		"../2/out/main/queue/id:000000,time:1000": "of a trial that is not complete",
	} {
		write(t, filepath.Join(folder, name), text)
	}
	printed, _ := mustRun(t, "--report", "--out=out", "--seeds=in", "--", "./maze", "@@")

	var got result
	testenv.Must(t, readJSON(folder+"result.json", &got))
	if times := slices.Compact(slices.Clone(got.NewEdgeTimes)); !slices.Equal(times, []float64{2, 5}) {
		t.Errorf("new edges were first reached at %v, want 2 and 5", times)
	}
	if got.newEdgesAt(1.9) != 0 || got.newEdgesAt(2) == 0 || got.newEdgesAt(5) != len(got.NewEdgeTimes) {
		t.Errorf("newEdgesAt does not follow %v", got.NewEdgeTimes)
	}
	if got.ExecsPerSecond != 50 || got.Crashes != 3 || len(got.Bugs) != 1 {
		t.Errorf("%+v", got)
	}
	var f findings
	testenv.Must(t, readJSON("out/report.json", &f))
	if maze := f.Targets[0]; float64(maze.StartEdges)+maze.Arms[0].NewEdges[0] != maze.Arms[0].Edges[0] {
		t.Errorf("the start and the new edges do not add up: %+v", maze)
	}
	// Without -r, Debian's afl-showmap leaves out edges with certain hit counts.
	showmap := exec.Command("afl-showmap", "-q", "-r", "-t", "20000", "-o", "/dev/stdout", "./maze", "in/seed")
	shown, err := showmap.Output()
	if want := strings.Count(string(shown), "\n"); err != nil || f.Targets[0].StartEdges != want {
		t.Errorf("the start has %d edges, and afl-showmap says %d (%v)", f.Targets[0].StartEdges, want, err)
	}
	text, _ := os.ReadFile("out/report.txt")
	plot, _ := os.ReadFile("out/maze.svg")
	testenv.ExpectText(t, string(text), "Trials of 10s from the seeds as they were given.")
	testenv.ExpectText(t, printed, string(text))
	testenv.ExpectText(t, string(plot), "2xafl</text>", "new edges")
}

func TestOneCommandGivesAVerdict(t *testing.T) {
	enterWithMaze(t)
	write(t, "corpus/below/id:000000,time:77", "aaaa")
	t.Setenv("ASAN_OPTIONS", "detect_leaks=0") // which afl-fuzz would refuse as it is
	write(t, "tokens", `"FU"`+"\n")
	shape := regexp.MustCompile(`(?m)^On \./maze, (dsssched found [\d.]+ times the new edges of afl-fuzz.*` +
		`: that is too few to judge|neither dsssched nor afl-fuzz.* found anything new)`)
	var args []string
	var printed, notes string
	// On a busy machine a short trial ends before it is steered, so a longer one follows.
	for length := 2 * time.Second; !shape.MatchString(printed); length *= 2 {
		if length > 16*time.Second {
			t.Fatalf("no verdict in\n%s", printed)
		}
		testenv.Must(t, os.RemoveAll("dssbench-maze"))
		args = []string{"--seeds=corpus", "--dict=tokens", "--timeout=5000", "--time=" + length.String(), "--grow=1s",
			"--trials=1", "--", "./maze", "@@"}
		printed, notes = mustRun(t, args...)
	}
	testenv.ExpectText(t, notes, "this will take about ", "the grown corpus of ./maze has ")
	testenv.ExpectText(t, printed, "dssbench-maze/maze.svg")

	printed, notes = mustRun(t, append([]string{"--json"}, args...)...)
	var f findings
	testenv.Must(t, json.Unmarshal([]byte(printed), &f))
	arms := f.Targets[0].Arms
	last := arms[len(arms)-1]
	if last.Name != "afl+auto" || !shape.MatchString(last.Verdict.Text) || f.Targets[0].StartEdges == 0 {
		t.Errorf("the JSON is %s", printed)
	}
	if strings.Contains(notes, "to go") || strings.Contains(notes, "grown corpus") {
		t.Errorf("the same command did work again:\n%s", notes)
	}

	printed, _ = mustRun(t, "--report", "--baseline=afl+auto", "--seeds=corpus", "--", "./maze", "@@")
	testenv.ExpectText(t, printed, "its baseline is afl+auto.")
}

func TestTargetWithoutInstrumentationIsRefusedAtOnce(t *testing.T) {
	enterWithMaze(t)
	write(t, "in/seed", "aaaa")
	refused(t, "built with afl-clang-fast", "--seeds=in", "--", "cat", "@@")
	if exists("dssbench-cat") {
		t.Error("it left a folder")
	}
}

func TestEveryKindOfArmForReal(t *testing.T) {
	if os.Getenv("DSSSCHED_LONG_TESTS") == "" {
		t.Skip("needs an idle machine and a minute; set DSSSCHED_LONG_TESTS=1")
	}
	enterWithMaze(t)
	write(t, "in/seed", "Faaa")
	args := []string{"--time=3s", "--grow=2s", "--trials=1", "--seeds=in"}
	arms := []string{
		"afl", "afl-Z", "afl-fast", "afl+avg/norm", "dssfuzz", "dssfuzz+max/norm",
		"2xafl", "2xafl+avg/norm", "2xfuzz", "2xmix",
	}
	for _, name := range arms {
		args = append(args, "--arm="+name)
	}
	printed, _ := mustRun(t, append(args, "--", "./maze", "@@")...)
	if verdicts := strings.Count(printed, "\nOn ./maze, "); verdicts != len(arms)-1 {
		t.Errorf("%d verdicts in\n%s", verdicts, printed)
	}
}
