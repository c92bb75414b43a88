package main

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

var checkout, _ = filepath.Abs("../..")

// builtPrograms is filled by the first test that needs dsssched and dssfuzz.
var builtPrograms string

func TestMain(m *testing.M) {
	var err error
	if builtPrograms, err = os.MkdirTemp("", "dssbench-test"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(builtPrograms)
	m.Run()
}

// need skips the test if a program is missing; in CI it fails it.
func need(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") != "" {
			t.Fatalf("%s is missing, and CI must not skip", program)
		} else if err != nil {
			t.Skipf("%s is missing", program)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o700)))
}

func putOnPath(t *testing.T, folder string) {
	t.Helper()
	folder, err := filepath.Abs(folder)
	must(t, err)
	t.Setenv("PATH", folder+":"+os.Getenv("PATH"))
}

var buildPrograms = sync.OnceValues(func() ([]byte, error) {
	const script = `go build -o "$0/" ./daemon/cmd/dsssched ./clients/cmd/dssfuzz && afl-clang-fast -g -O1 -o "$0/maze" testdata/targets/maze.c`
	build := exec.Command("sh", "-c", script, builtPrograms)
	build.Dir = checkout
	return build.CombinedOutput()
})

// enterWithMaze changes to a new folder that holds the instrumented ./maze, with our programs on PATH.
func enterWithMaze(t *testing.T) {
	t.Helper()
	need(t, "afl-clang-fast", "afl-fuzz", "afl-showmap", "gdb", "taskset")
	if log, err := buildPrograms(); err != nil {
		t.Fatalf("%v\n%s", err, log)
	}
	t.Chdir(t.TempDir())
	putOnPath(t, builtPrograms)
	must(t, os.Symlink(filepath.Join(builtPrograms, "maze"), "maze"))
}

func mustParse(t *testing.T, args ...string) *experiment {
	t.Helper()
	o, err := parseFlags(args)
	must(t, err)
	e, err := newExperiment(t.Context(), o, io.Discard)
	must(t, err)
	return e
}

// mustRun returns the report and the notes.
func mustRun(t *testing.T, args ...string) (string, string) {
	t.Helper()
	var printed, notes strings.Builder
	must(t, run(t.Context(), args, &printed, &notes))
	return printed.String(), notes.String()
}

func refused(t *testing.T, want string, args ...string) {
	t.Helper()
	if err := run(t.Context(), args, io.Discard, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%v: got %v, want %q", args, err, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in\n%s", part, text)
		}
	}
}
