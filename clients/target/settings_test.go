package target

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func screen(t testing.TB, b *Build, inputs ...string) (suspects []string) {
	t.Helper()
	var all []Input
	for _, input := range inputs {
		all = append(all, Input{Data: []byte(input)})
	}
	found, err := b.Screen(t.Context(), all, patience)
	testenv.Must(t, err)
	for _, i := range found {
		suspects = append(suspects, inputs[i][:min(len(inputs[i]), 20)])
	}
	return suspects
}

// TestEveryWayToRunAgrees gives each input to a replay, to the screening and to a fuzzer's fork server.
func TestEveryWayToRunAgrees(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "llvm-symbolizer")
	folder := t.TempDir()
	accepted, included := filepath.Join(folder, "accepted"), filepath.Join(folder, "included")
	testenv.Must(t, os.WriteFile(accepted, []byte("leak:leak_small\n"), 0o600))
	testenv.Must(t, os.WriteFile(included, []byte("detect_leaks=0\n"), 0o600))
	const builtIn = "-DBUILT_IN -fno-omit-frame-pointer"
	for _, c := range []struct{ flag, setting, failing, passing string }{
		{"", "ASAN_OPTIONS=detect_leaks=1", "heap,leak", "fine,huge"},
		{"", "ASAN_OPTIONS=detect_leaks=0", "heap", "leak"},
		{"", "ASAN_OPTIONS=include=" + included, "heap", "leak"},
		{builtIn, "LSAN_OPTIONS=detect_leaks=1:suppressions=" + accepted, "leaks", "leak"},
		{"", "UBSAN_OPTIONS=print_stacktrace=1", "heap", "fine"},
		{"", "ASAN_OPTIONS=abort_on_error=0:exitcode=0:sleep_before_dying=999:log_path=" + folder + "/log",
			"heap", "fine"},
		{"", "AFL_TARGET_ENV=A=1 ASAN_OPTIONS=abort_on_error=0:allocator_may_return_null=0", "heap,huge", "fine"},
		{builtIn, "", "huge", "leak"},
		{builtIn, "ASAN_OPTIONS=detect_leaks=1:allocator_may_return_null=1", "leak", "huge"},
	} {
		b := on(t, faults(t, asan, c.flag), cmp.Or(c.setting, "NO_SETTING=1"))
		server, err := b.Serve(t.Context(), ServerOptions{})
		testenv.Must(t, err)
		for input := range strings.SplitSeq(c.failing+","+c.passing, ",") {
			fuzzed, err := server.Run([]byte(input), patience)
			testenv.Must(t, err)
			got := []bool{
				len(run(t, b, input).Crashes()) == 1,
				len(screen(t, b, input)) == 1,
				fuzzed.Outcome == forkserver.Crashed,
			}
			if want := slices.Contains(strings.Split(c.failing, ","), input); slices.Contains(got, !want) {
				t.Errorf("%s %s: %q fails the replay, the screening and the fuzzer: %v", c.flag, c.setting, input, got)
			}
		}
		server.Close()
	}
}

func TestOurOwnOptionsHideNoCrash(t *testing.T) {
	t.Parallel()
	b := on(t, faults(t, asan))
	expect(t, b, map[string]string{"shallow": "heap-buffer-overflow in overflow_heap < act"})
	if runWith(t, b, "shallow", Limits{Timeout: patience, SkipLeaks: true}).Crash == nil {
		t.Error("the crash is lost without the search for leaks")
	}
}

func TestAnOptionThatIsIgnoredIsNamed(t *testing.T) {
	t.Parallel()
	var notes []string
	var mu sync.Mutex
	b := open(t, Settings{
		Command: []string{faults(t, asan)},
		Env:     []string{"ASAN_OPTIONS=color=always:abort_on_error=0:quarantine_size_mb=1"},
		Note:    func(text string) { mu.Lock(); notes = append(notes, text); mu.Unlock() },
	})
	run(t, b, "heap")
	b.FuzzerEnvironment()
	all := strings.Join(notes, "\n")
	testenv.ExpectText(t, all,
		"color in ASAN_OPTIONS is ignored", "abort_on_error in ASAN_OPTIONS is ignored while fuzzing")
	if strings.Contains(all, "quarantine") {
		t.Error(all)
	}
}

