package crash

import (
	"strings"
	"syscall"
	"testing"
)

// The tests of package target read the reports of the installed toolchains. These are the
// wordings of others.

func TestSanitizerReports(t *testing.T) {
	const frame = "\n    #0 0x1  (/a b/t+0x20) (BuildId: 8b37)\n"
	const leak = "==1==ERROR: LeakSanitizer: detected memory leaks\n\nDirect leak of 1 byte(s)" + frame
	for _, c := range []struct {
		report   string
		kind     Kind
		access   string
		severity Severity
	}{
		{"==1==ERROR: AddressSanitizer: SEGV on unknown address 0x000000000000 (pc 0x55 bp 0x1 sp 0x2 T0)\n" +
			"==1==The signal is caused by a READ memory access.\n" +
			"==1==Hint: this fault was caused by a dereference of a high value address " +
			"(see register values below)." + frame,
			WildAccess, "", High},
		{"==1==ERROR: AddressSanitizer: SEGV on unknown address 0x7f0000 (pc 0x55 bp 0x1 sp 0x2 T0)\n" +
			"==1==The signal is caused by a WRITE memory access." + frame, WildAccess, Write, Critical},
		{"\x1b[1m\x1b[31m==1==ERROR: AddressSanitizer: negative-size-param: (size=-1)\n\x1b[0m" + frame,
			"negative-size-param", "", High},
		{"==1==ERROR: AddressSanitizer: calloc parameters overflow: count * size" + frame +
			"SUMMARY: AddressSanitizer: calloc-overflow (/t+0x20)", "calloc-overflow", "", Medium},
		{"==1== ERROR: libFuzzer: out-of-memory (malloc(4294967296))" + frame, OutOfMemory, "", Low},
		{"WARNING: ThreadSanitizer: data race (pid=1)\n  Write of size 4 at 0x1 by thread T1:" + frame +
			"SUMMARY: ThreadSanitizer: data race (t+0x20)", "data-race", Write, Medium},
		{"t.c:1:2: runtime error: left shift of 1\n    #0 0x2  (/t+0x99)\n" +
			"==1==ERROR: AddressSanitizer: heap-use-after-free on address 0x6\nREAD of size 1" + frame,
			"heap-use-after-free", Read, Critical},
		{"t.c:1:2: runtime error: index 9 out of bounds for type 'int [2]'" + frame + leak,
			"out-of-bounds-index", "", High},
		{"WARNING: ThreadSanitizer: lock-order-inversion (potential deadlock) (pid=1)" + frame,
			"lock-order-inversion", "", Medium},
		{"WARNING: ThreadSanitizer: unlock of an unlocked mutex (or by a wrong thread) (pid=1)" + frame +
			"SUMMARY: ThreadSanitizer: unlock of an unlocked mutex", "unlock-of-an-unlocked-mutex", "", Medium},
		{"==1==ERROR: AddressSanitizer: strcpy-param-overlap: memory ranges" + frame, "strcpy-param-overlap", "", High},
		{"==1==AddressSanitizer: hard rss limit exhausted (100Mb vs 120Mb)" + frame, OutOfMemory, "", Low},
		{"==1== ERROR: libFuzzer: timeout after 3 seconds" + frame + "SUMMARY: libFuzzer: timeout", Hang, "", Low},
		{leak + "\nIndirect leak of 1 byte(s)\n    #0 0x2  (/t+0x99)\n", Leak, "", Low},
	} {
		got := ParseSanitizer(c.report)[0]
		if got.Kind != c.kind || got.Access != c.access || got.Severity() != c.severity ||
			len(got.Frames) != 1 || got.Frames[0].Name() != "t+0x20" || got.Frames[0].Module != "/a b/t" {
			t.Errorf("%s\ngives %+v", c.report, got)
		}
	}
	if got := ParseSanitizer("==1==WARNING: AddressSanitizer failed to allocate 0x1 bytes"); got != nil {
		t.Errorf("a failed malloc gives %+v", got)
	}
}

func TestReasonsForAnAbort(t *testing.T) {
	for _, c := range []struct {
		stderr string
		kind   Kind
		detail string
		line   int
	}{
		{"t: src/a.cc:13: int ns::f(int): Assertion `c == ':'' failed.\n", Assertion, "c == ':'", 13},
		{"Assertion failed: n > 0 (a.c: main: 7)\n", Assertion, "n > 0", 7},
		{"libc++abi: terminating due to uncaught exception of type std::bad_alloc: std::bad_alloc\n",
			Exception, "std::bad_alloc", 0},
		{"terminate called after throwing an instance of 'int'\n", Exception, "int", 0},
		{"*** stack smashing detected ***: terminated\n", "stack-smashing", "", 0},
		{"malloc(): corrupted top size\n", "heap-corruption", "", 0},
		{"memory allocation of 99 bytes failed\n", OutOfMemory, "", 0},
		{"giving up\n", Abort, "", 0},
	} {
		got := FromSignal(syscall.SIGABRT, nil)
		got.ExplainAbort("earlier output\n" + c.stderr)
		if got.Kind != c.kind || got.Detail != c.detail || got.Source.Line != c.line {
			t.Errorf("%q gives %+v", c.stderr, got)
		}
	}
}

func TestAPanicOfAnOlderRust(t *testing.T) {
	got, _ := ParsePanic("thread 'main' panicked at 'no luck', src/main.rs:4:5\nnote: run with `RUST_BACKTRACE=1`\n")
	if got == nil || got.Message != "no luck" || got.Source.File != "src/main.rs" || got.Source.Line != 4 {
		t.Errorf("got %+v", got)
	}
}

func FuzzOutput(f *testing.F) {
	f.Add("==1==ERROR: AddressSanitizer: SEGV on unknown address 0x0 (pc 0x1)\n" +
		"    #0 0x1 in f(int) a.c:1:2\nfreed by thread T0\n    #0 (t+0x1)")
	f.Add("thread 'a' panicked at a.rs:1:2:\n" + strings.Repeat("x", 500) +
		"\nstack backtrace:\n  0: a<b>\n   at a.rs:99999999999999999999\n")
	f.Fuzz(func(t *testing.T, output string) {
		abort := FromSignal(syscall.SIGABRT, nil)
		abort.ExplainAbort(output)
		panicked, _ := ParsePanic(output)
		for _, c := range append(ParseSanitizer(output), panicked, abort) {
			if c != nil && (len(c.Message) > maxMessage+len("...") || c.Severity().String() == "") {
				t.Errorf("got %+v", c)
			}
		}
	})
}
