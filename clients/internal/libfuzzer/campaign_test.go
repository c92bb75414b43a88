package libfuzzer_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dsssched/dsssched/testdata/testenv"
)

// dsssched runs a command in a folder, on a machine without AFL++, and returns what it has printed.
func dsssched(t *testing.T, folder string, args ...string) string {
	t.Helper()
	tools := t.TempDir()
	for _, tool := range []string{"clang", "ld", testenv.Program(t, "dssfuzz")} {
		path, err := exec.LookPath(tool)
		testenv.Must(t, err)
		testenv.Must(t, os.Symlink(path, filepath.Join(tools, filepath.Base(tool))))
	}
	cmd := exec.Command(testenv.Program(t, "dsssched"), args...)
	cmd.Dir, cmd.Env = folder, append(os.Environ(), "PATH="+tools, "AFL_NO_AFFINITY=1")
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", args, err, output)
	}
	return string(output)
}

// firstCrash fuzzes from one seed until the target crashes.
func firstCrash(t *testing.T, folder, seed string, command ...string) {
	t.Helper()
	testenv.WriteQueue(t, filepath.Join(folder, "corpus"), seed)
	dsssched(t, folder, append([]string{"fuzz", "--corpus", "corpus", "--output", "out", "--jobs", "1",
		"--fuzzer-flags", "--stop-at-crash -E 300000", "--"}, command...)...)
}

func expectBugs(t *testing.T, report string, want ...string) {
	t.Helper()
	var r struct {
		Bugs []struct{ Kind, Function string }
	}
	testenv.Must(t, json.Unmarshal([]byte(testenv.ReadFiles(t, report, "report.json")[0]), &r))
	var got []string
	for _, bug := range r.Bugs {
		got = append(got, bug.Kind+" in "+bug.Function)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestACampaignGetsPastMagicNumbers(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	firstCrash(t, folder, strings.Repeat("z", 32), harness(t, "harness", "-DMAGIC_ONLY"))
	expectBugs(t, filepath.Join(folder, "out", "report"), "abort in behind_magic")
}

// Any mutant that the harness has not made itself would most likely reach its trap.
func TestACampaignUsesOnlyTheCustomMutators(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	firstCrash(t, folder, "11", harness(t, "mutator"))
	crashes := testenv.ReadFiles(t, folder, "out", "main", "crashes", "id*")
	if len(crashes) != 1 || !strings.HasPrefix(crashes[0], "open") {
		t.Errorf("the crashes are %q", crashes)
	}
}

func TestTheOtherCommands(t *testing.T) {
	t.Parallel()
	folder, program := t.TempDir(), harness(t, "harness", asan)
	testenv.WriteQueue(t, filepath.Join(folder, "corpus"), "z", "zz", "m", "rejected")
	dsssched(t, folder, "cmin", "--inputs", "corpus", "--output", "small", "--", program)
	if kept := testenv.ReadFiles(t, folder, "small", "*"); !slices.Equal(kept, []string{"z", "m"}) {
		t.Errorf("cmin has kept %q", kept)
	}
	testenv.ExpectText(t, dsssched(t, folder, "coverage", "--inputs", "corpus", "--", program), "harness.c:19")

	testenv.WriteQueue(t, filepath.Join(folder, "crashes"), "e", "l", "o", "p")
	dsssched(t, folder, "triage", "--inputs", "crashes", "--output", "report", "--", program)
	const in = " in LLVMFuzzerTestOneInput"
	expectBugs(t, filepath.Join(folder, "report"),
		"exit-status"+in, "heap-buffer-overflow"+in, "memory-leak"+in, "out-of-memory"+in)
}

func TestTheGuidesRecipeForRust(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "rustc", "clang")
	folder := t.TempDir()
	guide := testenv.ReadFiles(t, testenv.Path("docs/guide/libfuzzer.md"))[0]
	crateSource := testenv.ReadFiles(t, "testdata/crate.rs")[0]
	testenv.Must(t, os.WriteFile(filepath.Join(folder, "parse.rs"), []byte(crateSource), 0o600))
	run(t, "env", "-C", folder, "sh", "-c", regexp.MustCompile("RUSTC_BOOTSTRAP=1 rustc[^`]*").FindString(guide))
	firstCrash(t, folder, "zzzzzzzz", "./parse")
	expectBugs(t, filepath.Join(folder, "out", "report"), "panic in parse::field")
}
