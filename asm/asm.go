// Package asm holds dsssched's bit-counting and coverage-map kernels.
//
// Each function has a portable, an AVX2 and an AVX-512 implementation with
// identical results. The fastest that the CPU runs is chosen at start-up; the
// environment variable DSSSCHED_KERNEL overrides the choice, and the purego
// build tag leaves the assembly out. No function needs aligned arguments or
// touches a byte outside them.
package asm

//go:generate go run -C gen . -out ../kernels_amd64.s -stubs ../kernels_amd64.go -pkg asm

// LineBits is the number of bit strings that one Line speaks for.
const LineBits = 512

// A Line says which of 512 bit strings set some position. String j has bit j/16
// of word j%16, an order in which vector code needs no shuffles. It is the size
// of a cache line.
type Line [LineBits / 32]uint32

// Hamming returns the number of bits in which a and b differ.
// It panics if their lengths differ.
func Hamming(a, b []byte) int {
	if len(a) != len(b) {
		panic("asm: Hamming of slices of different lengths")
	}
	return active.hamming(a, b)
}

// ColumnDistances turns the Hamming distances from a bit string p to many others
// into the distances from a string x to the same. The others are stored by
// column: a position's column is len(dst)/LineBits consecutive lines, the first
// for strings 0 to 511, and so on. It is named by its first index in lines.
//
// gained has the columns that x sets and p does not, lost the reverse, and
// growth is x's popcount less p's. Then
//
//	dst[j] = from[j] + growth - 2*(gained that j sets) + 2*(lost that j sets)
//
// To start afresh, let p be all zeros: from is then the others' popcounts. A
// column of zeros may be left out of either list, and dst may be from itself.
// It panics unless dst and from have one length, a multiple of LineBits, and
// every column lies within lines.
func ColumnDistances(dst, from []uint32, growth int32, lines []Line, gained, lost []uint32) {
	if len(dst) != len(from) || len(dst)%LineBits != 0 {
		panic("asm: ColumnDistances needs dst and from of one length, a multiple of LineBits")
	}
	if len(dst) > 0 {
		active.columnDistances(dst, from, growth, lines, gained, lost)
	}
}

// AccumulateNear folds a row of distances into running scores: it adds row[j] to
// sums[j] and raises maxima[j] to at least row[j]. It also finds the near strings: it
// sets bit j%64 of near[j/64] if row[j] is above 0 and at most limit or limits[j], and
// clears it otherwise. It returns the row's own sum and maximum, and panics if a slice
// is too short for row.
func AccumulateNear(
	sums []uint64, maxima, row, limits []uint32, limit uint32, near []uint64,
) (sum uint64, maximum uint32) {
	if min(len(sums), len(maxima), len(limits), 64*len(near)) < len(row) {
		panic("asm: AccumulateNear of a row longer than another argument")
	}
	return active.accumulateNear(sums, maxima, row, limits, limit, near)
}

// Classify replaces each raw hit count in trace with AFL's class: bit 0 to 7
// for 1, 2, 3, 4-7, 8-15, 16-31, 32-127 and 128-255 hits. Zero stays zero.
func Classify(trace []byte) {
	active.classify(trace)
}

// NewBits reports whether trace, which holds raw hit counts, reaches a class
// whose bit is still set in virgin. It changes neither slice, and panics if
// their lengths differ.
func NewBits(trace, virgin []byte) bool {
	if len(trace) != len(virgin) {
		panic("asm: NewBits of slices of different lengths")
	}
	return active.newBits(trace, virgin)
}
