package triage_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/clients/internal/triage/report"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// toy builds a function "parse", which has the input in b[0..n). Each has a file toy.c of its own.
func toy(t *testing.T, body string, compiler ...string) setup {
	t.Helper()
	source := `#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
unsigned char b[1 << 16]; long n; volatile int sink; char *volatile p;
` + body + `
int main(int argc, char **argv) {
  if (getenv("BROKEN")) return 2;
  n = fread(b, 1, sizeof b, fopen(argv[1], "rb"));
  parse();
  return 0;
}
`
	if compiler == nil {
		compiler = []string{"gcc"}
	}
	path := writeFile(t, "toy.c", source)
	name := fmt.Sprintf("toy-%.6x", sha256.Sum256([]byte(source+path)))
	return on(compile(t, name, append(compiler, "-O0", "-g", "-w", path)...), "@@")
}

func expectFindings(t *testing.T, r *triage.Report, want triage.Findings) {
	t.Helper()
	if got, _ := errors.AsType[triage.Findings](r.Verdict()); got != want {
		t.Errorf("the verdict is %#v, want %#v", got, want)
	}
}

func saved(t *testing.T, crashes ...string) string {
	files := map[string]string{"main/queue/id:000000": "harmless", "main/queue/id:000001": "open"}
	for i, content := range crashes {
		files[fmt.Sprintf("main/crashes/id:%06d,sig:06", i)] = content
	}
	return writeFiles(t, files)
}

func TestAFixMustHoldForEveryInput(t *testing.T) {
	t.Parallel()
	limit := func(length int) setup {
		const source = "void parse(void) {\n  if (n > %d && b[0] != 'x' || b[0] == 'y' && %[1]d < 999)\n    *p = 1;\n}"
		return toy(t, fmt.Sprintf(source, length))
	}
	letters := strings.Repeat("a", 200)
	out := saved(t, letters[:50], letters[:100], letters, "y"+letters[:70])
	s := limit(9)
	s.shrink = patience
	first := s.run(t, out)
	known, nothing := jsonOf(t, first), t.TempDir()
	if b := first.Bugs[0]; len(first.Bugs) != 1 || b.Size > 10 || len(b.Original) != 50 || len(b.Longest) != 200 {
		t.Fatalf("the report holds %d, %d and %d bytes", b.Size, len(b.Original), len(b.Longest))
	}

	// The report holds no input that still crashes, but such a file is at hand.
	expectStates(t, limit(300).knowing(t, known).run(t, nothing), "parse known")

	mended := limit(999).knowing(t, known)
	r := mended.run(t, out)
	expectStates(t, r, "parse fixed")
	expectFiles(t, "not reproduced", r.NotReproduced)
	expectFindings(t, r, triage.Findings{})
	if got := r.Fixed[0].Reason; got != "5 of 5 inputs pass" {
		t.Errorf("the evidence is %q", got)
	}
	// The fixed bug has left the report, and its files are still no riddle.
	expectFindings(t, mended.knowing(t, jsonOf(t, r)).run(t, out), triage.Findings{})

	testenv.Must(t, os.RemoveAll(out))
	expectStates(t, limit(30).knowing(t, known).run(t, nothing), "parse known")
	expectStates(t, limit(150).knowing(t, known).run(t, nothing), "parse known")
}

func TestATargetThatReadsNothingFixesNothing(t *testing.T) {
	s := toy(t, "void parse(void) { *p = 1; }")
	known := jsonOf(t, s.run(t, writeInputs(t, "a")))
	t.Setenv("BROKEN", "1")
	r := s.knowing(t, known).run(t, t.TempDir())
	expectStates(t, r, "parse unchecked: its reproducer was not read by the target")
	expectFindings(t, r, triage.Findings{NothingRead: true})
}

