package triage_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/clients/internal/triage/report"
	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/testdata/testenv"
)

var longName = "A\x20" + strings.Repeat("n", 0x20)

// planted describes the bugs of testdata/planted.c.
var planted = []struct {
	trigger, function, line string
	asan, plain             string // the kinds; plain is "" if that build survives
	severity                string
	smallest                int
}{
	{longName, "copy_name", "memcpy(block, input", "heap-buffer-overflow (write)", "", "critical", 12},
	{"B", "copy_value", "memcpy(input + size", "heap-buffer-overflow (read)", "", "high", 2},
	{"C", "use_freed", "sink = block[0]", "heap-use-after-free (read)", "", "critical", 2},
	{"D", "fill_local", "block[zero + 16]", "stack-buffer-overflow (write)", "", "critical", 2},
	{"E", "write_null", "block[4] = 1", "SEGV-null (write)", "SEGV-null", "medium", 2},
	{"F", "divide", "twenty / zero", "FPE", "FPE", "low", 2},
	{"G", "check_state", "assert(zero", "assertion", "assertion", "low", 2},
	{"H", "parse_sum", "if (!zero) parse_term()", "stack-overflow", "stack-overflow", "medium", 2},
	{"I", "free_twice", "free(block);\n  sink++", "double-free", "double-free", "critical", 2},
	{"J", "read_table", "block[twenty]", "global-buffer-overflow (read)", "", "high", 2},
	{"K", "forget_block", "malloc(24)", "memory-leak", "", "low", 2},
	{"L", "call_handler", "  handler();", "SEGV-jump", "SEGV-jump", "critical", 2},
}

const pathsToABug = 6

// plantedCrashes reaches each bug by every route, after and before other branches.
func plantedCrashes(t *testing.T) string {
	random := rand.New(rand.NewPCG(1, 2))
	filler := func() string {
		const harmless = "0123456789abcdefgijklmnopqrstuvwxyz"
		text := make([]byte, 10+random.IntN(200))
		for i := range text {
			text[i] = harmless[random.IntN(len(harmless))]
		}
		return string(text)
	}
	files := map[string]string{}
	for _, bug := range planted {
		for path := range pathsToABug {
			trigger := bug.trigger
			if trigger == "H" && path%2 == 1 { // the other way into the same recursion
				trigger = "h"
			}
			files[fmt.Sprintf("%s-%d", bug.function, path)] = filler() + "!#%"[path%3:][:1] + trigger + filler()
		}
	}
	return writeFiles(t, files)
}

func expectPlanted(t *testing.T, r *triage.Report, sanitized bool) {
	t.Helper()
	var want []string
	for _, bug := range planted {
		if kind := map[bool]string{true: bug.asan, false: bug.plain}[sanitized]; kind != "" {
			want = append(want, fmt.Sprintf("%s: %s x%d", bug.function, kind, pathsToABug))
		}
	}
	expectBugs(t, r, want...)
	testenv.Must(t, report.Save(t.TempDir(), r))
	for _, bug := range planted {
		if !sanitized && bug.plain == "" {
			continue
		}
		got := bugIn(t, r, bug.function)
		if filepath.Base(got.File) != "planted.c" || got.Line != lineOf(t, "planted.c", bug.line) {
			t.Errorf("%s is placed at %s, not at %q", bug.function, got.Where(), bug.line)
		}
		if got.Severity != bug.severity {
			t.Errorf("%s is %s, want %s", bug.function, got.Severity, bug.severity)
		}
		if size := len(testenv.ReadFiles(t, got.Reproducer)[0]); size > 2*bug.smallest {
			t.Errorf("%s has a reproducer of %d bytes, and the smallest has %d", bug.function, size, bug.smallest)
		}
		cmd := exec.Command("bash", "-c", got.Command)
		cmd.Env = append(os.Environ(), "LSAN_OPTIONS=symbolize=0") // it need only fail
		if output, err := cmd.CombinedOutput(); err == nil {
			t.Errorf("%s does not fail: %s", got.Command, output)
		}
	}
}

