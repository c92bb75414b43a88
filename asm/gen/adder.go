package main

import (
	. "github.com/mmcloughlin/avo/build"   //nolint:revive // avo programs read as assembly
	. "github.com/mmcloughlin/avo/operand" //nolint:revive // likewise
)

// An adder is a Harley-Seal counter: bit i of planes[k] is bit k of the number
// of inputs so far that had bit i set.
type adder struct {
	isa
	planes []vector
	next   func() vector // emits the load of the next input
}

// add consumes 1<<len(planes) inputs and returns the carry out of the top plane.
func (a adder) add() vector {
	levels := len(a.planes)
	switch {
	case levels == 0:
		return a.next()
	case a.isa == avx512:
		return a.ternary(levels)
	default:
		return pairAdder{a.planes, func() *pair {
			x := a.next()
			return &pair{x, a.xor(x, a.next())}
		}}.add()
	}
}

// ternary returns a carry of weight 1<<level. A full adder is two VPTERNLOGs.
func (a adder) ternary(level int) vector {
	if level == 0 {
		return a.next()
	}
	x, y, plane := a.ternary(level-1), a.ternary(level-1), a.planes[level-1]
	const parity, carryGivenSum = 0x96, 0xd4
	VPTERNLOGQ(U8(parity), x, y, plane)
	// The carry is x where x and y agree, and otherwise the new sum inverted.
	VPTERNLOGQ(U8(carryGivenSum), plane, y, x)
	return x
}

// A pair is two bits of equal weight, held as one of them and their XOR.
// Passing carries on in this form lets two full adders share work: eight
// two-input instructions in place of ten.
type pair struct{ first, differ vector }

// A pairAdder is the adder of AVX2, which has no three-input logic. A plane may start
// as nil, which stands for zero and saves the instructions that would add to it.
type pairAdder struct {
	planes []vector
	next   func() *pair // emits the next two inputs, or returns nil if the rest are zeros
}

// add consumes up to 1<<len(planes) inputs and returns the carry out of the top plane.
func (a pairAdder) add() vector {
	top := len(a.planes) - 1
	mixed := a.absorb(top, a.pair(top))
	return avx2.xor(mixed, a.planes[top])
}

// pair returns two carries of weight 1<<level, or nil if no input is left.
func (a pairAdder) pair(level int) *pair {
	const s = avx2
	if level == 0 {
		return a.next()
	}
	p := a.pair(level - 1)
	if p == nil {
		return nil
	}
	one := a.absorb(level-1, p)
	plane := a.planes[level-1]
	if p = a.pair(level - 1); p == nil {
		first := s.xor(one, plane)
		return &pair{first, first}
	}
	// Both carries are known relative to the plane as it is between the adders.
	two := s.xor(p.first, plane)
	VPANDN(two, p.differ, two)
	first := s.xor(one, plane)
	VPXOR(p.differ, plane, plane)
	return &pair{first, s.xor(one, two)}
}

// absorb adds p to a plane and returns the carry XOR the new plane.
func (a pairAdder) absorb(level int, p *pair) vector {
	const s = avx2
	plane := a.planes[level]
	if plane == nil {
		a.planes[level] = p.differ
		return s.or(p.differ, p.first)
	}
	mixed := s.or(p.differ, s.xor(p.first, plane))
	VPXOR(p.differ, plane, plane)
	return mixed
}
