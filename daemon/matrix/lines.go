package matrix

import "github.com/dsssched/dsssched/asm"

const (
	// A strip is 512 consecutive seeds: one cache line of each column.
	stripSeeds = asm.LineBits
	lineWords  = uint32(len(asm.Line{}))
	lineBytes  = asm.LineBits / 8

	// A column is named by the index of its first line.
	noColumn = ^uint32(0)
)

// wholeStrips rounds a number of seeds up.
func wholeStrips(seeds int) int { return (seeds + stripSeeds - 1) / stripSeeds * stripSeeds }

// flip inverts a seed's bit of a column if bit is 1, and leaves it if bit is 0.
func flip(column []asm.Line, seed, bit uint32) {
	column[seed/stripSeeds][seed%lineWords] ^= bit << (seed / lineWords % 32)
}

// withRoom returns lines with the capacity for so many more.
func withRoom(lines []asm.Line, more int) []asm.Line {
	if len(lines)+more <= cap(lines) {
		return lines
	}
	larger := make([]asm.Line, 0, max(len(lines)+more, cap(lines)+cap(lines)/4))
	preferHugePages(larger)
	return append(larger, lines...)
}
