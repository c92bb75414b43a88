//go:build unix

package asm

import (
	"bytes"
	"fmt"
	"testing"
)

// benchKernels times the function that prepare returns, for each kernel and size.
func benchKernels(b *testing.B, sizes []int, unit int, prepare func(k kernel, size int) func()) {
	for _, k := range runnable() {
		for _, size := range sizes {
			b.Run(fmt.Sprintf("%s/%d", k, size), func(b *testing.B) {
				run := prepare(k, size)
				b.SetBytes(int64(size * unit))
				for b.Loop() {
					run()
				}
			})
		}
	}
}

// BenchmarkHamming reports the bytes of one operand. It calls what users call, in a bare
// loop: at 1 KiB, a closure under b.Loop would add a tenth to the time.
func BenchmarkHamming(b *testing.B) {
	for _, size := range []int{256, 1 << 10, 8 << 10, 64 << 10} {
		b.Run(fmt.Sprintf("%s/%d", active, size), func(b *testing.B) {
			x, y := random[byte](1, size), random[byte](2, size)
			b.SetBytes(int64(size))
			b.ResetTimer()
			for range b.N {
				Hamming(x, y)
			}
		})
	}
}

// BenchmarkColumnDistances picks that many of 4,096 columns.
func BenchmarkColumnDistances(b *testing.B) {
	const columns = 4096
	benchKernels(b, []int{100, 550, 4400}, LineBits/8, func(k kernel, size int) func() {
		dst, from := make([]uint32, LineBits), make([]uint32, LineBits)
		lines, starts := asLines(random[uint32](1, columns*lineWords)), random[uint32](2, size)
		for i := range starts {
			starts[i] %= columns
		}
		return func() { k.columnDistances(dst, from, 0, lines, starts[:size/2], starts[size/2:]) }
	})
}

func BenchmarkAccumulateNear(b *testing.B) {
	benchKernels(b, []int{LineBits}, 4, func(k kernel, size int) func() {
		sums, maxima, row := make([]uint64, size), make([]uint32, size), random[uint32](1, size)
		limits, near := random[uint32](2, size), make([]uint64, size/64)
		return func() { k.accumulateNear(sums, maxima, row, limits, 0, near) }
	})
}

// sparseTrace hits one edge in 128 once, as a typical run does.
func sparseTrace(size int) []byte {
	trace := make([]byte, size)
	for _, edge := range random[uint32](1, size/128) {
		trace[edge%uint32(size)] = 1
	}
	return trace
}

func BenchmarkClassify(b *testing.B) {
	benchKernels(b, []int{8 << 10, 64 << 10}, 1, func(k kernel, size int) func() {
		trace := sparseTrace(size)
		return func() { k.classify(trace) }
	})
}

func BenchmarkNewBits(b *testing.B) {
	benchKernels(b, []int{8 << 10, 64 << 10}, 1, func(k kernel, size int) func() {
		trace, virgin := sparseTrace(size), bytes.Repeat([]byte{0xfe}, size)
		return func() { k.newBits(trace, virgin) }
	})
}
