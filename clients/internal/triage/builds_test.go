package triage_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dsssched/dsssched/clients/internal/triage/report"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestCppInASharedLibraryBehindAHarness(t *testing.T) {
	t.Parallel()
	library := compile(t, "libcodec.so", "g++", "-O1", "-g", "-shared", "-fPIC", "testdata/library.cc")
	link := []string{"-O1", "-g", "-DHARNESS", "testdata/library.cc", library}
	for name, compiler := range map[string][]string{
		"driver":    {"afl-clang-fast++", "-fsanitize=fuzzer"},
		"libfuzzer": {"clang++", "-fsanitize=fuzzer,address"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			target := compile(t, "harness-"+name, append(compiler, link...)...)
			r := on(target).run(t, writeInputs(t, "c", "i", "h", "t", "r", "fine")) // with no @@
			const space = "codec::(anonymous namespace)::"
			null := map[string]string{"driver": "SEGV-null", "libfuzzer": "SEGV-null (read)"}[name]
			expectBugs(t, r,
				space+"Table::look_up: uncaught-exception x1", space+"Table::look_up: uncaught-exception x1",
				space+"refuse: uncaught-exception x1", space+"word: "+null+" x1", space+"word: "+null+" x1")
			testenv.ExpectText(t, bugIn(t, r, space+"Table::look_up").Message, "std::out_of_range: vector::")
			testenv.ExpectText(t, r.Bugs[0].Where()+r.Bugs[1].Where(),
				"from "+space+"header at", "from "+space+"trailer at")
		})
	}
}

func TestOtherSanitizers(t *testing.T) {
	t.Parallel()
	undefined := []string{"add_up: signed-integer-overflow x1", "shift: invalid-shift-exponent x1"}
	leak := "forget_line: memory-leak x1"
	for _, build := range []struct {
		compiler, sanitizer string
		want                []string
	}{
		{"clang", "undefined", undefined},
		{"gcc", "address,undefined", append(undefined, leak)},
		{"clang", "memory", []string{"branch_on_garbage: use-of-uninitialized-value x1"}},
		{"clang", "leak", []string{leak}},
	} {
		name := build.compiler + "-" + build.sanitizer
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := on(compile(t, name, build.compiler, "-O1", "-g", "-fsanitize="+build.sanitizer, "testdata/subtle.c"))
			s.Tries = 1
			expectBugs(t, s.run(t, writeInputs(t, "a", "s", "g", "l", "fine")), build.want...)
		})
	}
}

func TestRustPanics(t *testing.T) {
	t.Parallel()
	r := on(compile(t, "panics", "rustc", "-g", "testdata/panics.rs")).run(t, writeInputs(t, "f", "ff", "n", "d", "ok"))
	expectBugs(t, r, "panics::parser::field: panic x2", "panics::parser::number: panic x1",
		"panics::parser::descend: stack-overflow x1")
	b := bugIn(t, r, "panics::parser::field")
	if b.Line != lineOf(t, "panics.rs", "row[index]") || b.Stack[1].Function != "panics::main" ||
		!strings.HasPrefix(b.Message, "index out of bounds") {
		t.Errorf("got %q at %s, with the stack %+v", b.Message, b.Where(), b.Stack)
	}
}

func TestStrippedBuildsAreGroupedByAddress(t *testing.T) {
	t.Parallel()
	asan := compile(t, "planted-stripped", "clang", "-O1", "-s", "-fsanitize=address", "testdata/planted.c")
	for target, triggers := range map[string]string{asan: "ABEH", plantedPlain(t, "-s"): "EFIH"} {
		var inputs []string
		for _, trigger := range triggers {
			inputs = append(inputs, "!"+string(trigger)+"\x0aabcdefghij", "a%"+string(trigger)+"\x0babcdefghijk")
		}
		r := on(target, "@@").run(t, writeInputs(t, inputs...))
		expectNote(t, r, "has no symbols")
		if len(r.Bugs) != len(triggers) {
			t.Errorf("%s: %d bugs for %s: %v", target, len(r.Bugs), triggers, idsOf(r))
		}
		for _, b := range r.Bugs {
			if b.Count != 2 || !strings.HasPrefix(b.Function, filepath.Base(target)+"+0x") {
				t.Errorf("%s has %d inputs", b.Fault, b.Count)
			}
		}
	}
}

