package main

import (
	. "github.com/mmcloughlin/avo/build"   //nolint:revive,staticcheck // avo programs read as assembly
	. "github.com/mmcloughlin/avo/operand" //nolint:revive,staticcheck // likewise
	"github.com/mmcloughlin/avo/reg"
)

var nibblePopcounts = constant("nibblePopcounts", 0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4)

func (s isa) hamming() {
	s.function("hamming", "func(a, b []byte) int", "counts the differing bits in the whole vectors of a and b.")
	a, b := slice("a", 1), slice("b", 1)
	left := Load(Param("a").Len(), GP64())
	total := pick(s, harleySeal, nativePopcount)(a, b, left)
	Store(s.sum(total), ReturnIndex(0))
	leave()
}

// differences returns a function that emits a XOR b for successive vectors.
func (s isa) differences(a, b cursor) func() vector {
	at := -s.size()
	return func() vector {
		at += s.size()
		return s.xor(a.Offset(at), s.load(b.Offset(at)))
	}
}

func nativePopcount(a, b cursor, left reg.Register) vector {
	const s = avx512
	totals := []vector{s.zero(), s.zero()}
	for _, vectors := range []int{4, 1} {
		loop("bytes", left, vectors*s.size(), []cursor{a, b}, func() {
			next := s.differences(a, b)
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

// harleySeal compresses sixteen vectors to one before it counts any bits.
func harleySeal(a, b cursor, left reg.Register) vector {
	const s, levels = avx2, 4
	const block = int(s) << levels
	table, total, perByte := s.repeat(nibblePopcounts), s.zero(), s.zero()
	popcount := func(v vector) vector {
		high := s.vector()
		VPSRLW(U8(4), v, high)
		low, high := s.and(lowNibbles, v), s.and(lowNibbles, high)
		VPSHUFB(low, table, low)
		VPSHUFB(high, table, high)
		VPADDB(low, high, high)
		return high
	}
	addToTotal := func(counts vector) {
		VPSADBW(s.zero(), counts, counts)
		VPADDQ(counts, total, total)
	}

	CMPQ(left, U32(block))
	JB(LabelRef("tail"))
	planes := make([]vector, levels)
	for k := range planes {
		planes[k] = s.zero()
	}
	loop("bytes", left, block, []cursor{a, b}, func() {
		addToTotal(popcount(adder{s, planes, s.differences(a, b)}.add()))
	})
	VPSLLQ(U8(levels), total, total)
	Comment("The planes add at most 15*8 to a byte, and so does the tail: no overflow.")
	s.move(popcount(planes[levels-1]), perByte)
	for k := levels - 2; k >= 0; k-- {
		VPADDB(perByte, perByte, perByte)
		VPADDB(popcount(planes[k]), perByte, perByte)
	}

	Label("tail")
	for _, vectors := range []int{4, 1} {
		loop("bytes", left, vectors*s.size(), []cursor{a, b}, func() {
			next := s.differences(a, b)
			for range vectors {
				VPADDB(popcount(next()), perByte, perByte)
			}
		})
	}
	addToTotal(perByte)
	return total
}
