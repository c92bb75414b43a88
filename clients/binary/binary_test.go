package binary

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dsssched/dsssched/testdata/testenv"
)

const source = "clients/target/testdata/faults.c"

func build(t *testing.T, flags string) string {
	t.Helper()
	return testenv.Target(t, source, strings.Fields("-g -w -pthread "+flags)...)
}

func TestWhatAProgramIs(t *testing.T) {
	script := filepath.Join(t.TempDir(), "script")
	testenv.Must(t, os.WriteFile(script, []byte("#!/bin/sh\necho __asan_init\n"), 0o700))
	const trapping, harness = "-fsanitize=undefined -fsanitize-trap=undefined", "-fsanitize=fuzzer -DHARNESS"
	for path, want := range map[string]Program{
		script:                         {Script: true},
		build(t, ""):                   {Instrumented: true},
		build(t, "-fsanitize=address"): {Instrumented: true, Runtime: ASan},
		build(t, trapping):             {Instrumented: true, Traps: true},
		build(t, harness):              {Instrumented: true, Persistent: true, Deferred: true, Harness: Driver},
	} {
		want.Path = path
		if got, err := Inspect(path); err != nil || got != want {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestCallsAndLibraries(t *testing.T) {
	file, err := Open(build(t, "-fsanitize=address"))
	testenv.Must(t, err)
	defer file.Close()
	// Both are linked in with the runtime, but the program has no check that calls the second.
	for name, want := range map[string]bool{"__asan_report_store1": true, "__ubsan_handle_add_overflow": false} {
		is := func(symbol string) bool { return symbol == name }
		if named, called := file.Names(is), file.Calls(is); !named || called != want {
			t.Errorf("%s: named %v, called %v", name, named, called)
		}
	}
	libraries := file.Libraries(nil)
	isLibc := func(l Library) bool { return l.Name == "libc.so.6" && filepath.IsAbs(l.Path) }
	if !slices.ContainsFunc(libraries, isLibc) {
		t.Errorf("the libraries are %v", libraries)
	}
}

func TestADamagedFileNeverPanics(t *testing.T) {
	whole, err := os.ReadFile(build(t, ""))
	testenv.Must(t, err)
	copied, err := os.Create(filepath.Join(t.TempDir(), "copy"))
	testenv.Must(t, err)
	defer copied.Close()
	random := rand.New(rand.NewPCG(1, 2))
	stillELF := 0
	for range 100 {
		image := slices.Clone(whole)
		const headers = 2500 // those of the segments are at the start, and those of the sections at the end
		for range 4 {
			image[random.IntN(headers)] = byte(random.Uint32())
			image[len(image)-1-random.IntN(headers)] = byte(random.Uint32())
		}
		file := FromMemory(image)
		if file.IsELF() {
			stillELF++
		}
		file.Program()
		file.Constants()
		file.SearchPath()
		file.UnwindTable()
		file.Definitions(func(string) bool { return true })
		_ = file.CopyRedirected(copied, func(string) bool { return true })
		testenv.Must(t, copied.Truncate(0))
	}
	if stillELF < 20 {
		t.Errorf("only %d files got past the check of their headers", stillELF)
	}
}
