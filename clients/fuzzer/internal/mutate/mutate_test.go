package mutate

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"
)

func newMutator(limit int, tokens ...[]byte) *Mutator { return New(rand.NewPCG(1, 2), tokens, limit) }

func TestResultsStayInBoundsAndLeaveTheirSourcesAlone(t *testing.T) {
	sources := []string{"", "7", "99999999999999999999999", "\x00\xff\x80", strings.Repeat("ab 12,", 40)}
	for _, limit := range []int{1, 2, 9, 300, 1 << 20} {
		m := newMutator(limit, []byte("a token of some length"))
		for i := range 20000 {
			p, d := sources[m.below(len(sources))], sources[m.below(len(sources))]
			parent, donor := []byte(p), []byte(d)
			derive := []func([]byte, []byte, bool) []byte{m.Havoc, m.Splice}[i%2]
			if got := derive(parent, donor, m.oneIn(2)); len(got) < 1 || len(got) > limit {
				t.Fatalf("%d bytes, with a limit of %d", len(got), limit)
			}
			if string(parent) != p || string(donor) != d {
				t.Fatal("a source was changed")
			}
		}
	}
}

func TestEveryEditChangesSomething(t *testing.T) {
	const parent = "0123456789abcdef"
	m := newMutator(1<<10, []byte("token"))
	m.donor = []byte("ANOTHER INPUT")
	for i, edit := range edits {
		changed := 0
		for range 100 {
			m.data, m.focus = append(m.data[:0], parent...), -1
			if edit.apply(m); string(m.data) != parent {
				changed++
			}
		}
		if changed < 50 {
			t.Errorf("edit %d changed the input %d times in 100", i, changed)
		}
	}
}

func TestReachesWhatItIsFor(t *testing.T) {
	for _, c := range []struct {
		name, parent, donor, want string
		splice                    bool
	}{
		{name: "a token", parent: "<>", want: "<needle>"},
		{name: "a boundary", parent: "\x01\x02\x03\x04\x05\x06", want: "\x01\xff\xff\xff\x7f\x06"},
		{name: "a carry", parent: "\x00\x01\xff\x00", want: "\x00\x02\x01\x00"},
		{name: "a number", parent: "[5]", want: "[65536]"},
		{name: "a head and a tail", parent: "AAAAAAAAbbbbbbbb", donor: "ccccccccDDDDDDDD", want: "AAAAAADDDDDD", splice: true},
	} {
		m := newMutator(1<<10, []byte("needle"))
		derive := m.Havoc
		if c.splice {
			derive = m.Splice
		}
		found := false
		for i := 0; i < 500000 && !found; i++ {
			found = bytes.Contains(derive([]byte(c.parent), []byte(c.donor), IsText([]byte(c.parent))), []byte(c.want))
		}
		if !found {
			t.Errorf("%s: %q never became %q", c.name, c.parent, c.want)
		}
	}
}

func TestTokenOverwritesAShorterInputWhole(t *testing.T) {
	m := newMutator(1<<10, []byte("needle"))
	for range 100 {
		m.data = append(m.data[:0], "hi"...)
		if m.writeToken(); !bytes.Contains(m.data, []byte("needle")) {
			t.Fatalf("%q", m.data)
		}
	}
}

func TestDoesNotAllocate(t *testing.T) {
	m, parent, donor := newMutator(1<<20, []byte("token")), []byte("x = [1, 22, 333];"), []byte("while (1) {}")
	if n := testing.AllocsPerRun(20, func() { // an average, which rounds the runtime's own away
		for i := range 500 {
			m.Havoc(parent, donor, i%2 == 0)
			m.Splice(parent, donor, i%2 == 0)
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
