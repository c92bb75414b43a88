package main

import (
	"bytes"
	"fmt"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive,staticcheck // avo programs read as assembly
	. "github.com/mmcloughlin/avo/operand" //nolint:revive,staticcheck // likewise
	"github.com/mmcloughlin/avo/reg"
)

const (
	columnBytes = cacheLine
	countPlanes = 11 // two's complement; mostColumns in package asm follows from it
)

// columnDistances counts vertically into bit planes on the stack, each as wide
// as a column, and then transposes the planes into one number for each bit.
//
// Inverting every plane turns n into -1-n. So adding the lost columns,
// inverting, adding the gained ones and inverting again leaves lost - gained.
func (s isa) columnDistances() {
	s.function("columnDistances",
		"func(dst, from *[512]uint32, growth int32, words []uint64, gained, lost []uint32) bool",
		fmt.Sprintf("takes up to %d offsets in each list, and returns false if one is out of range.", 1<<(countPlanes-1)-1))
	planes := Mem{Base: GP64()}
	LEAQ(AllocLocal((countPlanes+1)*columnBytes).Offset(columnBytes-1), planes.Base)
	ANDQ(I8(-columnBytes), planes.Base)
	zero := s.zero()
	for at := 0; at < countPlanes*columnBytes; at += s.size() {
		s.move(zero, planes.Offset(at))
	}
	words := slice("words", 0)
	lastOffset := Load(Param("words").Len(), GP64())
	SUBQ(U8(columnBytes/8), lastOffset)

	offsets, left, lists := slice("lost", 4), Load(Param("lost").Len(), GP64()), GP64()
	MOVQ(U32(2), lists)
	Label("list")
	for _, levels := range []int{5, 3, 1, 0} {
		loop("columns", left, 1<<levels, []cursor{offsets}, func() {
			for part := 0; part < columnBytes; part += s.size() {
				next := offsets.Mem
				s.addToPlanes(planes.Offset(part), levels, func() vector {
					offset := GP64()
					MOVL(next, offset.As32())
					next = next.Offset(offsets.stride)
					if part == 0 {
						CMPQ(offset, lastOffset)
						JG(LabelRef("out_of_range"))
					}
					return s.load(words.Idx(offset, 8).Offset(part))
				})
			}
		})
	}
	ones := s.repeat(allOnes)
	for at := 0; at < countPlanes*columnBytes; at += s.size() {
		s.move(s.xor(planes.Offset(at), ones), planes.Offset(at))
	}
	Load(Param("gained").Base(), offsets.Base)
	Load(Param("gained").Len(), left)
	DECQ(lists)
	JNZ(LabelRef("list"))

	s.storeDistances(planes)
	returnBool(true)
	Label("out_of_range")
	returnBool(false)
}

var allOnes = constant("allOnes", bytes.Repeat([]byte{0xff}, 16)...)

// addToPlanes adds 1<<levels inputs to the planes in memory.
func (s isa) addToPlanes(planes Mem, levels int, next func() vector) {
	low := make([]vector, levels)
	for k := range low {
		low[k] = s.load(planes.Offset(k * columnBytes))
	}
	carry := adder{s, low, next}.add()
	for k, v := range low {
		s.move(v, planes.Offset(k*columnBytes))
	}
	for k := levels; k < countPlanes; k++ {
		v := s.load(planes.Offset(k * columnBytes))
		s.move(s.xor(carry, v), planes.Offset(k*columnBytes))
		if k+1 < countPlanes {
			carry = s.and(carry, v)
		}
	}
}

