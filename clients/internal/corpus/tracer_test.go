package corpus

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// traceFolder traces "in" with a new tracer, saves its cache, and also returns the number of runs.
func traceFolder(t *testing.T, command ...string) (files []File, runs int) {
	t.Helper()
	tracer := NewTracer(open(t, command...),
		Options{Timeout: patient, Cache: "cache", Progress: func(int, int) { runs++ }})
	paths, err := filepath.Glob("in/*")
	testenv.Must(t, err)
	for range 2 { // the second call must be free
		files, err = tracer.Trace(t.Context(), paths)
		testenv.Must(t, err)
	}
	testenv.Must(t, tracer.Save())
	return files, runs
}

func sameRuns(a, b []File) bool {
	return slices.EqualFunc(a, b, func(a, b File) bool {
		return a.Outcome == b.Outcome && slices.Equal(a.Trace, b.Trace)
	})
}

func TestEachContentRunsOnce(t *testing.T) {
	program := letters(t)
	tree(t, map[string]string{"in/a": "a", "in/copy": "a", "in/huge": "", "in/long": "", "in/z": "b"})
	testenv.Must(t, errors.Join(os.Truncate("in/huge", 1<<40), os.Truncate("in/long", forkserver.MaxInput+1)))
	files, runs := traceFolder(t, program)
	if runs != 2 || len(files[0].Trace) == 0 || !sameRuns(files[:1], files[1:2]) || sameRuns(files[:1], files[4:]) {
		t.Errorf("%d runs gave %+v", runs, files)
	}
	for _, f := range files[2:4] {
		if _, tooLong := errors.AsType[*afl.SizeError](f.Err); !tooLong {
			t.Errorf("%s: %v", f.Path, f.Err)
		}
	}
}

func TestTheCacheIsUsedOnlyWhileItHolds(t *testing.T) {
	program, inputs := letters(t), map[string]string{}
	for i := range 40 {
		inputs[fmt.Sprint("in/", i)] = fmt.Sprint("abm"[i%3:][:1], i)
	}
	tree(t, inputs)
	first, _ := traceFolder(t, program, "settings")
	if again, runs := traceFolder(t, program, "settings"); runs > 3 || !sameRuns(again, first) {
		t.Errorf("with a cache, %d inputs were run", runs)
	}

	testenv.Must(t, os.WriteFile("settings", nil, 0o644))
	changed, runs := traceFolder(t, program, "settings")
	if runs != len(inputs) || sameRuns(changed, first) {
		t.Errorf("after the target's settings changed, %d inputs were run", runs)
	}

	caches, _ := filepath.Glob("cache/*")
	data, err := os.ReadFile(caches[0])
	testenv.Must(t, err)
	data[len(data)/2] ^= 1
	for _, damaged := range [][]byte{data, data[:3]} {
		testenv.Must(t, os.WriteFile(caches[0], damaged, 0o600))
		if again, runs := traceFolder(t, program, "settings"); runs != len(inputs) || !sameRuns(again, changed) {
			t.Errorf("with a damaged cache, %d inputs were run", runs)
		}
	}
}

func TestRebuildsDoNotGrowTheCache(t *testing.T) {
	builds := []string{letters(t), letters(t, "-DVARIANT")}
	tree(t, map[string]string{"in/1": "a1", "in/2": "a2"})
	for rebuild := range 3 {
		program, err := os.ReadFile(builds[rebuild%2])
		testenv.Must(t, errors.Join(err, os.RemoveAll("target"), os.WriteFile("target", program, 0o755)))
		if _, runs := traceFolder(t, "./target"); runs != 2 || len(contents(t, "cache")) != 1 {
			t.Errorf("rebuild %d: %d runs, and %d files in the cache", rebuild, runs, len(contents(t, "cache")))
		}
	}

	for old := range 2 * maxCacheFiles {
		testenv.Must(t, os.WriteFile(fmt.Sprint("cache/", old), nil, 0o600))
	}
	traceFolder(t, "./target")
	if n := len(contents(t, "cache")); n != maxCacheFiles {
		t.Errorf("the cache has %d files", n)
	}
}

func TestAHangWithNoTimeoutCanBeInterrupted(t *testing.T) {
	build := open(t, letters(t))
	tree(t, map[string]string{"a": "a", "hang": "H"})
	ctx, cancel := context.WithCancel(t.Context())
	// The context ends while the hang starts or runs.
	options := Options{Timeout: afl.NoTimeout, Jobs: 1,
		Progress: func(int, int) { time.AfterFunc(50*time.Millisecond, cancel) }}
	files, err := NewTracer(build, options).Trace(ctx, []string{"a", "hang"})
	if !errors.Is(err, context.Canceled) || files[0].Err != nil || len(files[0].Trace) == 0 ||
		!errors.Is(files[1].Err, context.Canceled) {
		t.Errorf("%v, with %+v", err, files)
	}
}
