package coverage

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dsssched/dsssched/clients/internal/corpus"
	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func runIn(t *testing.T, folder, command string) {
	t.Helper()
	words := strings.Fields(command)
	testenv.Need(t, words[0])
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir = folder
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
}

// compile runs a compiler in testdata.
func compile(t *testing.T, command string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "program")
	runIn(t, "testdata", command+" -o "+program)
	return program
}

func openBuild(t *testing.T, command ...string) *target.Build {
	t.Helper()
	build, err := target.Open(target.Settings{Command: command, Note: func(string) {}})
	testenv.Must(t, err)
	t.Cleanup(build.Close)
	return build
}

func openMeter(t *testing.T, options Options, command ...string) *Meter {
	t.Helper()
	m, err := Open(t.Context(), openBuild(t, command...), options)
	testenv.Must(t, err)
	t.Cleanup(m.Close)
	return m
}

// write returns files that are named by their contents, with traces if the meter has edges.
func write(t *testing.T, m *Meter, inputs ...string) (files []corpus.File) {
	t.Helper()
	folder := t.TempDir()
	var paths []string
	for _, input := range inputs {
		path := filepath.Join(folder, input)
		testenv.Must(t, os.WriteFile(path, []byte(input), 0o600))
		paths, files = append(paths, path), append(files, corpus.File{Path: path})
	}
	if m.edges != nil {
		var err error
		files, err = corpus.NewTracer(m.build, corpus.Options{Jobs: 1}).Trace(t.Context(), paths)
		testenv.Must(t, err)
	}
	return files
}

func add(t *testing.T, m *Meter, inputs ...string) []corpus.File {
	t.Helper()
	files := write(t, m, inputs...)
	testenv.Must(t, m.Add(t.Context(), files))
	return files
}

// marked returns the number of the line of a file in testdata that ends in a comment.
func marked(t *testing.T, file, comment string) int {
	t.Helper()
	lines := strings.Split(testenv.ReadFiles(t, "testdata", file)[0], "\n")
	i := slices.IndexFunc(lines, func(line string) bool { return strings.HasSuffix(line, "// "+comment) })
	if i < 0 {
		t.Fatalf("%s has no line %q", file, comment)
	}
	return i + 1
}

func ask(t *testing.T, m *Meter, file, comment string) *Answer {
	t.Helper()
	answer, err := m.Line(file, marked(t, file, comment))
	testenv.Must(t, err)
	return answer
}

// expectInputs takes the shortest input of each line, or "" for one that has not run.
func expectInputs(t *testing.T, m *Meter, file string, want map[string]string) {
	t.Helper()
	for comment, input := range want {
		a := ask(t, m, file, comment)
		if input == "" && a.State != Missed || input != "" && (a.State != Reached || filepath.Base(a.Input) != input) {
			t.Errorf("line %q is %s by %q, want %q", comment, a.State, a.Input, input)
		}
	}
}

func expectBlocker(t *testing.T, m *Meter, file, comment, branch, input string) {
	t.Helper()
	b := ask(t, m, file, comment).Blocker
	if b == nil || b.Line != marked(t, file, branch) || !strings.HasSuffix(b.Source, branch) ||
		filepath.Base(b.Input) != input {
		t.Errorf("line %q is blocked at %+v, want %q by %q", comment, b, branch, input)
	}
}
