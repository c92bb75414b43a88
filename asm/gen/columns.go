package main

import (
	"bytes"
	"fmt"
	"math/bits"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive // avo programs read as assembly
	. "github.com/mmcloughlin/avo/operand" //nolint:revive // likewise
	"github.com/mmcloughlin/avo/reg"
)

const (
	// A count has countPlanes bits and starts at bias, so that it can go either way.
	countPlanes = 11
	bias        = 1 << (countPlanes - 1)

	// Package asm has the same limits.
	mostColumns = bias - 1
	mostLines   = 9

	// Columns are added in groups, which use lowPlanes as their adders.
	lowPlanes    = 5
	groupColumns = 1 << lowPlanes

	// The stack frame: the planes, the transposition's scratch, the columns' addresses.
	planeBytes   = mostLines * cacheLine
	scratchAt    = countPlanes * planeBytes
	addressesAt  = scratchAt + (countPlanes+1)*cacheLine
	addressBytes = 8
	frameBytes   = addressesAt + 2*mostColumns*addressBytes
)

// A counter has a number for each bit of a column, held as bit planes.
type counter struct {
	isa
	frame  Mem
	height reg.Register // of a column, in bytes
	part   reg.Register // the offset of the vector at hand, in a column and in a plane

	next, ahead, end Mem // among the addresses: to count, to prefetch, past the last
	credit           reg.Register
}

// columnDistances counts vertically into bit planes, and then transposes the
// planes into one number for each bit.
//
// Inverting every plane turns n into -1-n. So adding the lost columns,
// inverting, adding the gained ones and inverting again leaves lost - gained.
func (s isa) columnDistances() {
	s.function("columnDistances",
		"func(dst, from []uint32, growth int32, lines *[16]uint32, lastStart int, gained, lost []uint32) bool",
		fmt.Sprintf("takes up to %d columns in each list, of 1 to %d lines. "+
			"It returns false if one starts past lastStart.", mostColumns, mostLines))
	register := func() Mem { return Mem{Base: GP64()} }
	c := counter{s, register(), Load(Param("dst").Len(), GP64()), GP64(), register(), register(), register(), GP64()}
	SHRQ(U8(3), c.height)
	LEAQ(AllocLocal(frameBytes+cacheLine).Offset(cacheLine-1), c.frame.Base)
	ANDQ(I8(-cacheLine), c.frame.Base)
	c.findColumns()
	c.reset()

	count, lists := Load(Param("lost").Len(), GP64()), GP64()
	MOVQ(U32(2), lists)
	Label("list")
	loop("columns", count, groupColumns, []cursor{{c.next, addressBytes}}, func() {
		c.update("group", false, func(low []vector) vector { return c.addGroup(c.next, low) })
	})
	c.update("rest", true, func(low []vector) vector { return c.addRest(count, low) })
	LEAQ(c.next.Idx(count, addressBytes), c.next.Base)
	Load(Param("gained").Len(), count)
	DECQ(lists)
	JNZ(LabelRef("list"))

	c.storeDistances()
	returnBool(true)
	Label("out_of_range")
	returnBool(false)
}

// findColumns checks both lists and turns them into one of addresses.
func (c *counter) findColumns() {
	lines, lastStart := pointer("lines", 0), Load(Param("lastStart"), GP64())
	for _, m := range []Mem{c.next, c.ahead, c.end} {
		LEAQ(c.frame.Offset(addressesAt), m.Base)
	}
	for _, list := range []string{"lost", "gained"} {
		starts := slice(list, 4)
		loop(list, Load(Param(list).Len(), GP64()), 1, []cursor{starts, {c.end, addressBytes}}, func() {
			at := GP64()
			MOVL(starts.Mem, at.As32())
			CMPQ(at, lastStart)
			JG(LabelRef("out_of_range"))
			SHLQ(U8(bits.TrailingZeros(cacheLine)), at)
			ADDQ(lines.Base, at)
			MOVQ(at, c.end)
		})
	}
	IMUL3Q(U8(groupColumns), c.height, c.credit)
}

