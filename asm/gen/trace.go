package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive // avo programs read as assembly
	. "github.com/mmcloughlin/avo/operand" //nolint:revive // likewise
	"github.com/mmcloughlin/avo/reg"
)

// A count's class is the greater of its nibbles' entries: every class in the
// second table is above every class in the first.
var (
	classOfLowNibble  = constant("classOfLowNibble", 0, 1, 2, 4, 8, 8, 8, 8, 16, 16, 16, 16, 16, 16, 16, 16)
	classOfHighNibble = constant("classOfHighNibble",
		0, 32, 64, 64, 64, 64, 64, 64, 128, 128, 128, 128, 128, 128, 128, 128)
)

// eachHitChunk walks the first cursor in chunks, skips those that are all zero,
// and hands the others to visit, classified.
func (s isa) eachHitChunk(left reg.Register, cursors []cursor, visit func(classes []vector)) {
	lowTable, highTable, nibble := s.repeat(classOfLowNibble), s.repeat(classOfHighNibble), s.repeat(lowNibbles)
	for _, vectors := range []int{4, 1} {
		loop("bytes", left, vectors*s.size(), cursors, func() {
			chunk := []vector{s.load(cursors[0].Mem)}
			hits := chunk[0]
			for i := 1; i < vectors; i++ {
				chunk = append(chunk, s.load(cursors[0].Offset(i*s.size())))
				hits = s.or(chunk[i], hits)
			}
			skip := fmt.Sprintf("skip%d", vectors)
			s.test(hits, hits)
			JZ(LabelRef(skip))
			for _, v := range chunk {
				high := s.vector()
				VPSRLW(U8(4), v, high)
				VPSHUFB(s.and(nibble, high), highTable, high)
				// Unmasked, a count from 128 up looks up zero, which is as good.
				VPSHUFB(v, lowTable, v)
				VPMAXUB(high, v, v)
			}
			visit(chunk)
			Label(skip)
		})
	}
}

func (s isa) classify() {
	s.function("classify", "func(trace []byte)", "classifies the whole vectors of trace.")
	trace := slice("trace", 1)
	s.eachHitChunk(Load(Param("trace").Len(), GP64()), []cursor{trace}, func(classes []vector) {
		for i, v := range classes {
			s.move(v, trace.Offset(i*s.size()))
		}
	})
	leave()
}

func (s isa) newBits() {
	s.function("newBits", "func(trace, virgin []byte) bool", "searches the whole vectors of trace and virgin.")
	trace, virgin := slice("trace", 1), slice("virgin", 1)
	s.eachHitChunk(Load(Param("trace").Len(), GP64()), []cursor{trace, virgin}, func(classes []vector) {
		found := s.and(virgin.Mem, classes[0])
		for i := 1; i < len(classes); i++ {
			found = s.or(s.and(virgin.Offset(i*s.size()), classes[i]), found)
		}
		s.test(found, found)
		JNZ(LabelRef("found"))
	})
	returnBool(false)
	Label("found")
	returnBool(true)
}
