package target

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// patience is a timeout that only a hang reaches.
const patience = 2 * time.Minute

const (
	asan    = "-fsanitize=address"
	harness = "-fsanitize=fuzzer -DHARNESS"
)

// faults returns testdata/faults.c, built with flags that may each hold several.
func faults(t testing.TB, flags ...string) string {
	t.Helper()
	words := strings.Fields("-g -w -pthread " + strings.Join(flags, " "))
	return testenv.Target(t, "clients/target/testdata/faults.c", words...)
}

// eachBuild runs a test on a build without a sanitizer and on one with.
func eachBuild(t *testing.T, test func(t *testing.T, program string)) {
	t.Parallel()
	for name, flag := range map[string]string{"plain": "", "asan": asan} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, faults(t, flag))
		})
	}
}

func compile(t *testing.T, output string, command ...string) string {
	t.Helper()
	testenv.Need(t, command[0])
	testenv.Must(t, os.MkdirAll(filepath.Dir(output), 0o755))
	if log, err := exec.Command(command[0], append(command[1:], "-o", output)...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, log)
	}
	return output
}

func open(t testing.TB, settings Settings) *Build {
	t.Helper()
	b, err := Open(settings)
	testenv.Must(t, err)
	t.Cleanup(b.Close)
	return b
}

func on(t testing.TB, program string, env ...string) *Build {
	t.Helper()
	return open(t, Settings{Command: []string{program, "@@"}, Env: env})
}

func run(t testing.TB, b *Build, input string) Result {
	t.Helper()
	return runWith(t, b, input, Limits{Timeout: patience})
}

func runWith(t testing.TB, b *Build, input string, limits Limits) Result {
	t.Helper()
	result, err := b.Run(t.Context(), Input{Data: []byte(input)}, limits)
	testenv.Must(t, err)
	return result
}

func lineOf(t *testing.T, file, mark string) int {
	t.Helper()
	before, _, _ := strings.Cut(testenv.ReadFiles(t, "testdata", file)[0], mark)
	return 1 + strings.Count(before, "\n")
}

// describe returns "KIND in FUNCTION < CALLER" for each crash, sorted.
func describe(crashes ...*crash.Crash) string {
	var lines []string
	for _, c := range crashes {
		if c == nil {
			continue
		}
		var names []string
		for _, frame := range c.Frames[:min(2, len(c.Frames))] {
			names = append(names, frame.Name())
		}
		lines = append(lines, string(c.Kind)+" in "+strings.Join(names, " < "))
	}
	slices.Sort(lines)
	return strings.Join(lines, "; ")
}

// expect runs each input, and compares its crashes with what describe gives.
func expect(t *testing.T, b *Build, wanted map[string]string) {
	t.Helper()
	for input, want := range wanted {
		if got := describe(run(t, b, input).Crashes()...); got != want {
			t.Errorf("%q gives %q, want %q", input, got, want)
		}
	}
}
