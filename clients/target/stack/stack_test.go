package stack

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestNames(t *testing.T) {
	for symbol, want := range map[string]string{
		"parse":                                "parse",
		"parse.isra.0":                         "parse",
		"_ZN2ns3BoxIcE3putEPci":                "ns::Box::put",
		"_ZN2ns3BoxIiE3putEPii.cold":           "ns::Box::put",
		"_ZN12_GLOBAL__N_13recEi":              "(anonymous namespace)::rec",
		"_ZN1AlsEi":                            "A::operator<<",
		"_ZN1A4nameB5cxx11Ev":                  "A::name",
		"_ZN1r6parser3get17hc2e0d6d630c73626E": "r::parser::get",
		"":                                     "",
	} {
		if got := nameOfSymbol(symbol); got != want {
			t.Errorf("%s is named %q, want %q", symbol, got, want)
		}
	}
	for name, want := range map[string]string{
		"ns::Box<std::pair<int, char> >::put(char*, int) const": "ns::Box::put",
		"ns::Less::operator()(int, int)":                        "ns::Less::operator()",
		"std[e28293b1aa0f68bd]::rt::lang_start::<()>":           "std::rt::lang_start",
		"<r::Row<T> as r::Parse>::parse::h0a2293daffdd3938":     "<r::Row as r::Parse>::parse",
	} {
		if got := PlainName(name); got != want {
			t.Errorf("%s is reduced to %q, want %q", name, got, want)
		}
	}
}

func framesOf(names string) (frames []Frame) {
	for _, name := range strings.Fields(names) {
		frames = append(frames, Frame{Function: name})
	}
	return frames
}

func TestFold(t *testing.T) {
	for names, want := range map[string]string{
		"":                       "",
		"a b c":                  "a b c",
		"a a a a main":           "a main",
		"leaf a b a b a b main":  "leaf a b main",
		"a b b c a b c a b main": "a b c a b main",
	} {
		if got := Fold(framesOf(names)); !slices.Equal(got, framesOf(want)) {
			t.Errorf("%q folds to %v, want %q", names, got, want)
		}
	}
}

func TestOnlyTheUsersFramesStay(t *testing.T) {
	s := NewSymbolizer(func(string) {})
	defer s.Close()
	users := []Frame{
		{Function: "core::parse", File: "/src/core.cc"}, // a namespace of the user's, named as Rust's is
		{Function: "compare"},
		{Function: "main", File: "/src/main.cc"},
	}
	got := s.UserFrames([]Frame{
		{Function: "printf_common"},
		{Function: "__interceptor_vsnprintf"},
		{Function: "memcpy", File: "/usr/include/x86_64-linux-gnu/bits/string_fortified.h"},
		{Function: "std::vector::at", File: "/usr/include/c++/12/bits/stl_vector.h"},
		users[0],
		users[1],
		{Function: "__interceptor_qsort"},
		{Address: Address{Module: "/lib/libc.so.6", Offset: 1}},
		{Function: "core::ops::call_once", File: "/rustc/5980/library/core/src/ops/function.rs"},
		users[2],
		{Function: "_start"},
	})
	if !slices.Equal(got, users) {
		t.Errorf("got %+v", got)
	}
}

// buildProgram returns a frame in the only function that a program defines beside main.
func buildProgram(t *testing.T, path, function string) Frame {
	t.Helper()
	compiler := exec.Command("gcc", "-g", "-xc", "-", "-o", path)
	compiler.Stdin = strings.NewReader("void " + function + "(void) {}\nint main(void) {}\n")
	testenv.Must(t, compiler.Run())
	file, err := elf.Open(path)
	testenv.Must(t, err)
	defer file.Close()
	symbols, err := file.Symbols()
	testenv.Must(t, err)
	symbol := symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == function })]
	return Frame{Address: Address{Module: path, Offset: symbol.Value}}
}

func TestAnAddressIsLookedUpOnceForEachBuild(t *testing.T) {
	testenv.Need(t, "gcc", "llvm-symbolizer")
	folder := t.TempDir()
	tool := filepath.Join(folder, "llvm-symbolizer")
	testenv.Must(t, os.WriteFile(tool, []byte("#!/bin/sh\n"+
		`while read -r address; do echo >>"$0.log"; llvm-symbolizer "$@" "$address"; done`), 0o755))
	t.Setenv("ASAN_SYMBOLIZER_PATH", tool)
	s := NewSymbolizer(func(text string) { t.Error(text) })
	defer s.Close()

	for builds, function := range []string{"before", "after"} {
		frame := buildProgram(t, filepath.Join(folder, "program"), function)
		testenv.Must(t, os.Chtimes(frame.Module, time.Time{}, time.Unix(int64(builds), 0)))
		for range 10 {
			if got := s.UserFrames([]Frame{frame, frame}); len(got) != 2 || got[1].Function != function || got[1].Line != 1 {
				t.Fatalf("got %+v, want %s on line 1", got, function)
			}
		}
		if lookups := len(testenv.ReadFiles(t, tool+".log")[0]); lookups != builds+1 {
			t.Errorf("%d lookups for %d builds", lookups, builds+1)
		}
	}
}
