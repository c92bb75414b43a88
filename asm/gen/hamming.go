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

	// A block has 28 vectors. Its last bytes go to POPCNT, whose integer units would
	// otherwise be idle.
	blockBytes   = 1024
	blockVectors = 28
	blockWords   = (blockBytes - blockVectors*int(avx2)) / 8

	// The hardware's prefetcher alone leaves the AVX2 loop waiting for operands
	// that are not in the first-level cache. Asking for both would take too many of
	// the load slots. A prefetch never faults, but one into an unmapped page costs
	// a walk of the page tables, so none passes the end.
	prefetchAhead = 1024
)

func (s isa) hamming() {
	s.function("hamming", "func(a, b *byte, n int) int", "counts the bits that differ in n bytes, a multiple of 64.")
	a, b := pointer("a", 1), pointer("b", 1)
	left := Load(Param("n"), GP64())
	Store(pick(s, harleySeal, nativePopcount)(a, b, left), ReturnIndex(0))
	leave()
}

// difference returns the i'th vector of a XOR b.
func (s isa) difference(a, b cursor, i int) vector {
	return s.xor(a.Offset(i*s.size()), s.load(b.Offset(i*s.size())))
}

func nativePopcount(a, b cursor, left reg.Register) reg.Register {
	const s = avx512
	totals := []vector{s.zero(), s.zero()}
	for _, vectors := range []int{4, 1} {
		loop("bytes", left, vectors*s.size(), []cursor{a, b}, func() {
			for i := range vectors {
				v := s.difference(a, b, i)
				VPOPCNTQ(v, v)
				VPADDQ(v, totals[i%2], totals[i%2])
			}
		})
	}
	VPADDQ(totals[1], totals[0], totals[0])
	return s.sum(totals[0])
}

// A blockCounter adds up the bits that differ in whole blocks.
type blockCounter struct {
	a, b    cursor
	planes  []vector
	inWords reg.Register
}

// harleySeal compresses each block's vectors to one carry before it counts any bits.
func harleySeal(a, b cursor, left reg.Register) reg.Register {
	const s = avx2
	c := blockCounter{a, b, make([]vector, hammingPlanes), GP64()}
	inVectors := s.zero() // 64-bit elements
	XORQ(c.inWords, c.inWords)
	CMPQ(left, U32(blockBytes))
	JB(LabelRef("tail"))

	Comment("The first block finds the planes empty, and cannot carry out of them.")
	top := c.adder(nil).pair(hammingPlanes - 1)
	c.planes[hammingPlanes-1] = top.differ
	advance(left, blockBytes, []cursor{a, b})
	ahead := GP64()
	MOVQ(U32(prefetchAhead), ahead)
	loop("bytes", left, blockBytes, []cursor{a, b}, func() {
		room := GP64()
		LEAQ(Mem{Base: left, Disp: -blockBytes}, room)
		CMPQ(room, ahead)
		CMOVQCS(room, ahead)
		addBytes(popcountBytes(c.adder(ahead).add(), 0), inVectors)
	})
	VPSLLQ(U8(hammingPlanes), inVectors, inVectors)
	Comment("The planes add at most 31*8 to a byte: no overflow.")
	perByte := popcountBytes(c.planes[0], 0)
	for k := 1; k < hammingPlanes; k++ {
		VPADDB(popcountBytes(c.planes[k], k), perByte, perByte)
	}
	addBytes(perByte, inVectors)

	Label("tail")
	loop("bytes", left, cacheLine, []cursor{a, b}, func() {
		perByte := popcountBytes(s.difference(a, b, 0), 0)
		VPADDB(popcountBytes(s.difference(a, b, 1), 0), perByte, perByte)
		addBytes(perByte, inVectors)
	})
	ADDQ(s.sum(inVectors), c.inWords)
	return c.inWords
}

// adder takes one block. It prefetches so many bytes ahead, unless ahead is nil.
func (c blockCounter) adder(ahead reg.Register) pairAdder {
	const s = avx2
	taken := 0
	return pairAdder{c.planes, func() *pair {
		if taken == blockVectors {
			return nil
		}
		// The second vector is never formed: both its operands go straight into the XOR.
		first, second := s.difference(c.a, c.b, taken), (taken+1)*s.size()
		differ := s.xor(c.b.Offset(second), s.xor(c.a.Offset(second), first))
		c.accompany(taken, taken+2, ahead)
		taken += 2
		return &pair{first, differ}
	}}
}

// accompany emits some vectors' share of a block's words and prefetches. There are as
// many of each as the block has cache lines.
func (c blockCounter) accompany(from, to int, ahead reg.Register) {
	for k := from * blockWords / blockVectors; k < to*blockWords/blockVectors; k++ {
		if ahead != nil {
			PREFETCHT0(c.b.Offset(k*cacheLine).Idx(ahead, 1))
		}
		word, at := GP64(), blockVectors*avx2.size()+8*k
		MOVQ(c.a.Offset(at), word)
		XORQ(c.b.Offset(at), word)
		POPCNTQ(word, word)
		ADDQ(word, c.inWords)
	}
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
