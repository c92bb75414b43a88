// Gen writes the assembly of package asm. Run it with "go generate ./asm".
//
// The kernels process whole vectors and trust the lengths that they are given;
// their Go callers check the lengths and finish the last few bytes.
package main

import (
	"bytes"
	"encoding/binary"
	"fmt"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive // avo programs read as assembly
	. "github.com/mmcloughlin/avo/operand" //nolint:revive // likewise
	"github.com/mmcloughlin/avo/reg"
)

func main() {
	ConstraintExpr("!purego")
	for _, s := range []isa{avx2, avx512} {
		s.hamming()
		s.columnDistances()
		s.accumulateNear()
		s.classify()
		s.newBits()
	}
	Generate()
}

const cacheLine = 64

type vector = reg.VecVirtual

// An isa is an instruction set, named by its vector size in bytes.
type isa int

const (
	avx2   isa = 32
	avx512 isa = 64
)

func (s isa) size() int { return int(s) }

// function starts the variant of a kernel for this instruction set.
func (s isa) function(name, signature, doc string) {
	name += pick(s, "AVX2", "AVX512")
	TEXT(name, 0, signature)
	Doc(name + " " + doc)
	Pragma("noescape")
}

func pick[T any](s isa, forAVX2, forAVX512 T) T {
	if s == avx2 {
		return forAVX2
	}
	return forAVX512
}

func (s isa) vector() vector { return pick(s, YMM, ZMM)() }

func (s isa) move(src, dst Op) { pick(s, VMOVDQU, func(a, b Op) { VMOVDQU64(a, b) })(src, dst) }

func (s isa) load(src Op) vector {
	v := s.vector()
	s.move(src, v)
	return v
}

func (s isa) zero() vector {
	v := s.vector()
	s.xorInto(v, v)
	return v
}

// broadcast fills a vector with a 32-bit register.
func (s isa) broadcast(scalar reg.Register) vector {
	v := s.vector()
	VMOVD(scalar, v.AsX())
	VPBROADCASTD(v.AsX(), v)
	return v
}

// binary applies an instruction to a and b, giving a fresh vector. Only a may be memory.
func (s isa) binary(forAVX2 func(a, b, dst Op), forAVX512 func(...Op), a, b Op) vector {
	v := s.vector()
	if s == avx2 {
		forAVX2(a, b, v)
	} else {
		forAVX512(a, b, v)
	}
	return v
}

func (s isa) and(a, b Op) vector { return s.binary(VPAND, VPANDQ, a, b) }
func (s isa) or(a, b Op) vector  { return s.binary(VPOR, VPORQ, a, b) }
func (s isa) xor(a, b Op) vector { return s.binary(VPXOR, VPXORQ, a, b) }

func (s isa) xorInto(a Op, v vector) {
	pick(s, VPXOR, func(a, b, dst Op) { VPXORQ(a, b, dst) })(a, v, v)
}

// test sets the zero flag if a AND b has no bit set.
func (s isa) test(a, b vector) {
	if s == avx2 {
		VPTEST(a, b)
		return
	}
	k := K()
	VPTESTMD(a, b, k)
	KORTESTW(k, k)
}

// repeat loads a 16-byte table into every lane of a vector.
func (s isa) repeat(table Mem) vector {
	v := s.vector()
	if s == avx2 {
		VBROADCASTI128(table, v)
	} else {
		VBROADCASTI32X4(table, v)
	}
	return v
}

// fold reduces v to 128 bits with a commutative instruction.
func (s isa) fold(v vector, op func(...Op)) reg.Register {
	upper := YMM()
	if s == avx512 {
		VEXTRACTI64X4(U8(1), v, upper)
		op(upper, v.AsY(), v.AsY())
	}
	VEXTRACTI128(U8(1), v.AsY(), upper.AsX())
	op(upper.AsX(), v.AsX(), v.AsX())
	return v.AsX()
}

// sum adds up the 64-bit elements of v.
func (s isa) sum(v vector) reg.Register {
	x, upper, total := s.fold(v, VPADDQ), XMM(), GP64()
	VPSHUFD(U8(0b01_00_11_10), x, upper)
	VPADDQ(upper, x, x)
	VMOVQ(x, total)
	return total
}

// A cursor is a pointer that moves on by stride bytes for each unit of work.
type cursor struct {
	Mem
	stride int
}

func slice(name string, stride int) cursor {
	return cursor{Mem{Base: Load(Param(name).Base(), GP64())}, stride}
}

func pointer(name string, stride int) cursor {
	return cursor{Mem{Base: Load(Param(name), GP64())}, stride}
}

// loop runs body while at least step units are left, and consumes them.
func loop(name string, left reg.Register, step int, cursors []cursor, body func()) {
	top := fmt.Sprintf("%s%d", name, step)
	CMPQ(left, U32(step))
	JB(LabelRef(top + "_done"))
	Label(top)
	body()
	advance(left, step, cursors)
	CMPQ(left, U32(step))
	JAE(LabelRef(top))
	Label(top + "_done")
}

func advance(left reg.Register, step int, cursors []cursor) {
	for _, c := range cursors {
		ADDQ(U32(step*c.stride), c.Base)
	}
	SUBQ(U32(step), left)
}

func leave() {
	VZEROUPPER()
	RET()
}

// constant declares read-only data, whose length must be a multiple of eight.
func constant(name string, data ...byte) Mem {
	m := GLOBL(name, RODATA|NOPTR)
	for at := 0; at < len(data); at += 8 {
		DATA(at, U64(binary.LittleEndian.Uint64(data[at:])))
	}
	return m
}

var lowNibbles = constant("lowNibbles", bytes.Repeat([]byte{0x0f}, 32)...)

func returnBool(value bool) {
	result := GP8()
	MOVB(map[bool]U8{true: 1}[value], result)
	Store(result, ReturnIndex(0))
	leave()
}
