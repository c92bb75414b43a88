package scenario

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/dsssched/dsssched/testdata/testenv"
)

// TestTutorial saves the tutorial's source, runs its commands, and expects the output that it shows.
func TestTutorial(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "afl-clang-fast", "afl-fuzz", "bash")
	page := testenv.ReadFiles(t, testenv.Path("docs", "guide", "tutorial.md"))[0]
	path := filepath.Dir(testenv.Program(t, "dsssched")) + ":" + os.Getenv("PATH")
	folder := t.TempDir()

	// Counts and the table's columns differ between runs, and the cause between compilers.
	varying := regexp.MustCompile(`\b\d+ of \d+\b| +\d+  +| +-$| +`)
	steady := func(text string) string { return varying.ReplaceAllString(text, " ") }

	var output string
	shown := 0
	for _, block := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)\n```").FindAllStringSubmatch(page, -1) {
		switch language, text := block[1], block[2]; language {
		case "c":
			must(t, os.WriteFile(filepath.Join(folder, "decode.c"), []byte(text+"\n"), 0o644))
		case "sh":
			// The fuzzer stops at the bug and not at a time, which a busy machine could miss.
			adjusted := strings.Replace(text, "--time 10s", "--time 5m -j 1", 1)
			cmd := exec.CommandContext(t.Context(), "bash", "-ec", adjusted)
			cmd.Dir = folder
			cmd.Env = append(append(os.Environ(), testenv.QuietAFL()...), "PATH="+path, "AFL_BENCH_UNTIL_CRASH=1")
			printed, err := cmd.CombinedOutput()
			if output = string(printed); err != nil {
				t.Fatalf("%s\n%v\n%s", text, err, output)
			}
		case "text":
			expectText(t, steady(output), steady(text))
			shown++
		}
	}
	if shown == 0 {
		t.Error("the tutorial shows no output")
	}
}
