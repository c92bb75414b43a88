package main

import (
	"bytes"
	"fmt"
	"math/bits"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive,staticcheck // avo programs read as assembly
	. "github.com/mmcloughlin/avo/operand" //nolint:revive,staticcheck // likewise
	"github.com/mmcloughlin/avo/reg"
)

const (
	wordBytes = 4
	lineBits  = 8 * cacheLine

	// A count has countPlanes bits and starts at bias, so that it can go either
	// way. mostColumns in package asm follows from this.
	countPlanes = 11
	bias        = 1 << (countPlanes - 1)
	// The low planes stay in registers; the others change once in 32 columns.
	lowPlanes = 5
)

// columnDistances counts vertically into bit planes, and then transposes the
// planes into one number for each bit. It takes the columns a vector at a time.
func (s isa) columnDistances() {
	s.function("columnDistances",
		"func(dst, from []uint32, growth int32, lines *[16]uint32, lastStart int, gained, lost []uint32) bool",
		fmt.Sprintf("takes up to %d columns in each list, and returns false if one starts past lastStart.", bias-1))
	c := counter{isa: s, stack: Mem{Base: GP64()}, lines: pointer("lines", 1)}
	LEAQ(AllocLocal((countPlanes+2)*s.size()).Offset(s.size()-1), c.stack.Base)
	ANDQ(I8(-s.size()), c.stack.Base)
	dst, from, stringsLeft := slice("dst", 1), slice("from", 1), Load(Param("dst").Len(), GP64())
	for _, list := range []string{"lost", "gained"} {
		checkAndPrefetch(list, c.lines, stringsLeft)
	}
	Label("line")
	bytesLeft := GP64()
	MOVQ(U32(cacheLine), bytesLeft)
	loop("part", bytesLeft, s.size(), []cursor{dst, from, c.lines}, func() {
		c.countLostLessGained()
		base, scalar := s.vector(), Load(Param("growth"), GP32())
		SUBL(U32(2*bias), scalar)
		VMOVD(scalar, base.AsX())
		VPBROADCASTD(base.AsX(), base)
		s.transpose(c.doubled(), c.stack, func(bit int, twice vector) {
			VPADDD(base, twice, twice)
			VPADDD(from.Offset(bit*cacheLine), twice, twice)
			s.move(twice, dst.Offset(bit*cacheLine))
		})
	})
	ADDQ(U32(lineBits*wordBytes-cacheLine), dst.Base)
	ADDQ(U32(lineBits*wordBytes-cacheLine), from.Base)
	SUBQ(U32(lineBits), stringsLeft)
	JNZ(LabelRef("line"))
	returnBool(true)
	Label("out_of_range")
	returnBool(false)
}

// checkAndPrefetch goes through a list before any counting. The adders fill the
// CPU's window so fast that they could have only a few cache misses in flight,
// and memory is quickest when asked for a column's lines together.
func checkAndPrefetch(list string, lines cursor, strings reg.Register) {
	starts, count := slice(list, wordBytes), Load(Param(list).Len(), GP64())
	lastStart, height := Load(Param("lastStart"), GP64()), GP64()
	MOVQ(strings, height)
	SHRQ(U8(3), height)
	loop(list, count, 1, []cursor{starts}, func() {
		at, end := GP64(), GP64()
		MOVL(starts.Mem, at.As32())
		CMPQ(at, lastStart)
		JG(LabelRef("out_of_range"))
		linesToBytes(at)
		LEAQ(Mem{Base: at, Index: height, Scale: 1}, end)
		Label(list + "_line")
		PREFETCHT0(lines.Idx(at, 1))
		ADDQ(U8(cacheLine), at)
		CMPQ(at, end)
		JB(LabelRef(list + "_line"))
	})
}

func linesToBytes(n reg.Register) { SHLQ(U8(bits.TrailingZeros(cacheLine)), n) }

// A counter has a number for each bit of a vector, held as bit planes.
type counter struct {
	isa
	low   []vector
	stack Mem // the other planes
	lines cursor
}

func (c *counter) high(k int) Mem { return c.stack.Offset((k + 1) * c.size()) }

var allOnes = constant("allOnes", bytes.Repeat([]byte{0xff}, 16)...)

// Inverting every plane turns n into -1-n. So adding the lost columns,
// inverting, adding the gained ones and inverting again leaves lost - gained.
func (c *counter) countLostLessGained() {
	c.reset()
	starts, count, lists := slice("lost", wordBytes), Load(Param("lost").Len(), GP64()), GP64()
	MOVQ(U32(2), lists)
	Label("list")
	c.addColumns(starts, count)
	c.invert()
	Load(Param("gained").Base(), starts.Base)
	Load(Param("gained").Len(), count)
	DECQ(lists)
	JNZ(LabelRef("list"))
}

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
func (c *counter) addColumns(starts cursor, count reg.Register) {
	loop("columns", count, 1<<lowPlanes, []cursor{starts}, func() { c.carryHigh(c.addGroup(starts, lowPlanes)) })
	carry := c.zero()
	for k, plane := range c.low {
		group, skip := c.zero(), fmt.Sprint("no_group", 1<<k)
		TESTQ(U32(1<<k), count)
		JZ(LabelRef(skip))
		c.move(c.addGroup(starts, k), group)
		ADDQ(U32(starts.stride<<k), starts.Base)
		Label(skip)
		inputs := []vector{carry, group}
		carry = adder{c.isa, []vector{plane}, func() (v vector) { v, inputs = inputs[0], inputs[1:]; return v }}.add()
	}
	c.carryHigh(carry)
}

// addGroup adds 1<<levels columns to so many planes, and returns the carry.
func (c *counter) addGroup(starts cursor, levels int) vector {
	next := starts.Mem
	return adder{c.isa, c.low[:levels], func() vector {
		at := GP64()
		MOVL(next, at.As32())
		next = next.Offset(starts.stride)
		linesToBytes(at)
		return c.load(c.lines.Idx(at, 1))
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
