package target

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestSignalsAreBlamedOnTheirCause(t *testing.T) {
	eachBuild(t, func(t *testing.T, program string) {
		expect(t, on(t, program), map[string]string{
			"fine":           "",
			"wild":           "SEGV in write_wild < act",
			"divide":         "FPE in divide < act",
			"assert":         "assertion in check < act",
			"null call":      "SEGV-jump in call_null < act",
			"recurse":        "stack-overflow in recurse < recurse",
			"thread":         "SEGV in write_wild < in_thread",
			"handler aborts": "SEGV in write_wild < act",
			"handler exits":  "FPE in divide < act",
			"handler raises": "SEGV in write_wild < act",
			"recovers":       "assertion in check < act",
			"only recovers":  "",
		})
	})
}

func TestAReportSaysWhatWasAccessed(t *testing.T) {
	t.Parallel()
	b := on(t, faults(t, asan))
	for input, want := range map[string]string{
		"heap":     "heap-buffer-overflow write 1  2 bytes after a heap block of 4 bytes",
		"global":   "global-buffer-overflow read 1 table 0 bytes after a global variable of 16 bytes",
		"stack":    "stack-buffer-overflow write 12 name 0 bytes after a stack variable of 8 bytes",
		"freed":    "heap-use-after-free read 4  0 bytes into a heap block of 8 bytes",
		"returned": "stack-use-after-return read 4 local 0 bytes into a stack variable of 4 bytes",
	} {
		c := run(t, b, input).Crash
		got := fmt.Sprintf("%s %s %d %s %s", c.Kind, c.Access, c.Memory.Size, c.Memory.Variable, c.Memory.Where)
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		testenv.ExpectText(t, c.Text, "ERROR: AddressSanitizer",
			strings.TrimPrefix(c.Memory.Address, "0x"), " in act ", "faults.c:", "SUMMARY")
	}
	related := run(t, b, "freed").Crash.Related
	if len(related) != 2 ||
		related[0].Frames[0].Function != "release" || related[1].Frames[0].Function != "use_freed" {
		t.Errorf("the block was freed and allocated at %+v", related)
	}
}

func TestEveryLeakCounts(t *testing.T) {
	t.Parallel()
	library := compile(t, filepath.Join(t.TempDir(), "plug.so"),
		"gcc", "-g", "-DVERSION=1", "-shared", "-fPIC", "testdata/library.c")
	b := on(t, faults(t, asan), "PLUG_IN="+library)
	expect(t, b, map[string]string{
		"leaks":   "memory-leak in allocate < leak_large; memory-leak in allocate < leak_small",
		"plug-in": "memory-leak in leak_in_library < use_plug_in",
	})
	// A stale pointer hides a single block in some runs, but no longer once it has been seen.
	testenv.Eventually(t, "the leak of one block shows", func() bool { return run(t, b, "lost once").Crash != nil })
	for range 5 {
		expect(t, b, map[string]string{"lost once": "memory-leak in lose_one < act", "in use": ""})
	}
	if r := runWith(t, b, "leaks", Limits{Timeout: patience, SkipLeaks: true}); r.Crash != nil {
		t.Errorf("without the search for leaks: %s", describe(r.Crash))
	}
}

func TestHangsAndRunningOutOfMemoryHaveStacks(t *testing.T) {
	loopLine := lineOf(t, "faults.c", "// the loop")
	eachBuild(t, func(t *testing.T, program string) {
		b := open(t, Settings{Command: []string{program}, MemoryLimit: 64 << 20})
		expect(t, b, map[string]string{"grow": "out-of-memory in grow < act"})
		for input, want := range map[string]string{
			"spin": "hang in spin < act",
			"wait": "hang in wait_for_ever < act",
		} {
			// On a busy machine the time may be up before the loop begins.
			var r Result
			for timeout := 100 * time.Millisecond; describe(r.Crash) != want; timeout *= 4 {
				if timeout > patience {
					t.Fatalf("got %q, want %q", describe(r.Crash), want)
				}
				r = runWith(t, b, input, Limits{Timeout: timeout, HangIsBug: true})
			}
			if line := r.Crash.Frames[0].Line; !r.TimedOut || (input == "spin" && line != loopLine) {
				t.Errorf("%s: timed out %v on line %d; the loop is on %d", input, r.TimedOut, line, loopLine)
			}
		}
		if r := runWith(t, b, "wait", Limits{Timeout: time.Millisecond}); !r.TimedOut || r.Crash != nil {
			t.Errorf("a run that only times out gives %+v", r)
		}
	})
}

// The test passes by returning: a thread that is held in the debugger would keep the run from ending.
func TestAProcessMayEndDuringTheSearchForItsLoop(t *testing.T) {
	t.Parallel()
	b := on(t, faults(t))
	for range 5 {
		r := runWith(t, b, "ends meanwhile", Limits{Timeout: 30 * time.Millisecond, HangIsBug: true})
		if r.Crash != nil && r.Crash.Kind != crash.Hang {
			t.Errorf("got %+v", r.Crash)
		}
	}
}

