package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive // avo programs read as assembly
	. "github.com/mmcloughlin/avo/operand" //nolint:revive // likewise
)

// lowHalves[n] selects the low n of every 2n bits.
var lowHalves = func() map[int]Mem {
	masks := map[int]Mem{}
	for n := 1; n < 32; n *= 2 {
		mask := binary.LittleEndian.AppendUint32(nil, math.MaxUint32/(1<<n+1))
		masks[n] = constant(fmt.Sprint("lowHalves", n), bytes.Repeat(mask, avx512.size()/len(mask))...)
	}
	return masks
}()

// transpose treats each 32-bit element of the planes as a square of bits. For
// each bit it hands emit a vector whose elements have, as their bit k, that bit
// of planes[k]. The planes come in fours. Those that are nil or left out stand
// for zero, and cost less.
//
// The five rounds of swaps take two passes, so that AVX2's registers suffice.
// The planes wait in scratch in between.
func (s isa) transpose(planes []Op, scratch Mem, emit func(bit int, v vector)) {
	for first := 0; first < len(planes); first += 4 {
		four := make([]vector, 4)
		for i, plane := range planes[first:][:4] {
			if plane != nil {
				four[i] = s.load(plane)
			}
		}
		s.swapAll(four, 1)
		for i, v := range four {
			s.move(v, scratch.Offset((first+i)*s.size()))
		}
	}
	for first := range 4 {
		eight := make([]vector, 8)
		for i := range len(planes) / 4 {
			eight[i] = s.load(scratch.Offset((first + 4*i) * s.size()))
		}
		s.swapAll(eight, 4)
		for i, v := range eight {
			emit(first+4*i, v)
		}
	}
}

// swapAll transposes a square whose cells are groups of so many bits.
func (s isa) swapAll(rows []vector, cell int) {
	for step := 1; step < len(rows); step *= 2 {
		for i := range rows {
			if i&step == 0 {
				rows[i], rows[i+step] = s.swap(rows[i], rows[i+step], step*cell)
			}
		}
	}
}

// swap exchanges the high n of every 2n bits in a with the low n in b.
func (s isa) swap(a, b vector, n int) (_, _ vector) {
	mask := lowHalves[n]
	switch {
	case a == nil && b == nil:
		return nil, nil
	case b == nil && 2*n == 32:
		return s.and(mask, a), s.shiftRight(a, n)
	case b == nil:
		return s.and(mask, a), s.and(mask, s.shiftRight(a, n))
	case a == nil:
		low := s.and(mask, b)
		return s.shiftLeft(low, n), s.xor(low, b)
	}
	if s == avx512 {
		// Each result is a bit-select, written over the shifted copy.
		const keepFirstWhereMask, keepSecondWhereMask = 0xe4, 0xd8
		low, high := s.shiftLeft(b, n), s.shiftRight(a, n)
		VPTERNLOGD(U8(keepSecondWhereMask), mask, a, low)
		VPTERNLOGD(U8(keepFirstWhereMask), mask, b, high)
		return low, high
	}
	differ := s.and(mask, s.xor(s.shiftRight(a, n), b))
	return s.xor(s.shiftLeft(differ, n), a), s.xor(differ, b)
}

func (s isa) shiftLeft(v vector, n int) vector {
	shifted := s.vector()
	VPSLLD(U8(n), v, shifted)
	return shifted
}

func (s isa) shiftRight(v vector, n int) vector {
	shifted := s.vector()
	VPSRLD(U8(n), v, shifted)
	return shifted
}
