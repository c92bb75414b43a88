package mutate

import (
	"bytes"
	"encoding/binary"
	"slices"

	program "github.com/dsssched/dsssched/clients/binary"
)

const (
	shortestWord, longestWord = 2, 24
	mostConstants             = 1 << 16 // of either kind
	longestComparison         = 15      // an instruction, and the start of the next
)

// Constants are what a program looks for in its input. Keywords, tags and the names of built-in
// functions are out of chance's reach, and where they are looked up by hash they are out of
// CmpLog's too. But the program has to spell them.
type Constants struct {
	// Words are its short strings, in the order of its data.
	Words [][]byte
	// Numbers are the magic numbers that its code compares with, in rising order.
	Numbers []uint32
}

// ConstantsOf reads a program. A file that is no ELF program, such as a wrapper script, has none.
func ConstantsOf(path string) (c Constants) {
	file, err := program.Open(path)
	if err != nil {
		return c
	}
	defer file.Close()
	for text := range bytes.SplitSeq(file.Constants(), []byte{0}) {
		if isWord(text) && len(c.Words) < mostConstants {
			c.Words = append(c.Words, bytes.Clone(text))
		}
	}
	c.Numbers = numbersIn(file.X86Code())
	return c
}

func isVisible(b byte) bool { return b > ' ' && b <= '~' }

func isWord(text []byte) bool {
	return len(text) >= shortestWord && len(text) <= longestWord &&
		!slices.ContainsFunc(text, func(b byte) bool { return !isVisible(b) }) &&
		!bytes.Contains(text, []byte("AFL")) && !bytes.Contains(text, []byte("afl")) // the fork server's
}

// numbersIn tries every offset, which is far quicker than decoding. A false match costs a few mutants.
func numbersIn(code []byte) (numbers []uint32) {
	for ; len(code) >= longestComparison && len(numbers) < mostConstants; code = code[1:] {
		if at := immediateOfCompare(code); at > 0 && readsFlags(code[at+4:]) {
			if number := binary.LittleEndian.Uint32(code[at:]); isMagic(number) {
				numbers = append(numbers, number)
			}
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// immediateOfCompare returns the offset of the constant in an x86 CMP with one of 32 bits, or 0.
func immediateOfCompare(code []byte) int {
	if code[0] == 0x3d { // with EAX
		return 1
	}
	if code[0] != 0x81 || code[1]>>3&7 != 7 {
		return 0
	}
	mode, base := code[1]>>6, code[1]&7
	at := 2
	if mode != 3 && base == 4 { // an index byte
		at++
	}
	switch {
	case mode == 1:
		at++
	case mode == 2, mode == 0 && base == 5:
		at += 4
	}
	return at
}

// readsFlags reports whether an instruction is a conditional jump, SETcc or CMOVcc.
func readsFlags(code []byte) bool {
	if code[0]>>4 == 4 { // REX
		code = code[1:]
	}
	family := code[1] >> 4
	return code[0]>>4 == 7 || (code[0] == 0x0f && (family == 8 || family == 9 || family == 4))
}

// isMagic leaves out the limits and round sizes, which the blind edits reach.
func isMagic(number uint32) bool {
	high, low := number>>16, number&0xffff
	return high != 0 && high != 0xffff && low != 0
}