func TestAnAssertionThatIsCompiledOutIsNotFixed(t *testing.T) {
	t.Parallel()
	const checked = "#include <assert.h>\nvoid parse(void) { assert(n > 1234); }"
	known, nothing := jsonOf(t, toy(t, checked).run(t, writeInputs(t, "a"))), t.TempDir()
	expectStates(t, toy(t, checked, "gcc", "-DNDEBUG").knowing(t, known).run(t, nothing),
		"parse unchecked: its source is unchanged, but this build leaves the assertion out, as -DNDEBUG does")
	expectStates(t, toy(t, checked+"\n#define parse() n++").knowing(t, known).run(t, nothing), "parse fixed")
}

func TestACheckThatIsCompiledOutIsNoFix(t *testing.T) {
	t.Parallel()
	const overflow = "void parse(void) { sink = (int)n + 0x7fffffff; sink <<= n; }"
	const mended = "void parse(void) { sink <<= n; }"
	nothing := t.TempDir()
	for _, compiler := range []string{"gcc", "clang"} {
		all := []string{compiler, "-fsanitize=signed-integer-overflow,shift-exponent"}
		known := jsonOf(t, toy(t, overflow, all...).run(t, writeInputs(t, "a")))
		expectStates(t, toy(t, overflow, compiler, "-fsanitize=shift-exponent").knowing(t, known).run(t, nothing),
			"parse unchecked: its source is unchanged, but was compiled without the check of "+
				"UndefinedBehaviorSanitizer that found it")
		expectStates(t, toy(t, mended, all...).knowing(t, known).run(t, nothing), "parse fixed")
	}
}

func TestALibraryThatHasLostItsSanitizerIsNoFix(t *testing.T) {
	t.Parallel()
	source := writeFile(t, "peek.c", "int peek(char *p) { return p[4]; }")
	checked := compile(t, "peek-checked.o", "clang", "-g", "-c", "-fsanitize=address", source)
	plain := compile(t, "peek-plain.o", "clang", "-g", "-c", source)
	linked := func(library string, size int) setup {
		caller := fmt.Sprintf("int peek(char *); void parse(void) { p = calloc(%d, 1); sink = peek(p); }", size)
		return toy(t, caller, "clang", "-fsanitize=address", library)
	}
	known, nothing := jsonOf(t, linked(checked, 4).run(t, writeInputs(t, "a"))), t.TempDir()
	expectStates(t, linked(plain, 4).knowing(t, known).run(t, nothing),
		"peek unchecked: its source is unchanged, but was compiled without the check of AddressSanitizer that found it")
	expectStates(t, linked(checked, 5).knowing(t, known).run(t, nothing), "peek fixed")
}

func TestARunThatCouldNotLookForLeaksIsNotClean(t *testing.T) {
	t.Parallel()
	program := testenv.Program(t, "dsssched")
	leaky := toy(t, "void parse(void) { p = malloc(9); p = 0; }", "clang", "-fsanitize=address")
	args := append([]string{"triage", "--fail-on-new", "--inputs", writeInputs(t, "a"), "--"}, leaky.commands[0]...)
	testenv.Forbid(t, unix.SYS_PTRACE, unix.EPERM)
	for options, want := range map[string]int{"": triage.ExitFindings, "detect_leaks=0": 0} {
		cmd := exec.Command(program, args...)
		cmd.Env = append(os.Environ(), "ASAN_OPTIONS="+options)
		output, _ := cmd.CombinedOutput()
		if got := cmd.ProcessState.ExitCode(); got != want {
			t.Errorf("with the options %q the status is %d, want %d:\n%s", options, got, want, output)
		}
	}
}

func TestAFaultThatAFixUncoversIsNew(t *testing.T) {
	t.Parallel()
	const first, second = "  sink = p[1];\n", "  sink = p[2];\n"
	inputs := writeInputs(t, "a")
	known := jsonOf(t, toy(t, "void parse(void) {\n"+first+second+"}").run(t, inputs))

	edited := toy(t, "int unrelated;\n\nvoid renamed(void) {\n  sink++;\n"+first+second+"}\n#define parse renamed")
	expectStates(t, edited.knowing(t, known).run(t, inputs), "renamed known")

	r := toy(t, "void parse(void) {\n  if (p)\n"+first+second+"}").knowing(t, known).run(t, inputs)
	expectStates(t, r, "parse new", "parse unchecked: its reproducer ends in bug "+r.Bugs[0].ID)
}

