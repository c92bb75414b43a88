package main

import (
	. "github.com/mmcloughlin/avo/build"   //nolint:revive // avo programs read as assembly
	. "github.com/mmcloughlin/avo/operand" //nolint:revive // likewise
)

func (s isa) accumulateNear() {
	s.function("accumulateNear",
		"func(sums []uint64, maxima, row, limits []uint32, limit uint32, near []uint64) (sum uint64, maximum uint32)",
		"folds the whole vectors of row into sums and maxima, and stores their bits of near.")
	limits, near := slice("limits", 4), slice("near", 0)
	limit, minusOne := s.broadcast(Load(Param("limit"), GP32())), s.load(allOnes)
	// One unsigned comparison tests both ends of the range, since 0-1 wraps around.
	s.foldRow([]cursor{limits}, func(distances vector) {
		bound, less, marks := s.vector(), s.vector(), GP32()
		VPMAXUD(limits.Mem, limit, bound)
		VPADDD(minusOne, distances, less)
		if s == avx2 {
			VPMAXUD(less, bound, bound)
			VPCMPEQD(less, bound, bound)
			VMOVMSKPS(bound, marks)
			NOTL(marks)
			MOVB(marks.As8(), near.Mem)
		} else {
			const below = 1
			k := K()
			VPCMPUD(U8(below), bound, less, k)
			KMOVW(k, near.Mem)
		}
		ADDQ(U8(s.size()/4/8), near.Base)
	})
}

// foldRow emits the kernel's loop and its return. It hands each
// vector of distances to visit, and moves more cursors along with its own.
func (s isa) foldRow(more []cursor, visit func(distances vector)) {
	sums, maxima, row := slice("sums", 8), slice("maxima", 4), slice("row", 4)
	left := Load(Param("row").Len(), GP64())
	sum, maximum := s.zero(), s.zero()
	loop("distances", left, s.size()/4, append(more, sums, maxima, row), func() {
		v := s.load(row.Mem)
		visit(v)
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
