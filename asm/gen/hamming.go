package main

import (
	"fmt"
	"math/bits"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive // avo programs read as assembly
	. "github.com/mmcloughlin/avo/operand" //nolint:revive // likewise
	"github.com/mmcloughlin/avo/reg"
)

// nibblePopcounts[k] is the popcount of each nibble, times 1<<k.
var nibblePopcounts = func() (tables [hammingPlanes + 1]Mem) {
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
	hammingPlanes = 4

	// A block has 28 vectors, in groups of 1<<4, 1<<3 and 1<<2. Its last bytes go to
	// POPCNT, whose integer units would otherwise be idle.
	blockBytes   = 1024
	blockVectors = 28
	blockWords   = (blockBytes - blockVectors*int(avx2)) / 8

	// Vectors are loaded so many before their turn, which hides the loads' latency.
	loadAhead = 2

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
	a, b      cursor
	planes    []vector
	inVectors vector // 64-bit elements
	inWords   reg.Register
}

// harleySeal compresses each group of vectors to one before it counts any bits.
func harleySeal(a, b cursor, left reg.Register) reg.Register {
	const s = avx2
	c := blockCounter{a, b, make([]vector, hammingPlanes), s.zero(), GP64()}
	XORQ(c.inWords, c.inWords)
	CMPQ(left, U32(blockBytes))
	JB(LabelRef("tail"))

	Comment("The first block finds the planes empty.")
	c.addBlock(nil)
	advance(left, blockBytes, []cursor{a, b})
	ahead := GP64()
	MOVQ(U32(prefetchAhead), ahead)
	loop("bytes", left, blockBytes, []cursor{a, b}, func() {
		room := GP64()
		LEAQ(Mem{Base: left, Disp: -blockBytes}, room)
		CMPQ(room, ahead)
		CMOVQCS(room, ahead)
		c.addBlock(ahead)
	})
	Comment("The planes add at most 15*8 to a byte: no overflow.")
	perByte := popcountBytes(c.planes[0], 0)
	for k := 1; k < hammingPlanes; k++ {
		VPADDB(popcountBytes(c.planes[k], k), perByte, perByte)
	}
	addBytes(perByte, c.inVectors)

	Label("tail")
	loop("bytes", left, cacheLine, []cursor{a, b}, func() {
		perByte := popcountBytes(s.difference(a, b, 0), 0)
		VPADDB(popcountBytes(s.difference(a, b, 1), 0), perByte, perByte)
		addBytes(perByte, c.inVectors)
	})
	ADDQ(s.sum(c.inVectors), c.inWords)
	return c.inWords
}

// addBlock prefetches so many bytes ahead, unless ahead is nil.
func (c blockCounter) addBlock(ahead reg.Register) {
	var loaded []vector
	vectors := 0
	next := func() (v vector) {
		for ; vectors < blockVectors && len(loaded) <= loadAhead; vectors++ {
			loaded = append(loaded, avx2.difference(c.a, c.b, vectors))
			c.accompany(vectors, ahead)
		}
		v, loaded = loaded[0], loaded[1:]
		return v
	}
	// The carries add at most 28*8 to a byte: no overflow.
	perByte := popcountBytes(adder{avx2, c.planes, next}.add(), hammingPlanes)
	for k := hammingPlanes - 1; k >= 2; k-- {
		VPADDB(popcountBytes(adder{avx2, c.planes[:k], next}.add(), k), perByte, perByte)
	}
	addBytes(perByte, c.inVectors)
}

// accompany emits the i'th vector's share of a block's words and prefetches. There
// are as many of each as the block has cache lines.
func (c blockCounter) accompany(i int, ahead reg.Register) {
	for k := i * blockWords / blockVectors; k < (i+1)*blockWords/blockVectors; k++ {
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