func TestHangsAreBugs(t *testing.T) {
	t.Parallel()
	const loops = `void rows(void) { while (LOOPS) sink++; }
void tiles(void) { for (;;) sink--; }
void parse(void) { if (b[0] == 'r') rows(); if (b[0] == 't') tiles(); }`
	s := toy(t, loops, "gcc", "-DLOOPS=1")
	s.Timeout = 200 * time.Millisecond
	first := s.run(t, writeInputs(t, "r"))
	expectBugs(t, first, "rows: hang x1")
	expectFiles(t, "hangs", first.Hangs, "r")

	r := s.knowing(t, jsonOf(t, first)).run(t, writeInputs(t, "rr", "t"))
	expectStates(t, r, "rows known", "tiles new")
	s = toy(t, loops, "gcc", "-DLOOPS=0")
	expectStates(t, s.knowing(t, jsonOf(t, first)).run(t, t.TempDir()), "rows fixed")
}

func TestASlowRunIsNoHang(t *testing.T) {
	t.Parallel()
	s := toy(t, "void parse(void) { usleep(600000); if (b[0] == 'c') *p = 1; }")
	s.Timeout = 500 * time.Millisecond
	r := s.run(t, writeInputs(t, "c", "slow"))
	expectBugs(t, r, "parse: SEGV-null x1")
	expectFiles(t, "not reproduced", r.NotReproduced, "slow")
}

func TestRunningOutOfMemoryHasAPlace(t *testing.T) {
	t.Parallel()
	s := toy(t, `#define FILL for (int i = 0; i < 150; i++) { memset(p = malloc(1<<20), 1, 1<<20); usleep(2000); }
void rows(void) { FILL }
void tiles(void) { FILL }
void parse(void) { if (b[0] == 'r') rows(); if (b[0] == 't') tiles(); }`)
	s.memory, s.Tries = 32<<20, 1
	known := jsonOf(t, s.run(t, writeInputs(t, "r")))
	expectStates(t, s.knowing(t, known).run(t, writeInputs(t, "t")), "rows known", "tiles new")
	s.memory = 0
	expectStates(t, s.knowing(t, known).run(t, t.TempDir()),
		"rows unchecked: it was found with --memory 32, and this run allows more")
}

func TestACrashThatNeedsAnEarlierInput(t *testing.T) {
	t.Parallel()
	build := func(flag string) setup {
		return on(compile(t, "stateful"+flag, "afl-clang-fast", "-O0", "-g", "-w", "-fsanitize=fuzzer", flag,
			"testdata/stateful.c"))
	}
	s := build("-DBUGGY")
	r := s.run(t, saved(t, "use"))
	expectBugs(t, r, "use_handle: SEGV-null x1")
	folder := t.TempDir()
	testenv.Must(t, report.Save(folder, r))
	b := r.Bugs[0]
	fails := exec.Command("bash", "-c", b.Command).Run() != nil
	if fmt.Sprintf("%s", b.Conditions.Earlier) != "[open]" || !b.Confirmed || !fails {
		t.Errorf("after %q, this command does not fail: %s", b.Conditions.Earlier, b.Command)
	}
	testenv.ExpectText(t, strings.Join(testenv.ReadFiles(t, folder, "not-reproduced/*"), ""), "use")

	expectStates(t, s.knowing(t, jsonOf(t, r)).run(t, t.TempDir()), "use_handle known")
	expectStates(t, build("-DFIXED").knowing(t, jsonOf(t, r)).run(t, t.TempDir()), "use_handle fixed")
}

func TestAFaultBetweenQueueEntriesThatOnlyASanitizerSees(t *testing.T) {
	t.Parallel()
	s := on(compile(t, "stateful-asan", "afl-clang-fast", "-O0", "-g", "-w", "-fsanitize=fuzzer,address", "-DBUGGY",
		"testdata/stateful.c"))
	s.queue, s.Jobs = true, 1
	r := s.run(t, writeFiles(t, map[string]string{
		"main/queue/id:000000": "open", "main/queue/id:000001": "use",
	}))
	expectBugs(t, r, "use_handle: SEGV-null (write) x1")
	if earlier := fmt.Sprintf("%s", r.Bugs[0].Conditions.Earlier); earlier != "[open]" {
		t.Errorf("it is said to need %s", earlier)
	}
}

