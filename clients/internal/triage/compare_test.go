package triage

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/clients/target/stack"
)

func TestDistanceCountsTheBitsThatDiffer(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 200 {
		var a, b []uint32
		want := 0
		for bit := range uint32(random.IntN(40)) {
			inA, inB := random.IntN(2) == 0, random.IntN(3) == 0
			if inA {
				a = append(a, bit)
			}
			if inB {
				b = append(b, bit)
			}
			if inA != inB {
				want++
			}
		}
		if got := distance(a, b); got != want {
			t.Fatalf("%v and %v are %d apart, not %d", a, b, want, got)
		}
	}
}

func TestDifferencesTurnOneInputIntoTheOther(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for range 200 {
		crashing := make([]byte, 20+random.IntN(200))
		for i := range crashing {
			crashing[i] = byte(random.IntN(4))
		}
		nearest := slices.Clone(crashing)
		for range random.IntN(4) {
			at := random.IntN(len(nearest) - 2)
			nearest = slices.Replace(nearest, at, at+random.IntN(3), bytes.Repeat([]byte{9}, random.IntN(3))...)
		}
		found, all := differences(crashing, nearest)
		patched := slices.Clone(crashing)
		for _, d := range slices.Backward(found) {
			replacement := nearest[d.Nearest.Offset:][:d.Nearest.Length]
			if !strings.HasPrefix(hex.EncodeToString(replacement), d.Nearest.Hex) {
				t.Fatalf("%+v misquotes %v", d, nearest)
			}
			patched = slices.Replace(patched, d.Crash.Offset, d.Crash.Offset+d.Crash.Length, replacement...)
		}
		if all != len(found) || !bytes.Equal(patched, nearest) {
			t.Fatalf("%v does not turn %v into %v", found, crashing, nearest)
		}
	}
}

func TestAnInsertionIsOneDifference(t *testing.T) {
	got, _ := differences([]byte("a quick, brown fox jumps"), []byte("a quick brown fox jumps"))
	if want := (Difference{Span{7, 1, "2c"}, Span{7, 0, ""}}); len(got) != 1 || got[0] != want {
		t.Errorf("got %+v", got)
	}
}

func TestRecursionsThatShareAFunctionAreOneBug(t *testing.T) {
	s := &Session{sites: map[siteKey]*site{}}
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
