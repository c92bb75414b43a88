package main

import (
	. "github.com/mmcloughlin/avo/build"   //nolint:revive // avo programs read as assembly
	. "github.com/mmcloughlin/avo/operand" //nolint:revive // likewise
)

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