func TestACrashThatNeedsTheFuzzersMemoryLimit(t *testing.T) {
	t.Parallel()
	s := toy(t, "void parse(void) { p = malloc(400 << 20); *p = 1; }", "afl-clang-fast")
	out := saved(t, "a")
	stats := "command_line : afl-fuzz -i in -o out -m 100 -- ./toy -m 900 @@\n"
	testenv.Must(t, os.WriteFile(filepath.Join(out, "main/fuzzer_stats"), []byte(stats), 0o644))
	r := s.run(t, out)
	expectBugs(t, r, "parse: SEGV-null x1")
	if limit := r.Bugs[0].Conditions.AddressSpace; limit != 100<<20 {
		t.Errorf("it was run under a limit of %d", limit)
	}
}

func TestASavedCrashThatDoesNotRecurIsNeverClean(t *testing.T) {
	t.Parallel()
	s := on(plantedPlain(t), "@@")
	out := saved(t, "once in a blue moon", "")
	r := s.run(t, out)
	expectFindings(t, r, triage.Findings{Unreproduced: 2})
	expectNote(t, r, "a build with -fsanitize=address")
	testenv.ExpectText(t, string(r.NotReproduced[0].Data), "once in a blue moon")
	testenv.ExpectText(t, r.NotReproduced[1].Outcome, "the file is empty")
	expectFindings(t, s.knowing(t, jsonOf(t, r)).run(t, out), triage.Findings{})
	expectFindings(t, s.knowing(t, jsonOf(t, r)).run(t, saved(t, "another")), triage.Findings{Unreproduced: 1})
	expectFindings(t, s.run(t, writeInputs(t, "no fuzzer has saved this")), triage.Findings{})
}

func TestWhatWasNotReplayedIsReported(t *testing.T) {
	t.Parallel()
	folder := writeInputs(t, "!E", "queued", "huge")
	testenv.Must(t, os.Truncate(filepath.Join(folder, "huge"), 3<<30))
	inputs := []triage.Input{
		{Path: filepath.Join(folder, "!E"), Role: triage.Crash},
		{Path: filepath.Join(folder, "queued"), Role: triage.Queue},
		{Path: filepath.Join(folder, "huge"), Role: triage.Crash},
	}
	const known = `{"bugs": [{"id": "0123456789", "reproducer_base64": "b2s="}]}`
	session := on(plantedPlain(t), "@@").knowing(t, known).open(t)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := session.Add(ended, inputs...); err == nil {
		t.Error("Add has not noticed that its context has ended")
	}
	r, err := session.Report(ended, triage.Budget{})
	testenv.Must(t, err)
	expectStates(t, r, " unchecked: there was no time to replay it")
	expectFindings(t, r, triage.Findings{Unchecked: 2})

	testenv.Must(t, session.Add(t.Context(), inputs...))
	r = session.Snapshot()
	expectFindings(t, r, triage.Findings{Bugs: 1, Unchecked: 1})
	expectFiles(t, "unchecked", r.UncheckedFiles, "huge")
}

func TestAPreviousReportMakesNothingKnown(t *testing.T) {
	t.Parallel()
	s := on(plantedPlain(t), "@@")
	previous, err := readKnown(t, jsonOf(t, s.run(t, writeInputs(t, "!E", "!Y"))))
	testenv.Must(t, err)
	s = on(plantedPlain(t, "-DFIXED", "-DMOVED"), "@@")
	s.Previous = previous
	expectStates(t, s.run(t, t.TempDir()), "twins new", "write_null fixed")
}

