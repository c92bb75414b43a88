package main

import (
	"fmt"
	"math/bits"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive // avo programs read as assembly
	. "github.com/mmcloughlin/avo/operand" //nolint:revive // likewise
	"github.com/mmcloughlin/avo/reg"
)

// nibblePopcounts[k] is the popcount of each nibble, times 1<<k.
var nibblePopcounts = func() (tables [hammingPlanes]Mem) {
	for k := range tables {
		table := make([]byte, avx2)
		for i := range table {
			table[i] = byte(bits.OnesCount(uint(i%16)) << k)
		}
		tables[k] = constant(fmt.Sprint("nibblePopcounts", k), table...)
	}
	return tables
}()

const (
	hammingPlanes = 5

	// The hardware's prefetcher alone leaves the AVX2 loop waiting for operands
	// that are not in the first-level cache. A prefetch never faults, but one into
	// an unmapped page costs a walk of the page tables, so none passes the end.
	prefetchAhead = 2048
)

func (s isa) hamming() {
	s.function("hamming", "func(a, b *byte, n int) int", "counts the bits that differ in n bytes, a multiple of 64.")
	a, b := pointer("a", 1), pointer("b", 1)
	left := Load(Param("n"), GP64())
	total := pick(s, harleySeal, nativePopcount)(a, b, left)
	Store(s.sum(total), ReturnIndex(0))
	leave()
}

// differences returns a function that emits a XOR b for successive vectors.
// It prefetches so many bytes ahead, unless ahead is nil.
func (s isa) differences(a, b cursor, ahead reg.Register) func() vector {
	at := -s.size()
	return func() vector {
		at += s.size()
		if ahead != nil && at%cacheLine == 0 {
			PREFETCHT0(a.Offset(at).Idx(ahead, 1))
			PREFETCHT0(b.Offset(at).Idx(ahead, 1))
		}
		return s.xor(a.Offset(at), s.load(b.Offset(at)))
	}
}

func nativePopcount(a, b cursor, left reg.Register) vector {
	const s = avx512
	totals := []vector{s.zero(), s.zero()}
	for _, vectors := range []int{4, 1} {
		loop("bytes", left, vectors*s.size(), []cursor{a, b}, func() {
			next := s.differences(a, b, nil)
			for i := range vectors {
				v := next()
				VPOPCNTQ(v, v)
				VPADDQ(v, totals[i%2], totals[i%2])
			}
		})
	}
	VPADDQ(totals[1], totals[0], totals[0])
	return totals[0]
}

// harleySeal compresses 32 vectors to one before it counts any bits.
func harleySeal(a, b cursor, left reg.Register) vector {
	const s = avx2
	const block = int(s) << hammingPlanes
	total := s.zero()
	CMPQ(left, U32(block))
	JB(LabelRef("tail"))

	Comment("The first block finds the planes empty.")
	planes := make([]vector, hammingPlanes)
	VPSADBW(s.zero(), popcountBytes(adder{s, planes, s.differences(a, b, nil)}.add(), 0), total)
	advance(left, block, []cursor{a, b})
	ahead := GP64()
	MOVQ(U32(prefetchAhead), ahead)
	loop("bytes", left, block, []cursor{a, b}, func() {
		room := GP64()
		LEAQ(Mem{Base: left, Disp: -block}, room)
		CMPQ(room, ahead)
		CMOVQCS(room, ahead)
		addBytes(popcountBytes(adder{s, planes, s.differences(a, b, ahead)}.add(), 0), total)
	})
	VPSLLQ(U8(hammingPlanes), total, total)
	Comment("The planes add at most 31*8 to a byte: no overflow.")
	perByte := popcountBytes(planes[0], 0)
	for k := 1; k < hammingPlanes; k++ {
		VPADDB(popcountBytes(planes[k], k), perByte, perByte)
	}
	addBytes(perByte, total)

	Label("tail")
	loop("bytes", left, cacheLine, []cursor{a, b}, func() {
		next := s.differences(a, b, nil)
		perByte := popcountBytes(next(), 0)
		VPADDB(popcountBytes(next(), 0), perByte, perByte)
		addBytes(perByte, total)
	})
	return total
}

// popcountBytes returns the popcount of each byte of v, times 1<<k.
func popcountBytes(v vector, k int) vector {
	const s = avx2
	table, high := s.load(nibblePopcounts[k]), s.vector()
	VPSRLW(U8(4), v, high)
	low, high := s.and(lowNibbles, v), s.and(lowNibbles, high)
	VPSHUFB(low, table, low)
	VPSHUFB(high, table, high)
	VPADDB(low, high, high)
	return high
}

// addBytes adds the bytes of v to the 64-bit elements of total.
func addBytes(v, total vector) {
	VPSADBW(avx2.zero(), v, v)
	VPADDQ(v, total, total)
}