// storeDistances stores from + growth + 2*count, a vector of 16-bit counts at a time.
func (s isa) storeDistances(planes Mem) {
	dst, from, growth := pointer("dst", 4*8), pointer("from", 4*8), s.vector()
	VMOVD(Load(Param("growth"), GP32()), growth.AsX())
	VPBROADCASTD(growth.AsX(), growth)
	transpose := pick(s, transposeByCompare, transposeByMask)()
	left := GP64()
	MOVQ(U32(columnBytes), left)
	loop("transpose", left, s.size()/16, []cursor{dst, from, {planes, 1}}, func() {
		twice, upper := transpose(planes), s.vector()
		var halves []reg.Register
		if s == avx2 {
			VEXTRACTI128(U8(1), twice, upper.AsX())
			halves = []reg.Register{twice.AsX(), upper.AsX()}
		} else {
			VEXTRACTI64X4(U8(1), twice, upper.AsY())
			halves = []reg.Register{twice.AsY(), upper.AsY()}
		}
		for h, half := range halves {
			v := s.vector()
			VPMOVSXWD(half, v)
			VPADDD(v, growth, v)
			VPADDD(from.Offset(h*s.size()), v, v)
			s.move(v, dst.Offset(h*s.size()))
		}
	})
}

// A transposer emits twice the counts for the first bits of planes, as 16-bit elements.
type transposer func(planes Mem) vector

var bitOfElement = constant("bitOfElement",
	1, 0, 2, 0, 4, 0, 8, 0, 16, 0, 32, 0, 64, 0, 128, 0,
	0, 1, 0, 2, 0, 4, 0, 8, 0, 16, 0, 32, 0, 64, 0, 128)

func transposeByCompare() transposer {
	const s = avx2
	bit := s.load(bitOfElement)
	return func(planes Mem) vector {
		twice := s.zero()
		for k := countPlanes - 1; k >= 0; k-- {
			v := s.vector()
			VPBROADCASTW(planes.Offset(k*columnBytes), v)
			VPAND(bit, v, v)
			VPCMPEQW(bit, v, v)
			if k == countPlanes-1 {
				VPADDW(v, twice, twice) // v is -1, and the top plane is the sign
			} else {
				VPSUBW(v, twice, twice)
			}
			VPADDW(twice, twice, twice)
		}
		return twice
	}
}

func transposeByMask() transposer {
	const s = avx512
	worth := make([]vector, countPlanes)
	for k := range worth {
		value := int16(2 << k)
		if k == countPlanes-1 {
			value = -value
		}
		scalar := GP32()
		worth[k] = s.vector()
		MOVL(U32(uint16(value)), scalar)
		VPBROADCASTW(scalar, worth[k])
	}
	return func(planes Mem) vector {
		twice := s.zero()
		for k := range worth {
			mask := K()
			KMOVD(planes.Offset(k*columnBytes), mask)
			VPADDW(worth[k], twice, mask, twice)
		}
		return twice
	}
}

func (s isa) accumulate() {
	s.function("accumulate", "func(sums []uint64, maxima, row []uint32) (sum uint64, maximum uint32)",
		"folds the whole vectors of row into sums and maxima.")
	sums, maxima, row := slice("sums", 8), slice("maxima", 4), slice("row", 4)
	left := Load(Param("row").Len(), GP64())
	sum, maximum := s.zero(), s.zero()
	loop("distances", left, s.size()/4, []cursor{sums, maxima, row}, func() {
		v := s.load(row.Mem)
		VPMAXUD(v, maximum, maximum)
		VPMAXUD(maxima.Mem, v, v)
		s.move(v, maxima.Mem)
		for half := range 2 {
			wide := s.vector()
			VPMOVZXDQ(row.Offset(half*s.size()/2), wide)
			VPADDQ(wide, sum, sum)
			VPADDQ(sums.Offset(half*s.size()), wide, wide)
			s.move(wide, sums.Offset(half*s.size()))
		}
	})
	Store(s.sum(sum), Return("sum"))
	x, other, result := s.fold(maximum, VPMAXUD), XMM(), GP32()
	for _, swap := range []U8{0b01_00_11_10, 0b10_11_00_01} {
		VPSHUFD(swap, x, other)
		VPMAXUD(other, x, x)
	}
	VMOVD(x, result)
	Store(result, Return("maximum"))
	leave()
}