func TestTheSanitizersLimitOnMemory(t *testing.T) {
	t.Parallel()
	b := on(t, faults(t, asan), "ASAN_OPTIONS=hard_rss_limit_mb=64")
	expect(t, b, map[string]string{"grow": "out-of-memory in grow < act"})
}

func TestAnExceptionIsBlamedOnItsFirstThrow(t *testing.T) {
	t.Parallel()
	b := open(t, Settings{Command: []string{testenv.Target(t, "clients/target/testdata/throws.cc", "-g", "-lstdc++")}})
	forked := runWith(t, b, "s", Limits{Timeout: patience, Conditions: Conditions{Fuzzer: true}})
	if got := describe(forked.Crash); got != "uncaught-exception in scopes < main" {
		t.Errorf("under a fork server: %s", got)
	}
	expect(t, b, map[string]string{
		"t": "uncaught-exception in types < main",
		"s": "uncaught-exception in scopes < main",
		"n": "uncaught-exception in names < promises",
		"x": "",
	})
}

func TestJoinedCallsGetTheirOwnLines(t *testing.T) {
	t.Parallel()
	instrumented := testenv.Target(t, "clients/target/testdata/joined.c", "-g", "-O3")
	for _, program := range []string{
		instrumented,
		compile(t, filepath.Join(t.TempDir(), "clang"), "clang", "-g", "-O2", "testdata/joined.c"),
		compile(t, filepath.Join(t.TempDir(), "gcc"), "gcc", "-g", "-O2", "testdata/joined.c"),
	} {
		for _, conditions := range []Conditions{{}, {Fuzzer: true}} {
			b := open(t, Settings{Command: []string{program}})
			for input, mark := range map[string]string{"a": "// first", "b": "// second"} {
				frames := runWith(t, b, input, Limits{Timeout: patience, Conditions: conditions}).Crash.Frames
				if want := lineOf(t, "joined.c", mark); frames[0].Line != want {
					t.Errorf("%s, %+v: %q aborts at %+v, want line %d", program, conditions, input, frames, want)
				}
			}
		}
	}
}

func TestJoinedThrowsAndAccessesGetTheirOwnLines(t *testing.T) {
	t.Parallel()
	b := open(t, Settings{Command: []string{
		compile(t, filepath.Join(t.TempDir(), "joined"), "clang++", "-g", "-O3", "testdata/joined.cc"),
	}})
	for input, mark := range map[string]string{
		"a": "first throw", "b": "second throw", "c": "first store", "d": "second store",
	} {
		frames := runWith(t, b, input, Limits{Timeout: patience}).Crash.Frames
		if want := lineOf(t, "joined.cc", mark); frames[0].Line != want {
			t.Errorf("%q fails at %+v, want line %d", input, frames, want)
		}
	}
}

func TestACaughtPanicIsNotBlamed(t *testing.T) {
	t.Parallel()
	program := compile(t, filepath.Join(t.TempDir(), "panics"), "rustc", "-g", "testdata/panics.rs")
	expect(t, open(t, Settings{Command: []string{program}}), map[string]string{
		"h": "panic in panics::fatal < panics::header",
		"b": "panic in panics::fatal < panics::body",
		"t": "panic in panics::fatal < panics::body",
		"s": "SEGV in panics::store < panics::main",
		"x": "",
	})
}

func TestTrapsCountAsASanitizer(t *testing.T) {
	t.Parallel()
	b := on(t, faults(t, "-fsanitize=undefined -fsanitize-trap=undefined"))
	if plain := on(t, faults(t)); !b.Sanitized() || !b.Detects(crash.UndefinedSanitizer) || plain.Sanitized() {
		t.Errorf("with traps: %+v; without: %+v", b.Program, plain.Program)
	}
	c := run(t, b, "int").Crash
	if describe(c) != "ILL in overflow_int < act" || c.Sanitizer != crash.UndefinedSanitizer {
		t.Errorf("got %+v", c)
	}
	if on(t, faults(t, asan)).Detects(crash.UndefinedSanitizer) {
		t.Error("the handlers that ASan brings along count as checks")
	}
}

func TestOnlyARunThatReadsItsInputIsEvidence(t *testing.T) {
	t.Parallel()
	plain, driver := faults(t), faults(t, harness, asan)
	for _, c := range []struct {
		command []string
		setting string
		input   string
		unread  bool
	}{
		{[]string{plain, "@@"}, "", "reject", false},
		{[]string{plain}, "", "reject", false},
		{[]string{plain, "@@"}, "MAPPED=1", "reject", false},
		{[]string{plain, "@@"}, "", "", false},
		{[]string{plain, "@@"}, "BROKEN=1", "fine", true},
		{[]string{plain, "@@"}, "BROKEN=1", "", true},
		{[]string{plain, os.DevNull}, "", "fine", true},
		{[]string{driver}, "", "fine", false},
		{[]string{driver}, "", "", true},
		{[]string{driver}, "", strings.Repeat("x", crash.DriverBuffer+1), true},
	} {
		b := open(t, Settings{Command: c.command, Env: strings.Fields(c.setting)})
		if r := run(t, b, c.input); r.Unread != c.unread {
			t.Errorf("%s %s on %.9q gives %+v", c.setting, c.command, c.input, r)
		}
	}
}

