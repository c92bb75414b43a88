package target

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/clients/target/stack"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// Whether a run shows these depends on a race between libFuzzer's own thread and its exit.
func TestTheRuntimesOwnBlocksAreNoLeaks(t *testing.T) {
	main, parse := stack.Frame{Function: "main"}, stack.Frame{Function: "parse", File: "parse.c"}
	for _, c := range []struct {
		text   string
		frames []stack.Frame
		want   bool
	}{
		{"#0 in realloc\n#1 in __sanitizer::GetThreadStackTopAndBottom\n#2 in __asan::AsanThread::ThreadStart",
			nil, true},
		{"#0 in malloc\n#1 in fuzzer::FuzzerDriver\n#2 in main", []stack.Frame{main}, true},
		{"#0 in malloc\n#1 in fuzzer::Fuzzer::ExecuteCallback\n#2 in main", []stack.Frame{main}, false},
		{"#0 in malloc\n#1 in parse\n#2 in fuzzer::FuzzerDriver\n#3 in main", []stack.Frame{parse, main}, false},
		{"#0 in malloc\n#1 in main", []stack.Frame{main}, false},
		{"#0 in malloc", nil, false},
	} {
		if got := isRuntimesLeak(&crash.Crash{Kind: crash.Leak, Text: c.text, Frames: c.frames}); got != c.want {
			t.Errorf("got %v for\n%s", got, c.text)
		}
	}
}

func TestARunWithOnlyTheRuntimesLeakPasses(t *testing.T) {
	// The first run leaks in libFuzzer, and any later one in the user's code.
	const script = `#!/bin/sh
frame='fuzzer::FuzzerDriver /src/compiler-rt/lib/fuzzer/FuzzerDriver.cpp:1'
if [ -e "$0.ran" ]; then frame='parse /src/parse.c:1'; fi
touch "$0.ran"
printf '==1==ERROR: LeakSanitizer: detected memory leaks\n\nDirect leak of 1 byte(s)\n    #0 0x1 in %s\n' "$frame" >&2
exit 23
`
	path := filepath.Join(t.TempDir(), "leaky")
	testenv.Must(t, os.WriteFile(path, []byte(script), 0o700))
	b := on(t, path)
	for _, want := range []string{"", "memory-leak in parse"} {
		if got := describe(runWith(t, b, "a", Limits{Timeout: patience, SkipLeaks: true}).Crashes()...); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
