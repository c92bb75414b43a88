package fuzzer

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/dsssched/dsssched/testdata/testenv"
)

// snippets returns the blocks of docs/reference/go.md that are in one language.
func snippets(t *testing.T, language string) (blocks []string) {
	page := testenv.ReadFiles(t, testenv.Path("docs", "reference", "go.md"))[0]
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(page, -1) {
		blocks = append(blocks, match[1])
	}
	if len(blocks) == 0 {
		t.Fatalf("docs/reference/go.md has no %s", language)
	}
	return blocks
}

func TestSnippetsAreCompiledExamples(t *testing.T) {
	examples := strings.Join(testenv.ReadFiles(t, testenv.Path("clients", "*", "example*_test.go")), "")
	unindented := strings.ReplaceAll(examples, "\n\t", "\n")
	for _, snippet := range snippets(t, "go") {
		if !strings.Contains(unindented, "() {\n"+snippet+"}\n") {
			t.Errorf("no example has the body\n%s", snippet)
		}
	}
}

func TestProgramInAnotherModule(t *testing.T) {
	parent := t.TempDir()
	module := filepath.Join(parent, "mine")
	testenv.Must(t, os.Symlink(testenv.Path(), filepath.Join(parent, "dsssched")))
	testenv.Must(t, os.CopyFS(module, os.DirFS("testdata/outsider")))
	// `go mod tidy` needs the network. The clone's checksums and -mod=mod do its work from the cache.
	sums := testenv.ReadFiles(t, testenv.Path("go.sum"))[0]
	testenv.Must(t, os.WriteFile(filepath.Join(module, "go.sum"), []byte(sums), 0o600))
	script := strings.Replace(snippets(t, "sh")[0], "go mod tidy\n", "", 1) + `./mine "$@"`

	program := exec.Command("sh", "-ec", script, "sh",
		maze(t, persistent), testenv.WriteQueue(t, t.TempDir(), "hello"), t.TempDir())
	program.Dir = module
	program.Env = append(os.Environ(), "CGO_ENABLED=0", "GOPROXY=off", "GOWORK=off", "GOFLAGS=-mod=mod",
		"DSSSCHED_SOCKET="+testenv.StartDaemon(t).Socket)
	output, err := program.CombinedOutput()
	if err != nil || !strings.HasSuffix(string(output), "fuzzed 1000\npicked 7\n") {
		t.Errorf("%v\n%s", err, output)
	}
}
