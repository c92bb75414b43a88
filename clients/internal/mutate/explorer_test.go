package mutate

import (
	"bytes"
	"testing"
	"time"
)

const toyEdges = 64

// explore runs an explorer from one seed until it is spent or done, and returns the number of its mutants.
func explore(x *Explorer, seed string, run func([]byte) []byte, done func() bool) (mutants int) {
	for x.NeedsSeed() {
		x.AddSeed([]byte(seed), run([]byte(seed)), time.Microsecond)
	}
	for ; !x.IsSpent() && !done(); mutants++ {
		x.Advance()
		x.Judge(run(x.Mutate(x.Donor())), time.Microsecond)
	}
	return mutants
}

func hitting(edge int) []byte {
	counts := make([]byte, toyEdges)
	counts[edge] = 1
	return counts
}

func never() bool { return false }

func TestEachExplorerIsMorePatient(t *testing.T) {
	for earlier, want := range []int{200_000, 300_000} {
		x := NewExplorer(newMutator(16), toyEdges, 1, earlier)
		if got := explore(x, "flat", func([]byte) []byte { return hitting(1) }, never); got != want {
			t.Errorf("after %d others it made %d mutants, want %d", earlier, got, want)
		}
	}
}

func TestAnExplorerWhoseSeedsFailIsSpent(t *testing.T) {
	x := NewExplorer(newMutator(16), toyEdges, 1000, 0)
	if got := explore(x, "bad", func([]byte) []byte { return nil }, never); got > 0 {
		t.Errorf("it made %d mutants", got)
	}
}

func TestAStoneShrinksToWhatMadeItNew(t *testing.T) {
	x := NewExplorer(newMutator(1<<10), toyEdges, 1, 0)
	run := func(input []byte) []byte {
		if bytes.Contains(input, []byte("core")) {
			return hitting(2)
		}
		return hitting(1)
	}
	isBare := func() bool { return string(x.stones[0].input) == "core" }
	if explore(x, "all this text around the core is of no use", run, isBare); !isBare() {
		t.Errorf("the stone is %q", x.stones[0].input)
	}
}

func TestAnExplorerKeepsNoSlowMutantAndNoMoreThanItsBytes(t *testing.T) {
	x := NewExplorer(newMutator(1<<20), toyEdges, 1, 0)
	explore(x, string(make([]byte, 1<<20)), func([]byte) []byte { return hitting(0) }, func() bool { return true })
	x.Advance()
	x.Mutate(x.Donor())
	if x.Judge(hitting(1), time.Second); len(x.stones) != 1 {
		t.Error("a mutant that may have been stopped is kept")
	}
	for edge := 1; !x.IsSpent(); edge++ {
		x.data = x.data[:1<<20]
		x.Judge(hitting(edge), time.Microsecond)
	}
	if len(x.stones) != explorerBytes>>20 {
		t.Errorf("it has %d stones of 1 MiB", len(x.stones))
	}
}
