package libfuzzer_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/fuzzer"
	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/shmproto/trace"
	"github.com/dsssched/dsssched/testdata/testenv"
)

const (
	patience = time.Minute
	asan     = "-fsanitize=address"
)

func harness(t *testing.T, name string, flags ...string) string {
	return testenv.LibFuzzer(t, "clients/internal/libfuzzer/testdata/"+name+".c", flags...)
}

func serve(t *testing.T, command ...string) *forkserver.Server {
	s, err := forkserver.Start(t.Context(), forkserver.Options{Command: command, Batches: true})
	testenv.Must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func expectRun(t *testing.T, s *forkserver.Server, input string, want forkserver.Outcome) trace.Trace {
	t.Helper()
	timeout := patience
	if want == forkserver.TimedOut {
		timeout = time.Second
	}
	result, err := s.Run([]byte(input), timeout)
	if err != nil || result.Outcome != want {
		t.Fatalf("%q has %v (%v), want %v", input, result.Outcome, err, want)
	}
	return trace.FromCounts(s.Map())
}

func TestTheDriverCompilesWithoutWarnings(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "gcc", "clang")
	files, _ := filepath.Glob("../*/src/*.c") // with those of package batch
	for _, compiler := range []string{"gcc", "clang"} {
		cmd := exec.Command(compiler, append([]string{"-fsyntax-only", "-Wall", "-Wextra", "-Werror"}, files...)...)
		if log, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", compiler, err, log)
		}
	}
}

func TestEachEndHasItsOwnTraceAndTheServerGoesOn(t *testing.T) {
	t.Parallel()
	s := serve(t, harness(t, "harness", asan))
	passing := expectRun(t, s, "z", forkserver.Finished) // so LLVMFuzzerInitialize has been called
	traces := []trace.Trace{nil, passing}
	for _, input := range []string{"abort", "exit", "hang", "over the limit", "past the end", "vast", "write"} {
		want := forkserver.Crashed
		if input == "hang" {
			want = forkserver.TimedOut
		}
		got := expectRun(t, s, input, want)
		if slices.ContainsFunc(traces, func(other trace.Trace) bool { return slices.Equal(got, other) }) {
			t.Errorf("%q has the trace %v, which is empty or another's", input, got)
		}
		traces = append(traces, got)
		if again := expectRun(t, s, "z", forkserver.Finished); !slices.Equal(again, passing) {
			t.Errorf("after %q the trace is %v, and not %v", input, again, passing)
		}
	}
	if rejected := expectRun(t, s, "rejected", forkserver.Finished); len(rejected) > 0 {
		t.Errorf("an input that returns -1 has the trace %v", rejected)
	}
	for input, want := range map[string]byte{"leak": 1, "z": 0} {
		if expectRun(t, s, input, forkserver.Finished); s.Map()[len(s.Map())-1] != want {
			t.Errorf("%q has not kept %d blocks: %v", input, want, s.Map())
		}
	}
}

func TestABatchGivesWhatSingleRunsGive(t *testing.T) {
	t.Parallel()
	program := harness(t, "harness", asan)
	batched, single := serve(t, program), serve(t, program)
	list := "z,,leak,rejected,m,abort,z,past the end,mmmmmmmmmmmmmmmmmmmmmmmmm,exit,leak,z"
	inputs := bytes.Split([]byte(list), []byte(","))
	inputs = append(inputs, slices.Repeat([][]byte{[]byte("z"), []byte("m")}, 200)...)
	inputs = append(inputs, slices.Repeat([][]byte{make([]byte, forkserver.MaxInput/2)}, 3)...)
	longest := 0
	for len(inputs) > 0 {
		results, err := batched.RunBatch(inputs, patience)
		testenv.Must(t, err)
		longest = max(longest, len(results))
		for i, result := range results {
			batched.Recall(result)
			got := trace.FromCounts(batched.Map())
			if want := expectRun(t, single, string(inputs[i]), result.Outcome); !slices.Equal(got, want) {
				t.Fatalf("in a batch %.20q has the trace %v, and alone %v", inputs[i], got, want)
			}
			expectRun(t, batched, "z", forkserver.Finished) // as a calibration does
		}
		inputs = inputs[len(results):]
	}
	if longest != batched.BatchSize() || longest == 1 {
		t.Errorf("the longest batch had %d inputs, of %d", longest, batched.BatchSize())
	}
}

