package cli

import (
	"bytes"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/dsssched/dsssched/testdata/testenv"
)

// statuses returns, for each thing in the first column of a section's table, the second column.
func statuses(t *testing.T, heading string) map[string]string {
	t.Helper()
	page, err := os.ReadFile(testenv.Path("docs", "compatibility.md"))
	testenv.Must(t, err)
	_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	found := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(.*?)` \\| (\\w+) \\|").FindAllStringSubmatch(section, -1) {
		for thing := range strings.SplitSeq(row[1], "`, `") {
			found[thing] = row[2]
		}
	}
	if len(found) == 0 {
		t.Fatalf("no table under %q", heading)
	}
	return found
}

// aflCminHelp returns the help of each form of afl-cmin that a version has.
func aflCminHelp(t *testing.T, afl testenv.AFL) (help []byte) {
	scripts := []string{"afl-cmin"}
	if afl != testenv.InstalledAFL {
		script := testenv.Path("build", "afl", string(afl), "root", "usr", "bin", "afl-cmin")
		scripts = []string{script, script + ".bash"}
	}
	testenv.Need(t, append(scripts, "python3")...)
	for _, script := range scripts {
		text, _ := exec.Command(script, "-h").CombinedOutput() // some exit with 1
		help = append(help, text...)
	}
	return help
}

func TestCorpusFlagsAreAsTheTableSays(t *testing.T) {
	program := testenv.Program(t, "dsssched")
	target := testenv.Target(t, "testdata/targets/quirks.c")
	listed := map[string]bool{"-h": true}
	for example, want := range statuses(t, "cmin and afl-cmin's flags") {
		words := strings.Fields(example)
		listed[words[0]] = true
		root := t.TempDir()
		for _, input := range []string{"x", "y", "abort"} {
			testenv.Must(t, writeCorpusSeed(root, input, input))
		}
		if words[0] != "-t" {
			words = append(words, "-t", "none")
		}
		cmd := exec.Command(program, append(append([]string{"cmin", "-i", "in", "-o", "small"}, words...), "--", target, "@@")...)
		cmd.Dir = root
		cmd.Env = []string{}
		output, err := cmd.CombinedOutput()
		got := "obeyed"
		switch {
		case err != nil && bytes.Contains(output, []byte(words[0]+" is not supported; ")):
			got = "refused"
		case err != nil:
			got = "an error"
		case bytes.Contains(output, []byte(words[0]+" is ignored")):
			got = "ignored"
		}
		if got != want {
			t.Errorf("%s is %s, not %s:\n%s", example, got, want, output)
		}
	}
	testenv.EachAFL(t, func(t *testing.T, afl testenv.AFL) {
		flags := regexp.MustCompile(`(?m)^  (--?[\w-]+)`).FindAllSubmatch(aflCminHelp(t, afl), -1)
		if len(flags) == 0 {
			t.Error("afl-cmin's help lists no flags")
		}
		for _, flag := range flags {
			if !listed[string(flag[1])] {
				t.Errorf("the table lacks %s", flag[1])
			}
		}
	})
}

// The effects of the variables are tested where they are read.
func TestCorpusVariablesAreAsTheTablesSay(t *testing.T) {
	program := testenv.Program(t, "dsssched")
	want := statuses(t, "Variables of every command that runs a target")
	maps.Copy(want, statuses(t, "cmin's variables"))
	testenv.EachAFL(t, func(t *testing.T, afl testenv.AFL) {
		fuzzHelp, _ := exec.Command(afl.Fuzz(t), "-hh").CombinedOutput() // some exit with 1
		for _, name := range regexp.MustCompile(`\bAFL_[A-Z0-9_]+`).FindAll(append(fuzzHelp, aflCminHelp(t, afl)...), -1) {
			if want[string(name)] == "" {
				want[string(name)] = "ignored"
			}
		}
	})
	for name, status := range want {
		cmd := exec.Command(program, "cmin", "-i", "missing", "-o", "small", "--", "./target")
		cmd.Dir = t.TempDir()
		cmd.Env = []string{name + "=1"}
		output, _ := cmd.CombinedOutput() // it fails, after naming the variables
		if named := bytes.Contains(output, []byte("ignoring "+name+":")); named != (status == "ignored") {
			t.Errorf("%s should be %s:\n%s", name, status, output)
		}
	}
}
