package mutate

import (
	"math"
	"slices"
	"strconv"
)

// The edits that need nothing but the mutant.

func (m *Mutator) flipBit() { m.data[m.place(len(m.data))] ^= 1 << m.below(8) }

func (m *Mutator) replaceByte() { m.data[m.place(len(m.data))] = m.randomByte() }

// editInteger treats 1, 2, 4 or 8 bytes as an integer of either byte order.
func (m *Mutator) editInteger(change func(m *Mutator, old uint64, bits int) uint64) {
	widths := [...]int{1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 4, 4, 4, 8}
	width := min(widths[m.below(len(widths))], len(m.data))
	field := m.data[m.place(len(m.data)-width+1):][:width]
	bigEndian := m.oneIn(2)
	if bigEndian {
		slices.Reverse(field)
	}
	var value uint64
	for i, b := range field {
		value |= uint64(b) << (8 * i)
	}
	value = change(m, value, 8*width)
	for i := range field {
		field[i] = byte(value >> (8 * i))
	}
	if bigEndian {
		slices.Reverse(field)
	}
}

func (m *Mutator) nudgeInteger() { m.editInteger((*Mutator).nearby) }

func (m *Mutator) setInteger() { m.editInteger((*Mutator).boundary) }

func (m *Mutator) nearby(old uint64, _ int) uint64 {
	step := uint64(1 + m.below(1<<(1+m.below(5))))
	if m.oneIn(2) {
		return old - step
	}
	return old + step
}

// boundary returns a value that programs tend to treat specially.
func (m *Mutator) boundary(_ uint64, bits int) uint64 {
	coin := uint64(m.below(2))
	switch m.below(8) {
	case 0:
		return 0
	case 1:
		return math.MaxUint64 - coin
	case 2, 3:
		return uint64(1 + m.below(16))
	case 4:
		return 1<<(bits-1) - coin // where the sign flips
	case 5:
		return 1<<m.below(bits) - 1 + 2*coin
	}
	return 1 << m.below(min(bits, 17))
}

func (m *Mutator) insertNoise(at, n int) {
	gap := m.open(at, 0, n)
	for i := range gap {
		gap[i] = m.randomByte()
	}
}

func (m *Mutator) insertBytes() {
	at, n := m.place(len(m.data)+1), 1
	if m.oneIn(4) {
		n = 2
	}
	m.insertNoise(at, n)
}

// appendNoise feeds a parser that ran out of input.
func (m *Mutator) appendNoise() { m.insertNoise(len(m.data), m.blockLength(maxBlock)) }

func (m *Mutator) deleteBlock() {
	n := m.blockLength(len(m.data))
	m.open(m.place(len(m.data)-n+1), n, 0)
}

func (m *Mutator) copyOwnBlock() {
	if block := m.blockOf(m.data); m.text && m.oneIn(3) || !m.text && m.oneIn(2) {
		m.overwrite(block)
	} else {
		m.insert(block)
	}
}

// writeRun writes copies of one byte.
func (m *Mutator) writeRun() {
	var value byte
	if m.oneIn(2) {
		value = m.data[m.below(len(m.data))]
	} else {
		value = m.randomByte()
	}
	run := m.scratch[:m.blockLength(maxBlock)]
	for i := range run {
		run[i] = value
	}
	if len(run) < len(m.data) && m.oneIn(2) {
		m.overwrite(run)
	} else {
		m.insert(run)
	}
}

// repeatBlock makes long lists and deep nesting.
func (m *Mutator) repeatBlock() {
	n := 1 + m.below(min(len(m.data), 12))
	at := m.place(len(m.data) - n + 1)
	gap := m.open(at+n, 0, n*m.blockLength(256))
	for i := range gap {
		gap[i] = m.data[at+i%n]
	}
}

// replaceNumber rewrites the next decimal number, or appends one.
func (m *Mutator) replaceNumber() {
	isDigit := func(b byte) bool { return b >= '0' && b <= '9' }
	start := m.place(len(m.data))
	for start < len(m.data) && !isDigit(m.data[start]) {
		start++
	}
	end, value := start, uint64(0)
	for ; end < len(m.data) && isDigit(m.data[end]); end++ {
		value = value*10 + uint64(m.data[end]-'0')
	}
	if m.oneIn(2) {
		value = m.nearby(value, 64)
	} else {
		value = m.boundary(value, 8<<m.below(4))
	}
	m.replace(start, end-start, strconv.AppendInt(m.scratch[:0], int64(value), 10))
}
