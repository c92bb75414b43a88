package target

import (
	"testing"

	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/clients/target/stack"
)

// Whether a run shows these depends on a race between libFuzzer's own thread and its exit.
func TestTheRuntimesOwnBlocksAreNoLeaks(t *testing.T) {
	main, parse := stack.Frame{Function: "main"}, stack.Frame{Function: "parse", File: "parse.c"}
	for _, c := range []struct {
		text   string
		frames []stack.Frame
		want   bool
	}{
		{"#0 in realloc\n#1 in __sanitizer::GetThreadStackTopAndBottom\n#2 in __asan::AsanThread::ThreadStart", nil, true},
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