func TestAFLFuzzSeesCrashesWhateverTheOptions(t *testing.T) {
	t.Parallel()
	testenv.EachAFL(t, func(t *testing.T, version testenv.AFL) {
		t.Parallel()
		b := on(t, faults(t, asan),
			"ASAN_OPTIONS=detect_leaks=0", "MSAN_OPTIONS=poison_in_dtor=1", "LSAN_OPTIONS=max_leaks=1",
			"AFL_TARGET_ENV=KEY='two words' UBSAN_OPTIONS=abort_on_error=0")
		seeds := t.TempDir()
		for _, seed := range []string{"fine", "heap", "secret"} {
			testenv.Must(t, os.WriteFile(filepath.Join(seeds, seed), []byte(seed), 0o600))
		}
		args := []string{"-i", seeds, "-o", t.TempDir(), "-t", "60000", "-E", "1", "--"}
		cmd := exec.Command(version.Fuzz(t), append(args, b.FuzzerCommand()...)...)
		cmd.Env = slices.Concat(os.Environ(), testenv.QuietAFL(), b.FuzzerEnvironment())
		log, err := cmd.CombinedOutput()
		if err != nil || strings.Count(string(log), "results in a crash") != 2 {
			t.Errorf("%v\n%s", err, log)
		}
	})
}

func TestScreening(t *testing.T) {
	t.Parallel()
	inputs := slices.Repeat([]string{"fine"}, 20)
	inputs[3], inputs[8], inputs[13], inputs[18] = "heap", "quit", "leak", "returned"
	for _, flags := range []string{"", harness} {
		suspects := screen(t, open(t, Settings{Command: []string{faults(t, flags, asan)}}), inputs...)
		isMissed := func(input string) bool { return !slices.Contains(suspects, input) }
		if slices.ContainsFunc([]string{"heap", "leak", "returned"}, isMissed) || len(suspects) > 6 {
			t.Errorf("%q: the suspects are %q", flags, suspects)
		}
	}
	long := strings.Repeat("x", forkserver.MaxInput+1)
	if suspects := screen(t, on(t, faults(t, asan)), "fine", long); len(suspects) != 1 || suspects[0][0] != 'x' {
		t.Errorf("the suspects are %q", suspects)
	}
}

// A runtime counts the flags that it does not know, and crashes at the 21st.
func TestOurFlagsLeaveRoomForTheUsers(t *testing.T) {
	t.Parallel()
	b := on(t, faults(t, asan), "ASAN_OPTIONS="+strings.Repeat("of_another_version=1:", 16))
	expect(t, b, map[string]string{"leak": "memory-leak in allocate < leak_small"})
	kind := serverKind{screening: true, checks: b.screeningChecks(true)}
	result, err := b.runOnServer(t.Context(), kind, Input{Data: []byte("leak")}, patience, nil)
	if err != nil || result.Outcome != forkserver.Crashed {
		t.Errorf("the screening's fork server gives %v, %v", result.Outcome, err)
	}
}

func TestAServerExplainsItsCrashes(t *testing.T) {
	eachBuild(t, func(t *testing.T, program string) {
		b := open(t, Settings{Command: []string{program}, MemoryLimit: 64 << 20})
		server, err := b.Serve(t.Context(), ServerOptions{Explain: true})
		testenv.Must(t, err)
		defer server.Close()
		for _, input := range []string{"wild", "fine", "assert", "kill parent", "null call", "grow", "fine"} {
			result, err := server.Run([]byte(input), patience)
			testenv.Must(t, err)
			got, want := describe(server.Crash()), describe(run(t, b, input).Crash)
			if (result.Outcome == forkserver.Crashed) != (want != "") || (got != want && input != "kill parent") {
				t.Errorf("%q %v with %q, and by hand gives %q", input, result.Outcome, got, want)
			}
		}
	})
}

func TestThePrintedCommandShowsTheBug(t *testing.T) {
	t.Setenv("AFL_TARGET_ENV", "KEY='made up 4711'")
	t.Setenv("ASAN_OPTIONS", "symbolize=0")
	limited := Conditions{AddressSpace: 100 << 20}
	for _, c := range []struct {
		flags, input string
		conditions   Conditions
		want         string
	}{
		{asan, "heap", Conditions{}, "heap-buffer-overflow"},
		{asan, "returned", Conditions{}, "stack-use-after-return"},
		{asan, "leak", Conditions{}, "detected memory leaks"},
		{"", "secret", Conditions{}, "bad key made up 4711"},
		{"", "unchecked", limited, "status 139"},
		{harness, "fire", Conditions{Earlier: [][]byte{[]byte("arm")}}, "status 139"},
	} {
		b := open(t, Settings{Command: []string{faults(t, c.flags)}})
		limits := Limits{Timeout: patience, Conditions: c.conditions}
		found := runWith(t, b, c.input, limits).Crash
		command, err := b.Reproduce(t.Context(), found, Input{Data: []byte(c.input)}, limits)
		testenv.Must(t, err)
		input, earlier := filepath.Join(t.TempDir(), "it's"), filepath.Join(t.TempDir(), "earlier")
		testenv.Must(t, os.WriteFile(input, []byte(c.input), 0o600))
		testenv.Must(t, os.WriteFile(earlier, []byte("arm"), 0o600))
		line := command.Line(input, earlier)
		if !command.Confirmed || strings.Contains(line+found.Text, "4711") {
			t.Errorf("confirmed %v: %s\n%s", command.Confirmed, line, found.Text)
		}
		said, _ := exec.Command("sh", "-c", line+"; echo status $?").CombinedOutput()
		testenv.ExpectText(t, string(said), c.want)
	}
}

