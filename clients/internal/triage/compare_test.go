package triage

import (
	"slices"
	"testing"

	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/clients/target/stack"
)

func TestRecursionsThatShareAFunctionAreOneBug(t *testing.T) {
	s := &Session{ledger: &ledger{sites: map[siteKey]*site{}, sources: Sources{}}, Options: Options{Notes: &Notes{}}}
	overflow := func(tip string, cycle ...string) {
		c := &crash.Crash{Kind: crash.StackOverflow}
		for _, name := range slices.Concat(slices.Repeat([]string{tip}, 5), slices.Repeat(cycle, 50)) {
			c.Frames = append(c.Frames, stack.Frame{Function: name, File: "a.c"})
		}
		s.place(example{crash: c}, false)
	}
	overflow("print", "array", "value")
	overflow("print", "call", "expression")
	overflow("scan", "object", "value")
	overflow("scan", "value", "array")
	if bugs, _ := s.Count(); bugs != 2 {
		t.Errorf("%d bugs, want one for values and one for expressions", bugs)
	}
	overflow("scan", "expression", "value")
	if bugs, _ := s.Count(); bugs != 1 {
		t.Errorf("%d bugs after a crash has linked the two", bugs)
	}
}
