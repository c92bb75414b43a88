//go:build !purego

package asm

import (
	"unsafe"

	"github.com/klauspost/cpuid/v2"
)

// The assembly's vertical counters go to mostColumns, up or down, and there are
// enough of them for mostLines of each column.
const (
	mostColumns = 1023
	mostLines   = 9
)

func runnable() []kernel {
	switch {
	case !cpuid.CPU.Supports(cpuid.AVX, cpuid.AVX2, cpuid.POPCNT):
		return []kernel{portable}
	case !cpuid.CPU.Supports(cpuid.AVX512F, cpuid.AVX512BW, cpuid.AVX512VL, cpuid.AVX512VPOPCNTDQ):
		return []kernel{portable, avx2}
	default:
		return []kernel{portable, avx2, avx512}
	}
}

// The assembly stops at the last whole vector; the portable code does the rest.

func (k kernel) hamming(a, b []byte) int {
	// Nothing is live across the common calls, so nothing is spilled for them.
	whole := len(a) &^ 63
	switch {
	case k == portable || whole == 0:
		return hammingPortable(a, b)
	case whole < len(a):
		return k.hammingRagged(a, b, whole)
	case k == avx2:
		return hammingAVX2(unsafe.SliceData(a), unsafe.SliceData(b), whole)
	default:
		return hammingAVX512(unsafe.SliceData(a), unsafe.SliceData(b), whole)
	}
}

func (k kernel) hammingRagged(a, b []byte, whole int) int {
	return k.hamming(a[:whole], b[:whole]) + hammingPortable(a[whole:], b[whole:])
}

func (k kernel) columnDistances(dst, from []uint32, growth int32, lines []Line, gained, lost []uint32) {
	if k == portable {
		columnDistancesPortable(dst, from, growth, lines, gained, lost)
		return
	}
	const most = mostLines * LineBits
	for ; len(dst) > most; dst, from, lines = dst[most:], from[most:], lines[min(mostLines, len(lines)):] {
		k.columnDistances(dst[:most], from[:most], growth, lines, gained, lost)
	}
	first, lastStart := (*[len(Line{})]uint32)(unsafe.SliceData(lines)), len(lines)-len(dst)/LineBits
	for {
		g, l := min(len(gained), mostColumns), min(len(lost), mostColumns)
		var ok bool
		if k == avx2 {
			ok = columnDistancesAVX2(dst, from, growth, first, lastStart, gained[:g], lost[:l])
		} else {
			ok = columnDistancesAVX512(dst, from, growth, first, lastStart, gained[:g], lost[:l])
		}
		if !ok {
			panic(columnOutOfRange)
		}
		if g == len(gained) && l == len(lost) {
			return
		}
		from, growth, gained, lost = dst, 0, gained[g:], lost[l:]
	}
}

func (k kernel) accumulateNear(
	sums []uint64, maxima, row, limits []uint32, limit uint32, near []uint64,
) (sum uint64, maximum uint32) {
	clear(near[:(len(row)+63)/64])
	done := 0
	switch k {
	case avx2:
		sum, maximum = accumulateNearAVX2(sums, maxima, row, limits, limit, near)
		done = len(row) &^ 7
	case avx512:
		sum, maximum = accumulateNearAVX512(sums, maxima, row, limits, limit, near)
		done = len(row) &^ 15
	}
	markNearPortable(row, limits, limit, near, done)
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
