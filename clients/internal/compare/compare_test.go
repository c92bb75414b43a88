package compare

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// The real runtimes' tables are read in the tests of package fuzzer.

func TestUnknownLayoutIsNamedAndEmptyIsNot(t *testing.T) {
	table := make([]byte, TableSize)
	var reader Reader
	var log Log
	if err := reader.Take(table, &log); err != nil || !log.Empty() {
		t.Fatalf("an empty table: %v", err)
	}
	// Headers as in 5.02c, with other sizes of a slot, or the second operand elsewhere.
	for _, c := range []struct{ slotSize, second int }{{64, 32}, {80, 32}, {72, 16}, {42, 4}} {
		table = make([]byte, TableSize)
		for site := 1000; site < 50_000; site += 997 {
			binary.LittleEndian.PutUint16(table[2*site:], 1|3<<6)
			slot := table[2*sites+site*integerSlots*c.slotSize:]
			copy(slot, "ABCD")
			copy(slot[c.second:], "WXYZ")
		}
		if err := reader.Take(table, &log); !errors.Is(err, ErrUnknownLayout) || !log.Empty() {
			t.Errorf("%+v: read as %q, %v", c, reader.Layout(), err)
		}
	}
}

func TestALayoutIsKnownThoughMostComparisonsAreOfZeros(t *testing.T) {
	for _, l := range layouts {
		table := make([]byte, TableSize)
		header := uint64(1<<l.hits.shift | 3<<l.width.shift | l.integerTag<<l.tag.shift)
		for i := range 40 {
			site := 1000 + 997*i
			binary.LittleEndian.PutUint64(table[site*l.headerSize:], header)
			if i%4 == 0 {
				copy(l.row(table, site)[l.low[1]:], "WXYZ")
			}
		}
		var reader Reader
		if err := reader.Take(table, &Log{}); err != nil || reader.Layout() != l.name {
			t.Errorf("%s was read as %q: %v", l.name, reader.Layout(), err)
		}
	}
}

// A wild write by the target can leave anything in the table.
func TestAnyTableAndInputGivePatchesThatApply(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	fill := func(data []byte) []byte {
		for i := range data {
			data[i] = []byte{0, 0, 0, 1, '1', 0x82, 0xff, byte(random.Uint32())}[random.IntN(8)]
		}
		return data
	}
	table := make([]byte, TableSize)
	solver := NewSolver(random, func([]byte) {})
	patches := 0
	for i := range 60 {
		l := layouts[i%len(layouts)]
		length := 1 + random.IntN(40)
		var runs [2]Run
		headers := fill(make([]byte, 16*l.headerSize))
		for n := range runs {
			copy(table, headers)
			fill(table[sites*l.headerSize:][:16*integerSlots*l.integerSize])
			runs[n] = Run{Input: fill(make([]byte, length)), Log: &Log{}}
			if err := (&Reader{l}).Take(table, runs[n].Log); err != nil {
				t.Fatal(err)
			}
		}
		for _, p := range solver.Plan(runs[0], runs[i%2]) {
			patches++
			if patched := p.Apply(nil, runs[0].Input); len(patched) > length+2*padding {
				t.Fatalf("%+v makes %d bytes of %d", p, len(patched), length)
			}
		}
	}
	if patches == 0 {
		t.Error("nothing was planned")
	}
}

func logOf(of kind, ordered bool, have, want string) *Log {
	operands := [2]operand{newOperand([]byte(have)), newOperand([]byte(want))}
	c := comparison{kind: of, ordered: ordered, operands: operands}
	return &Log{comparisons: []comparison{c}, spans: []span{{site: 7, end: 1}}}
}

func TestPlanHoldsTheSolution(t *testing.T) {
	for name, c := range map[string]struct {
		of                              kind
		ordered                         bool
		input, coloured                 string
		have, colouredHave, want, fixed string
	}{
		"the coloured place of many": {integers, false, "\x00\x00\x00\x00\x00\x00", "abcdef",
			"\x00\x00", "cd", "XY", "\x00\x00XY\x00\x00"},
		"big-endian and narrow": {integers, false, "-ab-", "-cd-",
			"ba\x00\x00", "dc\x00\x00", "YX\x00\x00", "-XY-"},
		"widened by its sign": {integers, false, "-\xfe-", "-\xf0-",
			"\xfe\xff\xff\xff", "\xf0\xff\xff\xff", "\x85\xff\xff\xff", "-\x85-"},
		"beyond a bound": {integers, true, "-ab-", "-cd-", "ab", "cd", "\xff\x70", "-\x00\x71-"},
		"less a constant": {integers, false, "-\x15\x20-", "-\x47\x33-",
			"\x05\x10", "\x37\x23", "\x01\x02", "-\x11\x12-"},
		"less a constant, half coloured": {integers, false, "-\x20\x15-", "-\x33\x15-",
			"\x05\x10", "\x05\x23", "\x01\x02", "-\x12\x11-"},
		"in decimal": {integers, false, "[12]", "[34]",
			"\x0c\x00", "\x22\x00", "\xd2\x04", "[1234]"},
		"past the end":           {integers, false, "ab", "cd", "\x00\x00", "\x00\x00", "XY", "abXY"},
		"a word that was copied": {cStrings, false, "if (x)", "gh (y)", "if", "gh", "while", "while (x)"},
		"memory of unknown length": {memory, false, "-abcdefgh", "-stuvwxyz",
			"abcdefgh", "stuvwxyz", "GIF\x00junk", "-GIFdefgh"},
	} {
		plain := Run{[]byte(c.input), logOf(c.of, c.ordered, c.have, c.want)}
		coloured := Run{[]byte(c.coloured), logOf(c.of, c.ordered, c.colouredHave, c.want)}
		var results []string
		for _, p := range NewSolver(rand.New(rand.NewPCG(1, 2)), func([]byte) {}).Plan(plain, coloured) {
			results = append(results, string(p.Apply(nil, plain.Input)))
		}
		if !slices.Contains(results, c.fixed) || len(results) > 10 {
			t.Errorf("%s: %q", name, results)
		}
	}
}

func TestFruitlessPatchesGetRarer(t *testing.T) {
	solver := NewSolver(rand.New(rand.NewPCG(1, 2)), func([]byte) {})
	run := Run{bytes.Repeat([]byte{1}, 100), logOf(integers, true, "\x01\x00\x00\x00", "\x09\x00\x00\x00")}
	var sizes []int
	for range 100 {
		plan := solver.Plan(run, run)
		sizes = append(sizes, len(plan))
		for _, p := range plan {
			solver.Record(p, false, 1)
		}
	}
	if sizes[0] < 4 || sizes[len(sizes)-1] > 1 {
		t.Errorf("the plans had %v patches", sizes)
	}
}

func TestColouringChangesAllButWhatMatters(t *testing.T) {
	input := []byte("MAGIC" + strings.Repeat("\x00", 200))
	random := rand.New(rand.NewPCG(1, 2))
	c := NewColouring(input, len(input)+3)
	for !c.Done() {
		c.Settle(bytes.HasPrefix(c.Next(random, false), []byte("MAGIC")))
	}
	got := c.Input()
	if len(got) != len(input)+3 || !bytes.HasPrefix(got, []byte("MAGIC")) || bytes.Contains(got, []byte{0}) {
		t.Errorf("%q", got)
	}
}
