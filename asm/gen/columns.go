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
	wordBytes   = 4

	// A count has countPlanes bits and starts at bias, so that it can go either
	// way. mostColumns in package asm follows from this.
	countPlanes = 11
	bias        = 1 << (countPlanes - 1)
	// The low planes stay in registers; the others change once in 32 columns.
	lowPlanes = 5
)

// columnDistances counts vertically into bit planes, and then transposes the
// planes into one number for each bit. AVX2 takes a column in two passes.
//
// Inverting every plane turns n into -1-n. So adding the lost columns,
// inverting, adding the gained ones and inverting again leaves lost - gained.
func (s isa) columnDistances() {
	s.function("columnDistances",
		"func(dst, from *[512]uint32, growth int32, words, gained, lost []uint32) bool",
		fmt.Sprintf("takes up to %d offsets in each list, and returns false if one is out of range.", bias-1))
	c := counter{isa: s, stack: Mem{Base: GP64()}, words: slice("words", 1)}
	LEAQ(AllocLocal((countPlanes+2)*s.size()).Offset(s.size()-1), c.stack.Base)
	ANDQ(I8(-s.size()), c.stack.Base)
	c.lastOffset = Load(Param("words").Len(), GP64())
	SUBQ(U8(columnBytes/wordBytes), c.lastOffset)
	dst, from, left := pointer("dst", 1), pointer("from", 1), GP64()
	MOVQ(U32(columnBytes), left)

	loop("part", left, s.size(), []cursor{dst, from, c.words}, func() {
		c.reset()
		offsets, count, lists := slice("lost", wordBytes), Load(Param("lost").Len(), GP64()), GP64()
		MOVQ(U32(2), lists)
		Label("list")
		c.addColumns(offsets, count)
		c.invert()
		Load(Param("gained").Base(), offsets.Base)
		Load(Param("gained").Len(), count)
		DECQ(lists)
		JNZ(LabelRef("list"))

		base, scalar := s.vector(), Load(Param("growth"), GP32())
		SUBL(U32(2*bias), scalar)
		VMOVD(scalar, base.AsX())
		VPBROADCASTD(base.AsX(), base)
		s.transpose(c.doubled(), c.stack, func(bit int, twice vector) {
			VPADDD(base, twice, twice)
			VPADDD(from.Offset(bit*columnBytes), twice, twice)
			s.move(twice, dst.Offset(bit*columnBytes))
		})
	})
	returnBool(true)
	Label("out_of_range")
	returnBool(false)
}

// A counter has a number for each bit of a vector, held as bit planes.
type counter struct {
	isa
	low        []vector
	stack      Mem // the other planes
	words      cursor
	lastOffset reg.Register
}

func (c *counter) high(k int) Mem { return c.stack.Offset((k + 1) * c.size()) }

var allOnes = constant("allOnes", bytes.Repeat([]byte{0xff}, 16)...)

func (c *counter) reset() {
	for range lowPlanes {
		c.low = append(c.low, c.zero())
	}
	for k := lowPlanes; k < countPlanes-1; k++ {
		c.move(c.low[0], c.high(k))
	}
	c.move(c.repeat(allOnes), c.high(countPlanes-1))
}

func (c *counter) invert() {
	ones := c.repeat(allOnes)
	for _, plane := range c.low {
		c.xorInto(ones, plane)
	}
	for k := lowPlanes; k < countPlanes; k++ {
		c.move(c.xor(c.high(k), ones), c.high(k))
	}
}

// doubled returns the planes of twice the counts.
func (c *counter) doubled() []Op {
	planes := []Op{nil}
	for _, plane := range c.low {
		planes = append(planes, plane)
	}
	for k := lowPlanes; k < countPlanes; k++ {
		planes = append(planes, c.high(k))
	}
	return planes
}

// addColumns consumes a list. What whole groups of 32 leave over is taken by its
// binary digits, smallest first, so that one carry ripples up for all of them.
func (c *counter) addColumns(offsets cursor, count reg.Register) {
	loop("columns", count, 1<<lowPlanes, []cursor{offsets}, func() { c.carryHigh(c.addGroup(offsets, lowPlanes)) })
	carry := c.zero()
	for k, plane := range c.low {
		group, skip := c.zero(), fmt.Sprint("no_group", 1<<k)
		TESTQ(U32(1<<k), count)
		JZ(LabelRef(skip))
		c.move(c.addGroup(offsets, k), group)
		ADDQ(U32(offsets.stride<<k), offsets.Base)
		Label(skip)
		inputs := []vector{carry, group}
		carry = adder{c.isa, []vector{plane}, func() (v vector) { v, inputs = inputs[0], inputs[1:]; return v }}.add()
	}
	c.carryHigh(carry)
}

// addGroup adds 1<<levels columns to so many planes, and returns the carry.
func (c *counter) addGroup(offsets cursor, levels int) vector {
	next := offsets.Mem
	return adder{c.isa, c.low[:levels], func() vector {
		offset := GP64()
		MOVL(next, offset.As32())
		next = next.Offset(offsets.stride)
		CMPQ(offset, c.lastOffset)
		JG(LabelRef("out_of_range"))
		return c.load(c.words.Idx(offset, wordBytes))
	}}.add()
}

func (c *counter) carryHigh(carry vector) {
	for k := lowPlanes; k < countPlanes; k++ {
		plane := c.load(c.high(k))
		c.move(c.xor(carry, plane), c.high(k))
		if k+1 < countPlanes {
			carry = c.and(carry, plane)
		}
	}
}