func TestNoOtherProgramIsNeeded(t *testing.T) {
	s := on(plantedASan(t), "@@")
	s.commands = append(s.commands, []string{plantedPlain(t), "@@"})
	t.Setenv("PATH", t.TempDir())
	for _, command := range s.commands {
		b := on(command...).run(t, writeInputs(t, "!E")).Bugs[0]
		if b.Function != "write_null" || b.Line != lineOf(t, "planted.c", "block[4] = 1") {
			t.Errorf("%s shows %s", command[0], b.Fault)
		}
	}
}

func TestWrapperScripts(t *testing.T) {
	for _, wrapper := range []struct{ name, line, target, want string }{
		{"own options", `ASAN_OPTIONS=symbolize=1 LSAN_OPTIONS= UBSAN_OPTIONS= exec "$@"`,
			plantedASan(t), "SEGV-null (write)"},
		{"no exec", `"$@"; exit $?`, plantedPlain(t), "SEGV-null"},
	} {
		t.Run(wrapper.name, func(t *testing.T) {
			script := filepath.Join(t.TempDir(), "wrapper")
			testenv.Must(t, os.WriteFile(script, []byte("#!/bin/sh\n"+wrapper.line+"\n"), 0o755))
			r := on(script, wrapper.target, "@@").run(t, writeInputs(t, "!E"))
			expectBugs(t, r, "write_null: "+wrapper.want+" x1")
			if frames := r.Bugs[0].Stack; len(frames) != 3 || frames[2].Function != "main" {
				t.Errorf("the stack is %+v", frames)
			}
		})
	}
}

func TestTheUsersSanitizerOptions(t *testing.T) {
	s := on(plantedASan(t), "@@")
	s.Tries = 1
	inputs := writeInputs(t, "!B", "!E", "!K")
	t.Run("cannot hide a report", func(t *testing.T) {
		t.Setenv("ASAN_OPTIONS", "log_path="+t.TempDir()+"/log:symbolize=1:color=always:stack_trace_format='%n':"+
			"strip_path_prefix=/tmp/:print_summary=0:abort_on_error=0:exitcode=0")
		r := s.run(t, inputs)
		expectBugs(t, r, "copy_value: heap-buffer-overflow (read) x1", "write_null: SEGV-null (write) x1",
			"forget_block: memory-leak x1")
		expectNote(t, r, "log_path in ASAN_OPTIONS is ignored")
	})
	t.Run("win", func(t *testing.T) {
		t.Setenv("ASAN_OPTIONS", "detect_leaks=0:handle_segv=0")
		r := s.run(t, inputs)
		expectBugs(t, r, "copy_value: heap-buffer-overflow (read) x1", "write_null: SEGV-null x1")
		expectFiles(t, "not reproduced", r.NotReproduced, "!K")
		testenv.ExpectText(t, r.Bugs[0].Command, "detect_leaks=0:handle_segv=0")
	})
	t.Run("that are wrong are an error", func(t *testing.T) {
		t.Setenv("ASAN_OPTIONS", "detect_leaks=perhaps")
		_, err := s.try(t, inputs)
		if err == nil || !strings.Contains(err.Error(), "check ASAN_OPTIONS") {
			t.Errorf("got %v", err)
		}
	})
}

func TestAMissingLibraryIsAnError(t *testing.T) {
	t.Parallel()
	library := compile(t, "libgone.so", "gcc", "-shared", "-Wl,-soname,libgone.so", "-xc", os.DevNull)
	target := compile(t, "orphan", "gcc", "testdata/subtle.c", "-Wl,--no-as-needed", library)
	_, err := on(target).try(t, writeInputs(t, "a"))
	if err == nil || !strings.Contains(err.Error(), "libgone.so") {
		t.Errorf("got %v", err)
	}
}

func TestAPersistentHarnessWithAndWithoutAFile(t *testing.T) {
	target := compile(t, "persistent", "afl-clang-fast", "-O0", "-g", "-w", "testdata/persistent.c")
	t.Setenv("AFL_TARGET_ENV", "MODE=strict")
	for _, s := range []setup{on(target), on(target, "@@")} {
		s.shrink = patience
		r := s.run(t, writeInputs(t, "!abc", "?abc"))
		expectBugs(t, r, "give_up: abort x1")
		testenv.Must(t, report.Save(t.TempDir(), r))
		if b := r.Bugs[0]; b.Size != 1 || strings.Contains(b.Command, "strict") || !strings.Contains(b.Command, " < ") {
			t.Errorf("%d bytes, run by %s", b.Size, b.Command)
		}
	}
}