func TestAHarnessUnderTheDriver(t *testing.T) {
	t.Parallel()
	driver := faults(t, harness, asan)
	for _, flags := range []string{"", "-", "-1000", "-runs=5", "@@"} {
		c := run(t, open(t, Settings{Command: strings.Fields(driver + " " + flags)}), "past").Crash
		if c == nil || c.Kind != crash.PastInput || c.Memory.Where != "1 byte after an input of 4 bytes" {
			t.Errorf("with %q: %+v", flags, c)
		}
	}
}

func TestTheFuzzersConditions(t *testing.T) {
	t.Parallel()
	earlier := Conditions{Earlier: [][]byte{[]byte("wild"), []byte("arm"), []byte("fine")}}
	for _, c := range []struct {
		flags, input string
		conditions   Conditions
		want         string
	}{
		{harness, "fire", Conditions{}, ""},
		{harness, "fire", Conditions{Fuzzer: true}, ""},
		{harness, "fire", earlier, "SEGV in write_wild < act"},
		{harness + " " + asan, "fire", earlier, "SEGV in write_wild < act"},
		{harness + " " + asan, "past", Conditions{Fuzzer: true}, "read-past-input in LLVMFuzzerTestOneInput < main"},
		{"", "unchecked", Conditions{Fuzzer: true}, ""},
		{"", "unchecked", Conditions{AddressSpace: 100 << 20}, "SEGV-null in act < main"},
	} {
		b := open(t, Settings{Command: []string{faults(t, c.flags)}})
		limits := Limits{Timeout: patience, Conditions: c.conditions}
		if got := describe(runWith(t, b, c.input, limits).Crash); got != c.want {
			t.Errorf("%+v gives %q", c, got)
		}
	}
}

func TestNoProcessOutlivesARun(t *testing.T) {
	eachBuild(t, func(t *testing.T, program string) {
		folder := t.TempDir()
		pids := filepath.Join(t.TempDir(), "pids")
		b := on(t, program, "PIDS="+pids, "AFL_TMPDIR="+folder)
		ctx, cancel := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() {
			_, err := b.Run(ctx, Input{Data: []byte("daemon")}, Limits{Timeout: patience})
			ended <- err
		}()
		var pid []byte
		testenv.Eventually(t, "the daemon has started", func() bool {
			pid, _ = os.ReadFile(pids)
			return len(pid) > 0
		})
		cancel()
		if err := <-ended; err == nil {
			t.Error("a run that was cut short has a result")
		}
		if _, err := os.Stat("/proc/" + strings.TrimSpace(string(pid))); err == nil {
			t.Error("the daemon lives")
		}
		expect(t, b, map[string]string{"term parent": ""})
		if c := run(t, b, "kill parent").Crash; c == nil || c.Kind != crash.Killed {
			t.Errorf("killing the guardian gives %+v", c)
		}
		expect(t, b, map[string]string{"wild": "SEGV in write_wild < act"})
		b.Close()
		if left, _ := os.ReadDir(folder); len(left) > 0 {
			t.Errorf("%s is left behind", left[0].Name())
		}
	})
}

func TestWhatLiesBehindAWrapper(t *testing.T) {
	t.Parallel()
	script := filepath.Join(t.TempDir(), "wrapper")
	testenv.Must(t, os.WriteFile(script, []byte("\"$@\"; exit $?\n"), 0o600))
	for _, wrapper := range []string{"env", "timeout 999", "sh " + script} {
		sanitized := open(t, Settings{Command: append(strings.Fields(wrapper), faults(t, asan), "@@")})
		expect(t, sanitized, map[string]string{"leak": "memory-leak in allocate < leak_small", "fine": ""})
		plain := open(t, Settings{Command: append(strings.Fields(wrapper), faults(t), "@@")})
		expect(t, plain, map[string]string{"wild": "SEGV in write_wild < act"})
		if !sanitized.Detects(crash.AddressSanitizer) || plain.Detects(crash.AddressSanitizer) {
			t.Errorf("behind %s, the sanitizer is mistaken", wrapper)
		}
	}
}

func TestAFixedInputFile(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "current")
	b := open(t, Settings{Command: []string{faults(t), path}, InputFile: path})
	expect(t, b, map[string]string{"wild": "SEGV in write_wild < act", "fine": ""})
}

func BenchmarkCrash(b *testing.B) {
	for name, flag := range map[string]string{"plain": "", "asan": asan} {
		b.Run(name, func(b *testing.B) {
			build := on(b, faults(b, flag))
			for b.Loop() {
				run(b, build, "wild")
			}
		})
	}
}