func TestASlowRunIsAbandonedOnlyIfItComputes(t *testing.T) {
	t.Parallel()
	s := serve(t, harness(t, "harness", asan))
	s.SetPatience(time.Millisecond)
	if reached := expectRun(t, s, "hang", forkserver.Abandoned); len(reached) == 0 {
		t.Error("an abandoned run has no trace")
	}
	s = serve(t, harness(t, "threaded", asan))
	expectRun(t, s, "z", forkserver.Finished)
	s.SetPatience(time.Millisecond)
	expectRun(t, s, "hang, asleep", forkserver.TimedOut)
}

func TestAThreadFromTheInitialisationIsThereForEachInput(t *testing.T) {
	t.Parallel()
	program := harness(t, "threaded", asan)
	for _, isolate := range []bool{false, true} {
		s, err := forkserver.Start(t.Context(), forkserver.Options{Command: []string{program}, Isolate: isolate})
		testenv.Must(t, err)
		defer s.Close()
		var traces []trace.Trace
		for _, input := range []string{"z", "x", "abort", "z"} {
			want := forkserver.Finished
			if input == "abort" {
				want = forkserver.Crashed
			}
			traces = append(traces, expectRun(t, s, input, want))
		}
		if slices.Equal(traces[0], traces[1]) || len(traces[2]) == 0 {
			t.Errorf("isolated %v: the thread's edges are missing from %v", isolate, traces)
		}
	}
}

func TestOtherSanitizersFindNoFaultInTheDriver(t *testing.T) {
	t.Parallel()
	for _, sanitizer := range []string{"memory", "thread"} {
		s := serve(t, harness(t, "harness", "-fsanitize="+sanitizer))
		expectRun(t, s, "m"+strings.Repeat("z", 30), forkserver.Finished)
		expectRun(t, s, "z", forkserver.Finished)
		expectRun(t, s, "abort", forkserver.Crashed)
	}
}

func TestFlagsAreObeyed(t *testing.T) {
	t.Parallel()
	program := harness(t, "harness")
	s := serve(t, program, "-rss_limit_mb=90", "-max_len=3", "-ignore_remaining_args=1", "its own")
	expectRun(t, s, "use 96 MiB", forkserver.Crashed)
	expectRun(t, s, "grow, and never return", forkserver.Crashed)
	if long := "m" + strings.Repeat("z", 30); !slices.Equal(
		expectRun(t, s, long, forkserver.Finished), expectRun(t, s, long[:3], forkserver.Finished)) {
		t.Error("the input is not cut at -max_len")
	}
	// Each run keeps 96 MiB, which is no later input's fault.
	s = serve(t, program, "-rss_limit_mb=250")
	for range 3 {
		expectRun(t, s, "use 96 MiB", forkserver.Finished)
	}
	for arg, want := range map[string]string{
		"corpus": "for a corpus", "-fork=2": "run by itself", "-max_len=big": "whole number",
	} {
		_, err := target.Open(target.Settings{Command: []string{program, arg}})
		testenv.ExpectText(t, fmt.Sprint(err), arg, want)
	}
}

func TestTheHarnesssMutatorsAreCalled(t *testing.T) {
	t.Parallel()
	s := serve(t, harness(t, "mutator"))
	m := forkserver.Mutation{
		Mutator: forkserver.CustomCrossOver, Input: []byte("11"), Donor: []byte("22"), MaxLength: 9,
	}
	if mutant, result, err := s.RunMutant(nil, m, patience); string(mutant) != "12c" ||
		result.Outcome != forkserver.Finished {
		t.Errorf("got %q, which has %v: %v", mutant, result.Outcome, err)
	}
	m.Mutator, m.Seed = forkserver.CustomMutator, 13
	if _, result, err := s.RunMutant(nil, m, patience); !errors.Is(err, forkserver.ErrMutator) ||
		result.Signal != syscall.SIGABRT {
		t.Errorf("a crash of the mutator gives %v and %v", result, err)
	}
	expectRun(t, s, "11", forkserver.Finished)
}

