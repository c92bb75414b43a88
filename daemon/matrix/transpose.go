package matrix

import (
	"unsafe"

	"github.com/dsssched/dsssched/asm"
)

// squareLines is the number of lines whose words, lane by lane, form squares of bits.
const squareLines = 32

// lanePairs is a line as 64-bit words. No swap moves a bit out of its 32-bit
// lane, so the order of the bytes does not matter.
type lanePairs [lineWords / 2]uint64

// transpose takes 32 lines that lie pitch apart. In every lane it exchanges bit i
// of line j with bit j of line i.
func transpose(lines []asm.Line, pitch int) {
	line := func(i int) *lanePairs { return (*lanePairs)(unsafe.Pointer(&lines[i*pitch])) }
	for i := range squareLines / 2 {
		a, b := line(i), line(i+16)
		for k := range a {
			a[k], b[k] = swap(a[k], b[k], 16, 0x0000ffff0000ffff)
		}
	}
	for i := range squareLines / 4 {
		first := i/4*16 + i%4
		a, b, c, d := line(first), line(first+4), line(first+8), line(first+12)
		for k := range a {
			p, r := swap(a[k], c[k], 8, 0x00ff00ff00ff00ff)
			q, s := swap(b[k], d[k], 8, 0x00ff00ff00ff00ff)
			a[k], b[k] = swap(p, q, 4, 0x0f0f0f0f0f0f0f0f)
			c[k], d[k] = swap(r, s, 4, 0x0f0f0f0f0f0f0f0f)
		}
	}
	for first := 0; first < squareLines; first += 4 {
		a, b, c, d := line(first), line(first+1), line(first+2), line(first+3)
		for k := range a {
			p, r := swap(a[k], c[k], 2, 0x3333333333333333)
			q, s := swap(b[k], d[k], 2, 0x3333333333333333)
			a[k], b[k] = swap(p, q, 1, 0x5555555555555555)
			c[k], d[k] = swap(r, s, 1, 0x5555555555555555)
		}
	}
}

// swap exchanges the high n of every 2n bits in a with the low n in b, which low selects.
func swap(a, b uint64, n uint, low uint64) (_, _ uint64) {
	differ := (a>>n ^ b) & low
	return a ^ differ<<n, b ^ differ
}

// merge sets in a line the bits of another.
func merge(line, more *asm.Line) {
	a, b := (*lanePairs)(unsafe.Pointer(line)), (*lanePairs)(unsafe.Pointer(more))
	for k := range a {
		a[k] |= b[k]
	}
}
