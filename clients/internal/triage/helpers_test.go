package triage_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// patience is a timeout that a loaded machine does not reach.
const patience = time.Minute

var (
	programs string // the folder of the compiled targets
	compiled sync.Map
)

func TestMain(m *testing.M) {
	var err error
	programs, err = os.MkdirTemp("", "triage targets") // the space is part of every test
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(programs)
	m.Run()
}

// compile runs a compiler once for all tests, and returns the path of its output.
func compile(t *testing.T, name string, command ...string) string {
	t.Helper()
	testenv.Need(t, command[0])
	path := filepath.Join(programs, name)
	once, _ := compiled.LoadOrStore(name, sync.OnceValue(func() error {
		if log, err := exec.Command(command[0], append(command[1:], "-o", path)...).CombinedOutput(); err != nil {
			return fmt.Errorf("compiling %s: %w\n%s", name, err, log)
		}
		return nil
	}))
	testenv.Must(t, once.(func() error)())
	return path
}

func plantedASan(t *testing.T) string {
	return compile(t, "planted-asan", "afl-clang-fast", "-O1", "-g", "-fsanitize=address", "testdata/planted.c")
}

func plantedPlain(t *testing.T, flags ...string) string {
	command := append([]string{"gcc", "-O1", "-g", "-w", "testdata/planted.c"}, flags...)
	return compile(t, "planted"+strings.Join(flags, ""), command...)
}

// writeFiles makes a folder with these contents by name.
func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	folder := t.TempDir()
	for name, content := range files {
		path := filepath.Join(folder, name)
		testenv.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		testenv.Must(t, os.WriteFile(path, []byte(content), 0o644))
	}
	return folder
}

// writeFile returns the path of a new file in a folder of its own.
func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	return filepath.Join(writeFiles(t, map[string]string{name: content}), name)
}

// writeInputs makes a folder in which each file is named after its content.
func writeInputs(t *testing.T, contents ...string) string {
	t.Helper()
	files := map[string]string{}
	for _, content := range contents {
		files[content] = content
	}
	return writeFiles(t, files)
}

type setup struct {
	triage.Options
	commands [][]string
	memory   int64
	queue    bool
	shrink   time.Duration
	causes   time.Duration
}

func on(command ...string) setup {
	return setup{commands: [][]string{command}, Options: triage.Options{Timeout: patience}}
}

func (s setup) run(t *testing.T, folders ...string) *triage.Report {
	t.Helper()
	r, err := s.try(t, folders...)
	testenv.Must(t, err)
	return r
}

func (s setup) try(t *testing.T, folders ...string) (*triage.Report, error) {
	t.Helper()
	inputs, err := triage.Find(folders, func(text string) { t.Log(text) })
	testenv.Must(t, err)
	session := s.open(t)
	if err := session.AddFound(t.Context(), inputs, s.queue); err != nil {
		return nil, err
	}
	return session.Report(t.Context(), triage.Budget{Shrink: s.shrink, Causes: s.causes})
}

func (s setup) open(t *testing.T) *triage.Session {
	t.Helper()
	s.Notes = &triage.Notes{}
	for _, command := range s.commands {
		build, err := target.Open(target.Settings{Command: command, MemoryLimit: s.memory, Note: s.Notes.Add})
		testenv.Must(t, err)
		t.Cleanup(build.Close)
		s.Builds = append(s.Builds, build)
	}
	session, err := triage.Open(s.Options)
	testenv.Must(t, err)
	return session
}

// expectBugs compares the bugs, each written as "function: kind (access) xCOUNT".
func expectBugs(t *testing.T, r *triage.Report, want ...string) {
	t.Helper()
	var got []string
	for _, b := range r.Bugs {
		got = append(got, fmt.Sprintf("%s: %s x%d", b.Function, b.What(), b.Count))
	}
	slices.Sort(got)
	want = slices.Sorted(slices.Values(want))
	if !slices.Equal(got, want) {
		t.Fatalf("got the bugs\n  %s\nwant\n  %s\nnotes: %q",
			strings.Join(got, "\n  "), strings.Join(want, "\n  "), r.Notes)
	}
}

func bugIn(t *testing.T, r *triage.Report, function string) *triage.Bug {
	t.Helper()
	i := slices.IndexFunc(r.Bugs, func(b *triage.Bug) bool { return b.Function == function })
	if i < 0 {
		t.Fatalf("no bug in %s among %v", function, slices.Collect(maps.Keys(idsOf(r))))
	}
	return r.Bugs[i]
}

// idsOf returns each bug's id by its function and its first input.
func idsOf(r *triage.Report) map[string]string {
	ids := map[string]string{}
	for _, b := range r.Bugs {
		ids[b.Function+" "+filepath.Base(b.Input)] = b.ID
	}
	return ids
}

func expectFiles(t *testing.T, what string, files []triage.File, want ...string) {
	t.Helper()
	var got []string
	for _, file := range files {
		got = append(got, filepath.Base(string(file.Name.Name)))
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func expectNote(t *testing.T, r *triage.Report, want string) {
	t.Helper()
	testenv.ExpectText(t, strings.Join(r.Notes, "\n"), want)
}

// lineOf returns the number of the first line in a test's source that holds text.
func lineOf(t *testing.T, source, text string) int {
	t.Helper()
	before, _, found := strings.Cut(testenv.ReadFiles(t, "testdata", source)[0], text)
	if !found {
		t.Fatalf("%s lacks %q", source, text)
	}
	return strings.Count(before, "\n") + 1
}