func TestThePrintedCommandKeepsOptionsWithSpaces(t *testing.T) {
	t.Parallel()
	b := on(t, faults(t, asan), "ASAN_OPTIONS=symbolize=0 strip_path_prefix='/a b'")
	input := Input{Data: []byte("heap")}
	command, err := b.Reproduce(t.Context(), run(t, b, "heap").Crash, input, Limits{Timeout: patience})
	testenv.Must(t, err)
	path := filepath.Join(t.TempDir(), "input")
	testenv.Must(t, os.WriteFile(path, input.Data, 0o600))
	said, _ := exec.Command("sh", "-c", command.Line(path)).CombinedOutput()
	testenv.ExpectText(t, string(said), "heap-buffer-overflow")
}

func TestAPreloadedLibraryHidesNoOtherOfALikeName(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	own := compile(t, root+"/libv.so", "gcc", "-DVERSION=1", "-shared", "-fPIC", "testdata/library.c")
	preloaded := compile(t, root+"/shim-libv.so", "gcc", "-shared", "-xc", os.DevNull)
	program := compile(t, root+"/program", "gcc", "-w", "-DPROGRAM", "testdata/library.c", own)
	if files := on(t, program, "AFL_PRELOAD="+preloaded).files(); !slices.Equal(files, []string{program, own}) {
		t.Errorf("the build is made of %q", files)
	}
}

func TestARebuildChangesNoPinnedBuild(t *testing.T) {
	t.Parallel()
	for name, link := range map[string]string{
		"runpath": "-LLIB -lv -Wl,-rpath,$ORIGIN/../lib",
		"rpath":   "-LLIB -lv -Wl,--disable-new-dtags,-rpath,LIB",
		"path":    "LIB/libv.so",
	} {
		root := t.TempDir()
		library := func(version string) {
			compile(t, root+"/lib/libv.so", "gcc", "-DVERSION="+version, "-shared", "-fPIC", "testdata/library.c")
		}
		library("1")
		flags := strings.Fields("gcc -w -DPROGRAM testdata/library.c " + strings.ReplaceAll(link, "LIB", root+"/lib"))
		program := compile(t, root+"/bin/program", flags...)
		testenv.Must(t, os.Mkdir(root+"/share", 0o755))
		testenv.Must(t, os.WriteFile(root+"/share/rules", nil, 0o600))

		b := on(t, program)
		testenv.Must(t, b.Pin(root+"/bin/out/pinned"))
		before, err := b.ID()
		testenv.Must(t, err)
		library("2")
		rebuilt := run(t, on(t, program), "x").Status
		testenv.Must(t, os.Remove(program))

		fuzzed := exec.Command(b.FuzzerCommand()[0])
		fuzzed.Env = append(afl.Environ(), b.FuzzerEnvironment()...)
		_ = fuzzed.Run()
		reopened := run(t, on(t, b.Path()), "x").Status
		got := []int{rebuilt, run(t, b, "x").Status, reopened, fuzzed.ProcessState.ExitCode()}
		if after, _ := b.ID(); after != before || !slices.Equal(got, []int{2, 1, 1, 1}) {
			t.Errorf("%s: the versions are %v; the id was %s and is %s", name, got, before, after)
		}
	}
}

func BenchmarkScreen(b *testing.B) {
	for name, flags := range map[string]string{"main": "", "harness": harness} {
		b.Run(name, func(b *testing.B) {
			build := open(b, Settings{Command: []string{faults(b, flags, asan)}})
			for b.Loop() {
				screen(b, build, slices.Repeat([]string{"fine"}, 100)...)
			}
		})
	}
}
