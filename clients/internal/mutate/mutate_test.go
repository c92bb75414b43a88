package mutate

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func newMutator(longest int) *Mutator {
	constants := Constants{Words: [][]byte{[]byte("needle")}, Numbers: []uint32{0x49484452}}
	return New(1, Options{Longest: longest, Tokens: [][]byte{[]byte("a token")}, Constants: constants})
}

// aim makes the input entry 0, and its partners the next.
func aim(m *Mutator, input []byte, partners ...[]byte) {
	var numbered []Input
	for i, partner := range partners {
		numbered = append(numbered, Input{1 + i, partner})
	}
	m.Aim(Input{0, input}, numbered)
}

func TestMutantsStayInBoundsAndLeaveTheirSourcesAlone(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	source := func() []byte {
		alphabet := []string{"ab19 ([{}]),", "\x00\x01\x80\xff", "\x00\x00\x00\x21", "9"}[random.IntN(4)]
		made := make([]byte, 1+random.IntN([]int{3, 90, 400}[random.IntN(3)]))
		for i := range made {
			made[i] = alphabet[random.IntN(len(alphabet))]
		}
		return made
	}
	bounds := []Options{{Longest: 1}, {Longest: 2}, {Shortest: 5, Longest: 9}, {Longest: 300}, {Longest: 1 << 20}}
	for _, options := range bounds {
		if options.Longest != 300 {
			options.Words = [][]byte{[]byte("a_word_of_24_characters_"), []byte("ab"), []byte("99")}
			options.Numbers = []uint32{0x01800001, 0x39393939, 0x800101ff}
			options.Tokens = [][]byte{[]byte("a token of some length")}
		}
		m := New(1, options)
		for range 1500 {
			input, donor := source(), source()
			before := string(input) + string(donor)
			aim(m, input, [][]byte{donor}[:random.IntN(2)]...)
			for range 20 {
				if n := len(m.Mutate(donor)); n < max(options.Shortest, 1) || n > options.Longest {
					t.Fatalf("%d bytes, with %+v", n, options)
				}
				if random.IntN(10) == 0 {
					m.NoteFind(random.IntN(100), random.IntN(2) == 0)
				}
			}
			if string(input)+string(donor) != before {
				t.Fatal("a source was changed")
			}
		}
		if len(m.lessons) == 0 || len(m.lessons) > mostLessons {
			t.Errorf("%d lessons", len(m.lessons))
		}
	}
}

// results returns how many of 3,000 single edits give the wanted bytes.
func results(m *Mutator, edit func(*Mutator), input, donor, want string) (n int) {
	aim(m, []byte(input))
	m.donor, m.recipe.mask = []byte(donor), noMask
	for range 3000 {
		m.data, m.focus = append(m.data[:0], input...), -1
		if edit(m); string(m.data) == want {
			n++
		}
	}
	return n
}

const call = "print(one, 22); end"

func TestEveryEditChangesSomething(t *testing.T) {
	m := newMutator(1 << 10)
	for i, edit := range edits {
		if same := results(m, edit.apply, call, "x = g[3](y);", call); same > 1500 {
			t.Errorf("edit %d left the input as it was %d times in 3,000", i, same)
		}
	}
}

func TestEditsReachWhatTheyAreFor(t *testing.T) {
	m := newMutator(1 << 10)
	for _, c := range []struct {
		edit               func(*Mutator)
		input, donor, want string
		least              int
	}{
		{(*Mutator).nudgeInteger, "\x01\xff", call, "\x02\x01", 1},
		{(*Mutator).setInteger, "\x01\x02\x03\x04", call, "\xff\xff\xff\x7f", 1},
		{(*Mutator).replaceNumber, call, call, "print(one, -1); end", 1},
		{(*Mutator).writeToken, "<>", call, "<a token>", 300},
		{(*Mutator).writeToken, "hi", call, "a token", 1000},
		{(*Mutator).substituteWord, call, call, "print(needle, 22); end", 300},
		{(*Mutator).writeWord, call, call, "print(one, 22); needle end", 1},
		{(*Mutator).writeWord, "\x01\x02", call, "needle\x00", 300},
		{(*Mutator).graftWord, call, "= other =", "other(one, 22); end", 300},
		{(*Mutator).graftPhrase, call, "{a, [b]}", "print({a, [b]}, 22); end", 1},
		{(*Mutator).deletePhrase, call, call, "print; end", 1},
		{(*Mutator).enclosePhrase, call, call, "print([one], 22); end", 1},
		{(*Mutator).graftAligned, "AAAAbbbb", "cdefghij", "AAefgbbb", 1},
		{(*Mutator).graftTail, "AAAAbbbb", "ccccDDDD", "AAAADDDD", 1},
		{(*Mutator).graftInContext, "AA key=1;ZZ", "key=value;...", "AA key=value;ZZ", 300},
		{(*Mutator).graftTailInContext, "AA key=1;ZZ", "key=value", "AA key=value", 300},
	} {
		if n := results(m, c.edit, c.input, c.donor, c.want); n < c.least {
			t.Errorf("%q became %q %d times, want at least %d", c.input, c.want, n, c.least)
		}
	}
	if n := results(m, (*Mutator).deletePhrase, call, call, "printone, 22); end"); n > 0 {
		t.Errorf("a bracket was deleted without its mate %d times", n)
	}
}

