package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/dsssched/dsssched/testdata/testenv"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	testenv.Must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o700)))
}

func putOnPath(t *testing.T, folder string) {
	t.Helper()
	folder, err := filepath.Abs(folder)
	testenv.Must(t, err)
	t.Setenv("PATH", folder+":"+os.Getenv("PATH"))
}

// enterWithMaze changes to a new folder that holds the instrumented ./maze, with our programs on PATH.
func enterWithMaze(t *testing.T) {
	t.Helper()
	testenv.Need(t, "afl-fuzz", "afl-showmap", "taskset")
	testenv.Program(t, "dssfuzz")
	putOnPath(t, filepath.Dir(testenv.Program(t, "dsssched")))
	t.Chdir(t.TempDir())
	testenv.Must(t, os.Symlink(testenv.Target(t, "testdata/targets/maze.c", "-g"), "maze"))
}

func run(ctx context.Context, args []string, out, notes io.Writer) error {
	cmd := newCommand()
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetArgs(append([]string{}, args...)) // nil would stand for the test's own
	cmd.SetOut(out)
	cmd.SetErr(notes)
	return cmd.ExecuteContext(ctx)
}

func mustParse(t *testing.T, args ...string) *experiment {
	t.Helper()
	var o options
	flags := pflag.NewFlagSet("dssbench", pflag.ContinueOnError)
	o.declare(flags)
	testenv.Must(t, flags.Parse(args))
	o.own.command = flags.Args()
	e, err := newExperiment(t.Context(), o, io.Discard)
	testenv.Must(t, err)
	return e
}

// mustRun returns the report and the notes.
func mustRun(t *testing.T, args ...string) (string, string) {
	t.Helper()
	var printed, notes strings.Builder
	testenv.Must(t, run(t.Context(), args, &printed, &notes))
	return printed.String(), notes.String()
}

func refused(t *testing.T, want string, args ...string) {
	t.Helper()
	if err := run(t.Context(), args, io.Discard, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%v: got %v, want %q", args, err, want)
	}
}
