package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestTables(t *testing.T) {
	e := experiment{targets: []target{{name: "one"}, {name: "two"}}, arms: []arm{{name: "base"}, {name: "new"}}, length: time.Minute}
	trials := func(speed float64, stacks int, edges ...int) (all []result) {
		for _, n := range edges {
			all = append(all, result{EdgeTimes: make([]float64, n), ExecsPerSecond: speed, Crashes: 3, Stacks: stacks})
		}
		return all
	}
	text := e.tables(results{
		{"one", "base"}: trials(1000, 1, 98, 99, 100, 101, 102), {"one", "new"}: trials(500, 2, 390, 395, 400, 405, 410),
		{"two", "base"}: trials(1000, -1, 7, 7), {"two", "new"}: trials(2000, -1, 7),
	})
	text = regexp.MustCompile(` +`).ReplaceAllString(text, " ")
	for _, want := range []string{
		"Trials of 1m0s from the seeds.",
		"one base 5 100 [98, 102] 1000 [1000, 1000] 3.0 1.0",
		"one new 5 400 [390, 410] 4.000 0.008 1.00 500 [500, 500] 0.500 3.0 2.0",
		"two new 1 7 [7, 7] 1.000 1.000 0.50 2000 [2000, 2000] 2.000 3.0 no gdb",
		"geometric mean new 2.000 1.000",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in\n%s", want, text)
		}
	}
}

// enterWithMaze changes to a new folder that holds the instrumented ./maze.
func enterWithMaze(t *testing.T) (checkout string) {
	need(t, "afl-clang-fast", "afl-showmap", "gdb")
	checkout, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	if log, err := exec.Command("afl-clang-fast", "-g", "-O1", "-o", "maze", checkout+"/testdata/targets/maze.c").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, log)
	}
	return checkout
}

func TestReportReplaysWhatThePairLeft(t *testing.T) {
	enterWithMaze(t)
	args := []string{"--report", "--out=out", "--time=10s", "--trials=2", "--arm=2xafl", "--seeds=in", "--", "./maze", "@@"}
	const folder = "out/maze/2xafl/1/"
	for name, text := range map[string]string{
		"../../../settings.json":                  "{}",
		"complete.json":                           "{}",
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
	var printed strings.Builder
	if err := run(t.Context(), args, &printed); err != nil {
		t.Fatal(err)
	}

	var got result
	if err := readJSON(folder+"result.json", &got); err != nil {
		t.Fatal(err)
	}
	if times := slices.Compact(slices.Clone(got.EdgeTimes)); !slices.Equal(times, []float64{0, 2, 5}) {
		t.Errorf("edges were first reached at %v, want 0, 2 and 5", times)
	}
	if got.edgesAt(1.9) >= got.edgesAt(2) || got.edgesAt(5) != len(got.EdgeTimes) {
		t.Errorf("edgesAt does not follow %v", got.EdgeTimes)
	}
	if got.ExecsPerSecond != 50 || got.Crashes != 3 || got.Stacks != 1 {
		t.Errorf("%+v", got)
	}
	saved, _ := os.ReadFile("out/report.txt")
	if row := regexp.MustCompile(fmt.Sprintf(`maze +2xafl +1 +%d `, len(got.EdgeTimes))); !row.Match(saved) || !strings.HasPrefix(printed.String(), string(saved)) {
		t.Errorf("printed\n%s\nsaved\n%s", &printed, saved)
	}
	if plot, _ := os.ReadFile("out/maze.svg"); !strings.Contains(string(plot), "2xafl</text>") {
		t.Error("the plot does not name the arm")
	}
}

func TestStacksDifferInTheirTopFrames(t *testing.T) {
	backtrace := func(functions ...string) string {
		text := stackMarker + "\n"
		for i, function := range functions {
			text += fmt.Sprintf("#%d  0x0000555555555%03x in %s (x=...) at t.c:%d\n", i, len(text), function, len(text))
		}
		return text
	}
	output := backtrace("a", "b", "c", "d") + backtrace("__GI_raise", "abort", "a", "b", "c", "e") + backtrace("a", "b", "x") + backtrace()
	if n := countStacks(output); n != 2 {
		t.Errorf("%d stacks, want 2", n)
	}
}

func TestEveryKindOfArmForReal(t *testing.T) {
	if os.Getenv("DSSSCHED_LONG_TESTS") == "" {
		t.Skip("needs an idle machine and a minute; set DSSSCHED_LONG_TESTS=1")
	}
	checkout := enterWithMaze(t)
	bin, _ := filepath.Abs("bin")
	if log, err := exec.Command("go", "build", "-C", checkout, "-o", bin+"/", "./daemon/cmd/dsssched", "./clients/cmd/dssfuzz").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, log)
	}
	write(t, "in/seed", "Faaa")
	args := []string{"--time=3s", "--grow=2s", "--trials=1", "--seeds=in"}
	arms := []string{"afl", "afl-Z", "afl-fast", "afl+avg/norm", "dssfuzz", "dssfuzz+max/norm", "2xafl", "2xafl+avg/norm", "2xfuzz", "2xmix"}
	for _, name := range arms {
		args = append(args, "--arm="+name)
	}
	var printed strings.Builder
	if err := run(t.Context(), append(args, "--", "./maze", "@@"), &printed); err != nil {
		t.Fatal(err)
	}
	if rows := strings.Count(printed.String(), "\nmaze "); rows != len(arms) {
		t.Errorf("%d rows in\n%s", rows, &printed)
	}
}