func TestConstantsGiveWayToTheirSiblings(t *testing.T) {
	constants := Constants{Numbers: []uint32{0x49444154, 0x49484452, 0x504c5445}}
	for i := range 1000 {
		constants.Words = append(constants.Words, fmt.Appendf(nil, "name%d", i))
	}
	m := New(1, Options{Longest: 1 << 10, Constants: constants})
	zeros := strings.Repeat("\x00", 100)
	for _, c := range []struct {
		edit        func(*Mutator)
		input, want string
		least       int
	}{
		{(*Mutator).swapWord, "x.name500(a_name7)", "x.name501(a_name7)", 150},
		{(*Mutator).swapWord, zeros + "name500\x00\x01", zeros + "name499\x00\x01", 150},
		{(*Mutator).swapNumber, zeros + "IHDR" + zeros, zeros + "PLTE" + zeros, 700},
		{(*Mutator).swapNumber, zeros + "RDHI", zeros + "ETLP", 700},
		{(*Mutator).swapNumber, "\x00\x00\x00\x00", "IDAT", 400},
	} {
		if n := results(m, c.edit, c.input, call, c.want); n < c.least {
			t.Errorf("%q became %q %d times, want at least %d", c.input, c.want, n, c.least)
		}
	}
}

func TestStacksReachWhatTheyAreFor(t *testing.T) {
	for _, c := range []struct{ name, parent, donor, want string }{
		{"a token", "<>", "<>", "<needle>"},
		{"a boundary", "\x01\x02\x03\x04\x05\x06", "\x01", "\x01\xff\xff\xff\x7f\x06"},
		{"a carry", "\x00\x01\xff\x00", "\x00", "\x00\x02\x01\x00"},
		{"a number", "[5]", "[5]", "[65536]"},
		{"a head and a tail", "AAAAAAAAbbbbbbbb", "ccccccccDDDDDDDD", "AAAAAADDDDDD"},
	} {
		m := New(1, Options{Longest: 1 << 10, Tokens: [][]byte{[]byte("needle")}})
		aim(m, []byte(c.parent))
		found := false
		for i := 0; i < 500000 && !found; i++ {
			found = bytes.Contains(m.Mutate([]byte(c.donor)), []byte(c.want))
		}
		if !found {
			t.Errorf("%s: %q never became %q", c.name, c.parent, c.want)
		}
	}
}

func TestTokenOverwritesAShorterInputWhole(t *testing.T) {
	m := newMutator(1 << 10)
	for range 100 {
		m.data = append(m.data[:0], "hi"...)
		if m.writeToken(); !bytes.Contains(m.data, []byte("a token")) {
			t.Fatalf("%q", m.data)
		}
	}
}

func TestMutantsDoNotAllocate(t *testing.T) {
	m, donor := newMutator(1<<20), []byte("while (1) {}")
	for _, input := range [][]byte{[]byte("x = [1, 22, 333];"), bytes.Repeat([]byte{1, 0xfe}, 40)} {
		aim(m, input, donor)
		m.Mutate(donor)
		m.NoteFind(2, true)
		if n := testing.AllocsPerRun(20, func() { // an average, which rounds the runtime's own away
			for range 500 {
				m.Mutate(donor)
				m.NoteRun(time.Millisecond)
			}
		}); n != 0 {
			t.Errorf("%v allocations", n)
		}
	}
}
