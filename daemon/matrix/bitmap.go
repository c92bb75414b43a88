package matrix

import (
	"crypto/subtle"
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/dsssched/dsssched/asm"
)

// A bitmap is a set of position ids. Where a method takes a second one, that may
// be shorter, because it dates from a time with fewer positions.
type bitmap []uint64

// cleared returns an empty bitmap for so many ids, in b if it has room.
func (b bitmap) cleared(ids int) bitmap { return b[:0].widened(ids) }

func (b bitmap) widened(ids int) bitmap {
	return append(b, make(bitmap, (ids+63)/64-len(b))...)
}

func (b bitmap) bytes() int64 { return 8 * int64(cap(b)) }

// setRange adds n ids, from first on.
func (b bitmap) setRange(first, n uint32) {
	for first%64+n > 64 {
		b[first/64] |= math.MaxUint64 << (first % 64)
		n -= 64 - first%64
		first += 64 - first%64
	}
	b[first/64] |= (1<<n - 1) << (first % 64)
}

// flip inverts b's ids in a bitmap that is at least as long.
func (b bitmap) flip(in bitmap) { subtle.XORBytes(asBytes(in), asBytes(in), asBytes(b)) }

// lookUp is that of a gapList.
//
//go:noinline
func (b bitmap) lookUp(dst, startOf []uint32) int {
	n := 0
	for i, word := range b {
		starts := (*[64]uint32)(startOf[64*i:])
		for ; word != 0; word &= word - 1 {
			start := starts[bits.TrailingZeros64(word)%64]
			dst[n] = start
			n += int(^start >> 31)
		}
	}
	return n
}

// distance counts the ids that are in just one of the two.
func (b bitmap) distance(other bitmap) uint32 {
	n := asm.Hamming(asBytes(b[:len(other)]), asBytes(other))
	for _, word := range b[len(other):] {
		n += bits.OnesCount64(word)
	}
	return uint32(n)
}

// differences lists the ids that only b has, and those that only base has. It
// reuses the memory of gained and lost.
func (b bitmap) differences(base bitmap, gained, lost []uint32) (_, _ []uint32) {
	gained, lost = gained[:0], lost[:0]
	for i, word := range b {
		var old uint64
		if i < len(base) {
			old = base[i]
		}
		if word != old {
			gained = appendBits(gained, uint32(64*i), word&^old)
			lost = appendBits(lost, uint32(64*i), old&^word)
		}
	}
	return gained, lost
}

func appendBits(ids []uint32, first uint32, word uint64) []uint32 {
	for ; word != 0; word &= word - 1 {
		ids = append(ids, first+uint32(bits.TrailingZeros64(word)))
	}
	return ids
}

// fingerprint is the same for equal sets, whatever the lengths of their bitmaps.
func (b bitmap) fingerprint() uint32 {
	const step = 0x9e3779b97f4a7c15
	var sum, factor uint64
	for _, word := range b {
		factor += step
		high, low := bits.Mul64(word, factor)
		sum += high ^ low
	}
	return uint32(sum>>32 ^ sum)
}

// resized returns n elements of any value, in s if it has room.
func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

func asBytes[T uint64 | asm.Line](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(s[0])))
}