func TestEdgesHavePlacesInLibrariesToo(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "clang")
	folder := t.TempDir()
	library, program := filepath.Join(folder, "libharness.so"), filepath.Join(folder, "program")
	run(t, "clang", "-g", "-O1", "-fsanitize=fuzzer-no-link", "-shared", "-fPIC", "-DLLVMFuzzerTestOneInput=parse",
		"testdata/harness.c", "-o", library)
	source := filepath.Join(folder, "main.c")
	testenv.Must(t, os.WriteFile(source, []byte("int parse(const char *, long);\n"+
		"int LLVMFuzzerTestOneInput(const char *data, long size) { return parse(data, size); }\n"), 0o600))
	run(t, "clang", "-g", "-fsanitize=fuzzer", source, library, "-o", program)

	b, err := target.Open(target.Settings{Command: []string{program}})
	testenv.Must(t, err)
	defer b.Close()
	edges, err := b.Edges(t.Context())
	testenv.Must(t, err)
	reached, crashed, err := b.Trace(t.Context(), target.Input{Data: []byte("abort")}, patience)
	if err != nil || !crashed {
		t.Fatal(crashed, err)
	}
	var places []string
	for _, edge := range reached.Edges() {
		places = append(places, edges.Describe(edge))
	}
	testenv.ExpectText(t, fmt.Sprint(places), "LLVMFuzzerTestOneInput at main.c:2", "parse at harness.c:33")
}

func run(t *testing.T, command ...string) {
	t.Helper()
	if log, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%q: %v\n%s", command, err, log)
	}
}

func TestWhatCannotBeServedIsRefused(t *testing.T) {
	t.Parallel()
	script := func(text string) string {
		path := filepath.Join(t.TempDir(), "harness")
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
		testenv.Must(t, os.WriteFile(path, []byte(text), 0o700))
		return path
	}
	for want, program := range map[string]string{
		"before `strip`":          harness(t, "harness", "-s"),
		"link it without -static": harness(t, "harness", "-static"),
		"fuzzer-no-link":          harness(t, "harness", "-fno-sanitize-coverage=inline-8bit-counters,pc-table"),
		"go test -fuzz":           "gofmt",
		"run it with Jazzer":      script("#!/bin/sh\nexec ./jazzer_driver --target_class=Parse \"$@\"\n"),
		"run it with Atheris":     script("#!/usr/bin/python3\nimport atheris\n"),
	} {
		_, err := forkserver.Start(t.Context(), forkserver.Options{Command: []string{program}})
		testenv.ExpectText(t, fmt.Sprint(err), want)
	}
}

func TestFaultsWithTheSameCoverageAreEachSaved(t *testing.T) {
	t.Parallel()
	options := fuzzer.Options{
		Target: forkserver.Options{Command: []string{harness(t, "straight", asan, "-O0")}},
		Seeds:  testenv.WriteQueue(t, t.TempDir(), "aaa"), Output: t.TempDir(),
		Timeout: patience, RandomSeed: new(uint64(1)), MaxExecs: 3000,
	}
	_, err := fuzzer.Run(t.Context(), options)
	testenv.Must(t, err)
	var faults []int
	for _, crash := range testenv.ReadFiles(t, options.Output, "default", "crashes", "id:*") {
		faults = append(faults, strings.IndexByte(crash, 'x'))
	}
	if slices.Sort(faults); !slices.Equal(faults, []int{0, 1, 2}) {
		t.Errorf("the saved crashes have the faults %v", faults)
	}
}

func TestARunThatIsEndedDuringItsReportHasItsSite(t *testing.T) {
	t.Parallel()
	s := serve(t, harness(t, "straight", asan, "-O0", "-DENDLESS_REPORT"))
	sites := map[uint32]bool{0: true}
	for _, input := range []string{"xaa", "axa"} {
		testenv.Eventually(t, "the run gets as far as its report", func() bool {
			result, err := s.Run([]byte(input), 300*time.Millisecond)
			if err != nil || result.Outcome != forkserver.TimedOut {
				t.Fatalf("%q has %v (%v)", input, result.Outcome, err)
			}
			isNew := !sites[result.Site]
			sites[result.Site] = true
			return isNew
		})
	}
}
