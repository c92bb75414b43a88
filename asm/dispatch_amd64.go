//go:build !purego

package asm

import "github.com/klauspost/cpuid/v2"

// countBits is the width of the vertical counters in the assembly.
const countBits = 10

func runnable() []kernel {
	switch {
	case !cpuid.CPU.Supports(cpuid.AVX, cpuid.AVX2):
		return []kernel{portable}
	case !cpuid.CPU.Supports(cpuid.AVX512F, cpuid.AVX512BW, cpuid.AVX512VL, cpuid.AVX512VPOPCNTDQ):
		return []kernel{portable, avx2}
	default:
		return []kernel{portable, avx2, avx512}
	}
}

// The assembly stops at the last whole vector; the portable code does the rest.

func (k kernel) hamming(a, b []byte) int {
	var n, done int
	switch k {
	case avx2:
		n, done = hammingAVX2(a, b), len(a)&^31
	case avx512:
		n, done = hammingAVX512(a, b), len(a)&^63
	}
	if done < len(a) {
		n += hammingPortable(a[done:], b[done:])
	}
	return n
}

func (k kernel) columnDistances(dst, weights *[ColumnBits]uint32, weight uint32, words []uint64, offsets []uint32) {
	if k == portable {
		columnDistancesPortable(dst, weights, weight, words, offsets)
		return
	}
	for {
		n := min(len(offsets), 1<<countBits-1)
		var ok bool
		if k == avx2 {
			ok = columnDistancesAVX2(dst, weights, weight, words, offsets[:n])
		} else {
			ok = columnDistancesAVX512(dst, weights, weight, words, offsets[:n])
		}
		if !ok {
			panic(columnOutOfRange)
		}
		if n == len(offsets) {
			return
		}
		weights, weight, offsets = dst, 0, offsets[n:]
	}
}

func (k kernel) accumulate(sums []uint64, maxima, row []uint32) (sum uint64, maximum uint32) {
	done := 0
	switch k {
	case avx2:
		sum, maximum = accumulateAVX2(sums, maxima, row)
		done = len(row) &^ 7
	case avx512:
		sum, maximum = accumulateAVX512(sums, maxima, row)
		done = len(row) &^ 15
	}
	restSum, restMaximum := accumulatePortable(sums[done:], maxima[done:], row[done:])
	return sum + restSum, max(maximum, restMaximum)
}

func (k kernel) classify(trace []byte) {
	done := 0
	switch k {
	case avx2:
		classifyAVX2(trace)
		done = len(trace) &^ 31
	case avx512:
		classifyAVX512(trace)
		done = len(trace) &^ 63
	}
	classifyPortable(trace[done:])
}

func (k kernel) newBits(trace, virgin []byte) bool {
	found, done := false, 0
	switch k {
	case avx2:
		found, done = newBitsAVX2(trace, virgin), len(trace)&^31
	case avx512:
		found, done = newBitsAVX512(trace, virgin), len(trace)&^63
	}
	return found || newBitsPortable(trace[done:], virgin[done:])
}