// prefetch asks for as many bytes as a group reads of one part, a group ahead of
// the counting. The adders fill the CPU's window so fast that they could have
// only a few cache misses in flight. It goes by whole columns, because memory is
// quickest when asked for adjacent lines together.
func (c *counter) prefetch(name string) {
	ADDQ(U32(groupColumns*c.size()), c.credit)
	Label(name + "_column")
	CMPQ(c.credit, c.height)
	JL(LabelRef(name + "_prefetched"))
	CMPQ(c.ahead.Base, c.end.Base)
	JAE(LabelRef(name + "_prefetched"))
	column, at := Mem{Base: GP64()}, GP64()
	MOVQ(c.ahead, column.Base)
	XORQ(at, at)
	Label(name + "_line")
	PREFETCHT0(column.Idx(at, 1))
	ADDQ(U8(cacheLine), at)
	CMPQ(at, c.height)
	JB(LabelRef(name + "_line"))
	ADDQ(U8(addressBytes), c.ahead.Base)
	SUBQ(c.height, c.credit)
	JMP(LabelRef(name + "_column"))
	Label(name + "_prefetched")
}

func (c *counter) eachPart(name string, body func()) {
	XORQ(c.part, c.part)
	Label(name)
	body()
	ADDQ(U8(c.size()), c.part)
	CMPQ(c.part, c.height)
	JB(LabelRef(name))
}

func (c *counter) plane(k int) Mem { return c.frame.Offset(k*planeBytes).Idx(c.part, 1) }

var allOnes = constant("allOnes", bytes.Repeat([]byte{0xff}, cacheLine)...)

func (c *counter) reset() {
	zero, ones := c.zero(), c.load(allOnes)
	c.eachPart("reset", func() {
		for k := range countPlanes - 1 {
			c.move(zero, c.plane(k))
		}
		c.move(ones, c.plane(countPlanes-1))
	})
}

// update has add work on each part's low planes, and takes the carry that it
// returns up through the others.
func (c *counter) update(name string, thenInvert bool, add func(low []vector) (carry vector)) {
	store := func(v vector, k int) {
		if thenInvert {
			c.xorInto(allOnes, v)
		}
		c.move(v, c.plane(k))
	}
	c.eachPart(name, func() {
		c.prefetch(name)
		low := make([]vector, lowPlanes)
		for k := range low {
			low[k] = c.load(c.plane(k))
		}
		carry := add(low)
		for k, v := range low {
			store(v, k)
		}
		for k := lowPlanes; k < countPlanes; k++ {
			plane := c.load(c.plane(k))
			store(c.xor(carry, plane), k)
			if k+1 < countPlanes {
				carry = c.and(carry, plane)
			}
		}
	})
}

// addGroup adds 1<<len(planes) columns, and returns the carry.
func (c *counter) addGroup(addresses Mem, planes []vector) vector {
	return adder{c.isa, planes, func() vector {
		column := Mem{Base: GP64()}
		MOVQ(addresses, column.Base)
		addresses = addresses.Offset(addressBytes)
		return c.load(column.Idx(c.part, 1))
	}}.add()
}

// addRest adds less than a group. It goes by the binary digits of count, smallest
// first, so that one carry ripples up for all of them.
func (c *counter) addRest(count reg.Register, low []vector) (carry vector) {
	addresses := Mem{Base: GP64()}
	MOVQ(c.next.Base, addresses.Base)
	carry = c.zero()
	for k, plane := range low {
		group, skip := c.zero(), fmt.Sprint("no_group", 1<<k)
		TESTQ(U32(1<<k), count)
		JZ(LabelRef(skip))
		c.move(c.addGroup(addresses, low[:k]), group)
		ADDQ(U32(addressBytes<<k), addresses.Base)
		Label(skip)
		inputs := []vector{carry, group}
		carry = adder{c.isa, []vector{plane}, func() (v vector) { v, inputs = inputs[0], inputs[1:]; return v }}.add()
	}
	return carry
}

// storeDistances stores from + growth + 2*(count - bias).
func (c *counter) storeDistances() {
	dst, from := slice("dst", 0), slice("from", 0)
	scalar := Load(Param("growth"), GP32())
	SUBL(U32(2*bias), scalar)
	base := c.broadcast(scalar)
	c.eachPart("transpose", func() {
		// A line's distances take 32 lines, one for each bit of its words.
		at := GP64()
		MOVQ(c.part, at)
		ANDQ(I8(-cacheLine), at)
		IMUL3Q(U8(31), at, at)
		ADDQ(c.part, at)
		doubled := []Op{nil}
		for k := range countPlanes {
			doubled = append(doubled, c.plane(k))
		}
		c.transpose(doubled, c.frame.Offset(scratchAt), func(bit int, twice vector) {
			VPADDD(base, twice, twice)
			VPADDD(from.Offset(bit*cacheLine).Idx(at, 1), twice, twice)
			c.move(twice, dst.Offset(bit*cacheLine).Idx(at, 1))
		})
	})
}
