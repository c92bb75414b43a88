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

func TestARebuiltProgramIsReadAgain(t *testing.T) {
	testenv.Need(t, "gcc")
	s := NewSymbolizer(func(text string) { t.Error(text) })
	defer s.Close()
	program := filepath.Join(t.TempDir(), "program")
	for builds, function := range []string{"before", "after"} {
		frame := buildProgram(t, program, function)
		testenv.Must(t, os.Chtimes(program, time.Time{}, time.Unix(int64(builds)+1, 0)))
		got := s.UserFrames([]Frame{frame, frame})
		if len(got) != 2 || got[1].Function != function || got[1].Line != 1 {
			t.Fatalf("got %+v, want %s on line 1", got, function)
		}
	}
}
