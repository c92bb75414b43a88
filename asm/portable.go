package asm

import (
	"encoding/binary"
	"math/bits"
)

const columnOutOfRange = "asm: ColumnDistances of a column outside lines"

func hammingPortable(a, b []byte) int {
	n := 0
	for len(a) >= 8 && len(b) >= 8 {
		n += bits.OnesCount64(binary.LittleEndian.Uint64(a) ^ binary.LittleEndian.Uint64(b))
		a, b = a[8:], b[8:]
	}
	for i := range a {
		n += bits.OnesCount8(a[i] ^ b[i])
	}
	return n
}

func columnDistancesPortable(dst, from []uint32, growth int32, lines []Line, gained, lost []uint32) {
	for j, d := range from {
		dst[j] = d + uint32(growth)
	}
	for k := range len(dst) / LineBits {
		part := (*[LineBits]uint32)(dst[k*LineBits:])
		addLines(part, -2, lines, gained, k)
		addLines(part, 2, lines, lost, k)
	}
}

// addLines adds worth to dst[j] for each column in whose k'th line string j is set.
func addLines(dst *[LineBits]uint32, worth int32, lines []Line, columns []uint32, k int) {
	const lineWords = uint(len(Line{}))
	// counters[p][b] holds eight byte-wide counts, for bit b of each byte of the
	// p'th pair of words, so they are emptied every 255 columns.
	const lowBits = 0x0101010101010101
	for len(columns) > 0 {
		n := min(len(columns), 255)
		var counters [lineWords / 2][8]uint64
		for _, start := range columns[:n] {
			if uint64(start)+uint64(k) >= uint64(len(lines)) {
				panic(columnOutOfRange)
			}
			line := &lines[int(start)+k]
			for p := range counters {
				c, pair := &counters[p], uint64(line[2*p])|uint64(line[2*p+1])<<32
				c[0] += pair & lowBits
				c[1] += pair >> 1 & lowBits
				c[2] += pair >> 2 & lowBits
				c[3] += pair >> 3 & lowBits
				c[4] += pair >> 4 & lowBits
				c[5] += pair >> 5 & lowBits
				c[6] += pair >> 6 & lowBits
				c[7] += pair >> 7 & lowBits
			}
		}
		for j := range uint(LineBits) {
			word, bit := j%lineWords, j/lineWords
			dst[j] += uint32(worth) * uint32(uint8(counters[word/2][bit%8]>>(word%2*32+bit&^7)))
		}
		columns = columns[n:]
	}
}

func accumulatePortable(sums []uint64, maxima, row []uint32) (sum uint64, maximum uint32) {
	sums, maxima = sums[:len(row)], maxima[:len(row)]
	for j, d := range row {
		sums[j] += uint64(d)
		maxima[j] = max(maxima[j], d)
		sum += uint64(d)
		maximum = max(maximum, d)
	}
	return sum, maximum
}

// markNearPortable sets the bits of near for row[first:], which must be clear.
func markNearPortable(row, limits []uint32, limit uint32, near []uint64, first int) {
	for j := first; j < len(row); j++ {
		if row[j]-1 < max(limit, limits[j]) { // 0 wraps around
			near[j/64] |= 1 << (j % 64)
		}
	}
}

var classOf = func() (table [256]byte) {
	for class, least := range []int{1, 2, 3, 4, 8, 16, 32, 128} {
		for hits := least; hits < len(table); hits++ {
			table[hits] = 1 << class
		}
	}
	return table
}()

// skipZeros returns the index of the first non-zero byte from i on, or
// len(trace). Most of a coverage map is zero.
func skipZeros(trace []byte, i int) int {
	for ; i+8 <= len(trace); i += 8 {
		if word := binary.LittleEndian.Uint64(trace[i:]); word != 0 {
			return i + bits.TrailingZeros64(word)/8
		}
	}
	for i < len(trace) && trace[i] == 0 {
		i++
	}
	return i
}

func classifyPortable(trace []byte) {
	for i := skipZeros(trace, 0); i < len(trace); i = skipZeros(trace, i+1) {
		trace[i] = classOf[trace[i]]
	}
}

func newBitsPortable(trace, virgin []byte) bool {
	for i := skipZeros(trace, 0); i < len(trace); i = skipZeros(trace, i+1) {
		if classOf[trace[i]]&virgin[i] != 0 {
			return true
		}
	}
	return false
}