func TestPlantedBugsUnderASan(t *testing.T) {
	t.Parallel()
	s := on(plantedASan(t), "@@")
	s.shrink = time.Hour
	r := s.run(t, plantedCrashes(t))
	expectPlanted(t, r, true)
	expectFiles(t, "not reproduced", r.NotReproduced)

	related := bugIn(t, r, "use_freed").Related
	if len(related) != 2 || related[0].Event != "freed" || related[0].Frames[0].Function != "use_freed" {
		t.Errorf("the use after free has the related stacks %+v", related)
	}
	if b := bugIn(t, r, "parse_sum"); len(b.Stack) > 4 {
		t.Errorf("the recursion is not folded: %d frames", len(b.Stack))
	}
	if b := bugIn(t, r, "divide"); fmt.Sprint(b.Callers) != "[dispatch shortcut]" {
		t.Errorf("divide is reached from %v", b.Callers)
	}
	for i := 1; i < len(r.Bugs); i++ {
		if r.Bugs[i].Rank > r.Bugs[i-1].Rank {
			t.Errorf("%s comes after a bug that is less grave", r.Bugs[i].Fault)
		}
	}
}

func TestPlantedBugsWithoutASanitizer(t *testing.T) {
	t.Parallel()
	s := on(plantedPlain(t)) // on standard input
	s.shrink = time.Hour
	s.Tries = 1
	crashes := plantedCrashes(t)
	// What these two overwrite in a plain build is up to the compiler and to libc.
	for _, pattern := range []string{"copy_name-*", "fill_local-*"} {
		paths, _ := filepath.Glob(filepath.Join(crashes, pattern))
		for _, path := range paths {
			testenv.Must(t, os.Remove(path))
		}
	}
	r := s.run(t, crashes)
	expectPlanted(t, r, false)
	if want := 4 * pathsToABug; len(r.NotReproduced) != want {
		t.Errorf("%d files are listed as not reproduced, want %d", len(r.NotReproduced), want)
	}
	if b := bugIn(t, r, "divide"); fmt.Sprint(b.Callers) != "[dispatch shortcut]" {
		t.Errorf("divide is reached from %v: two stacks were taken for one", b.Callers)
	}
}

func TestIDsSurviveAnotherBuildAndMovedLines(t *testing.T) {
	t.Parallel()
	crashes := writeInputs(t, "!E", "!G", "!H", "!X", "!Y")
	before := on(plantedASan(t), "@@").run(t, crashes)
	after := on(plantedPlain(t, "-DMOVED", "-O0", "-no-pie"), "@@").run(t, crashes)
	if len(before.Bugs) != 5 || !maps.Equal(idsOf(before), idsOf(after)) {
		t.Errorf("the ids were %v, and are %v", idsOf(before), idsOf(after))
	}
	if line := bugIn(t, after, "write_null").Line; line < 1000 {
		t.Errorf("the lines have not moved: %d", line)
	}
}

func TestABugOfTwoBuildsCountsOnce(t *testing.T) {
	t.Parallel()
	s := on(plantedASan(t), "@@")
	s.commands = append(s.commands, []string{plantedPlain(t), "@@"})
	session := s.open(t)
	folder := writeInputs(t, "!E", "%E", "!C", "fine")
	for _, step := range []struct {
		name string
		role triage.Role
		bugs int
	}{
		{"fine", triage.Queue, 0},
		{"!E", triage.Crash, 1},
		{"%E", triage.Crash, 1},
		{"%E", triage.Crash, 1},
		{"gone", triage.Crash, 1},
		{"!C", triage.Queue, 2},
	} {
		testenv.Must(t, session.Add(t.Context(), triage.Input{Path: filepath.Join(folder, step.name), Role: step.role}))
		if bugs, fresh := session.Count(); bugs != step.bugs || fresh != step.bugs {
			t.Errorf("after %s there are %d bugs, %d new; want %d", step.name, bugs, fresh, step.bugs)
		}
	}
	r, err := session.Report(t.Context(), triage.Budget{})
	testenv.Must(t, err)
	expectBugs(t, r, "write_null: SEGV-null (write) x2", "use_freed: heap-use-after-free (read) x1")
	expectFiles(t, "not reproduced", r.NotReproduced)
}

func TestExamine(t *testing.T) {
	t.Parallel()
	build := on(plantedASan(t), "@@").open(t).Builds[0]
	fault, err := triage.Examine(t.Context(), build, target.Input{Data: []byte("!B")}, patience)
	testenv.Must(t, err)
	line := lineOf(t, "planted.c", "memcpy(input + size")
	want := fmt.Sprintf("heap-buffer-overflow (read) in copy_value at planted.c:%d", line)
	if fault == nil || fault.String() != want {
		t.Errorf("got %v, want %s", fault, want)
	}
	fault, err = triage.Examine(t.Context(), build, target.Input{Data: []byte("fine")}, patience)
	if fault != nil || err != nil {
		t.Errorf("an input that does not crash gives %v, %v", fault, err)
	}
}