func TestBugsThatOnlyMutantsHitAreReportedApart(t *testing.T) {
	t.Parallel()
	s := toy(t, `void header(void) { *p = 1; }
void body(void) { abort(); }
void parse(void) { if (b[0] == 'a') header(); else if (b[0] & 1) body(); }`, "afl-clang-fast")
	s.causes = patience
	r := s.run(t, writeInputs(t, "a"))
	expectBugs(t, r, "header: SEGV-null x1")
	if len(r.Nearby) != 1 || r.Nearby[0].Function != "body" || r.Bugs[0].Edit == nil {
		t.Fatalf("nearby are %+v, and the edit is %v", r.Nearby, r.Bugs[0].Edit)
	}
	expectFindings(t, r, triage.Findings{Bugs: 2})

	// The user has seen it in the report. It is new once one of their inputs shows it.
	s = s.knowing(t, jsonOf(t, r))
	expectFindings(t, s.run(t, writeInputs(t, "a")), triage.Findings{})
	expectStates(t, s.run(t, writeInputs(t, "c")), "body new", "header known")
}

func TestTheBuildThatHasShownABugHasNotFixedIt(t *testing.T) {
	s := toy(t, `void parse(void) { if (!getenv("LUCKY")) *p = 1; }`)
	known := jsonOf(t, s.run(t, writeInputs(t, "a")))
	t.Setenv("LUCKY", "1")
	expectStates(t, s.knowing(t, known).run(t, t.TempDir()),
		"parse unchecked: this very build has shown it, so it depends on chance, the arguments or the environment")
}

func TestKnownUndefinedBehaviourHidesNothingBehindIt(t *testing.T) {
	t.Parallel()
	const source = `void sum(void) { sink = 0x7fffffff; sink += (int)n; }
void shift(void) { sink = 1 << b[0]; }
void store(void) { *p = 1; }
void check(void) { abort(); }
void parse(void) { sum(); if (b[0] == 's') shift(); if (b[0] == 'w') store(); if (b[0] == 'c') check(); }`
	first, later := writeInputs(t, "a"), writeInputs(t, "s", "w", "c")

	s := toy(t, source, "clang", "-fsanitize=undefined")
	r := s.knowing(t, jsonOf(t, s.run(t, first))).run(t, later)
	expectStates(t, r, "check new", "shift new", "store new", "sum known")
	for _, b := range r.Bugs {
		if !b.Confirmed {
			t.Errorf("%s does not show %s", b.Command, b.Fault)
		}
	}

	s = toy(t, source, "clang", "-fsanitize=undefined", "-fsanitize-trap=undefined")
	s.commands = append(s.commands, toy(t, source).commands...)
	expectStates(t, s.knowing(t, jsonOf(t, s.run(t, first))).run(t, later), "check new", "store new", "sum known")
}

func TestACorpusFileThatCrashedOnAForkServerIsTriedOnOne(t *testing.T) {
	t.Parallel()
	s := toy(t, `void parse(void) { if (getenv("__AFL_SHM_ID")) *p = 1; }`, "afl-clang-fast")
	session := s.open(t)
	path := filepath.Join(writeInputs(t, "seed"), "seed")
	testenv.Must(t, session.Add(t.Context(), triage.Input{Path: path, Role: triage.Crash, Crashed: true}))
	expectBugs(t, session.Snapshot(), "parse: SEGV-null x1")
}

func TestAKnownBugStaysKnownWhenATailCallTakesItsFrame(t *testing.T) {
	t.Parallel()
	path := writeFile(t, "tail.c", `#include <stdlib.h>
void *volatile p;
__attribute__((noinline)) void release(void) { free(p); }
int main(void) {
  free(p = malloc(1));
  release();
}`)
	inputs := writeInputs(t, "a")
	plain := on(compile(t, "tail-O0", "gcc", "-g", "-O0", path))
	optimised := on(compile(t, "tail-O2", "gcc", "-g", "-O2", path))
	expectStates(t, optimised.knowing(t, jsonOf(t, plain.run(t, inputs))).run(t, inputs), "main known")
	expectStates(t, plain.knowing(t, jsonOf(t, optimised.run(t, inputs))).run(t, inputs), "release known")
}
