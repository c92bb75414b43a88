package mutate

import (
	"slices"
	"strconv"
)

// edits gives each edit's share of the choices for binary inputs and for text.
// Every edit leaves at least one byte.
var edits = []struct {
	apply        func(*Mutator)
	binary, text int
}{
	{(*Mutator).flipBit, 8, 3},
	{(*Mutator).replaceByte, 10, 14},
	{(*Mutator).addToInteger, 14, 4},
	{(*Mutator).setInteger, 16, 2},
	{(*Mutator).swapBytes, 1, 1},
	{(*Mutator).insertBytes, 3, 14},
	{(*Mutator).deleteBlock, 5, 8},
	{(*Mutator).insertOwnBlock, 3, 6},
	{(*Mutator).copyOwnBlock, 3, 3},
	{(*Mutator).insertRun, 1, 1},
	{(*Mutator).fillRun, 2, 1},
	{(*Mutator).repeatBlock, 1, 1},
	{(*Mutator).appendNoise, 1, 1},
	{(*Mutator).insertDonorBlock, 3, 10},
	{(*Mutator).copyDonorBlock, 4, 5},
	{(*Mutator).replaceNumber, 0, 2},
	{(*Mutator).writeToken, 6, 8},
}

var binaryMenu, textMenu = menus()

func menus() (binary, text []func(*Mutator)) {
	for _, edit := range edits {
		one := []func(*Mutator){edit.apply}
		binary = append(binary, slices.Repeat(one, edit.binary)...)
		text = append(text, slices.Repeat(one, edit.text)...)
	}
	return binary, text
}

func (m *Mutator) flipBit() { m.data[m.place(len(m.data))] ^= 1 << m.below(8) }

func (m *Mutator) replaceByte() { m.data[m.place(len(m.data))] = m.randomByte() }

func (m *Mutator) swapBytes() {
	i, j := m.place(len(m.data)), m.place(len(m.data))
	m.data[i], m.data[j] = m.data[j], m.data[i]
}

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

func (m *Mutator) addToInteger() { m.editInteger((*Mutator).nearby) }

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
	switch m.below(8) {
	case 0:
		return 0
	case 1:
		return -uint64(1 + m.below(2))
	case 2, 3:
		return uint64(1 + m.below(16))
	case 4:
		return 1<<(bits-1) - uint64(m.below(2)) // where the sign flips
	case 5:
		return 1<<m.below(bits) - 1 + uint64(2*m.below(2))
	}
	return 1 << m.below(min(bits, 17))
}

func (m *Mutator) insertBytes() {
	gap := m.open(m.place(len(m.data)+1), 1+m.below(4)/3)
	for i := range gap {
		gap[i] = m.randomByte()
	}
}

// appendNoise feeds a parser that ran out of input.
func (m *Mutator) appendNoise() {
	gap := m.open(len(m.data), m.blockLength(maxBlock))
	for i := range gap {
		gap[i] = m.randomByte()
	}
}

func (m *Mutator) deleteBlock() {
	if len(m.data) > 1 {
		n := m.blockLength(len(m.data) - 1)
		m.remove(m.place(len(m.data)-n+1), n)
	}
}

func (m *Mutator) insertOwnBlock() { m.insert(m.blockOf(m.data)) }

func (m *Mutator) copyOwnBlock() { m.overwrite(m.blockOf(m.data)) }

func (m *Mutator) insertRun() { m.insert(m.run(maxBlock)) }

func (m *Mutator) fillRun() { m.overwrite(m.run(len(m.data))) }

// run returns up to limit copies of one byte.
func (m *Mutator) run(limit int) []byte {
	value := m.data[m.below(len(m.data))]
	if m.oneIn(2) {
		value = m.randomByte()
	}
	run := m.scratch[:m.blockLength(limit)]
	for i := range run {
		run[i] = value
	}
	return run
}

// repeatBlock makes long lists and deep nesting.
func (m *Mutator) repeatBlock() {
	n := 1 + m.below(min(len(m.data), 12))
	at := m.place(len(m.data) - n + 1)
	gap := m.open(at+n, n*m.blockLength(256))
	for i := range gap {
		gap[i] = m.data[at+i%n]
	}
}

func (m *Mutator) insertDonorBlock() {
	if len(m.donor) > 0 {
		m.insert(m.blockOf(m.donor))
	}
}

func (m *Mutator) copyDonorBlock() {
	shared := min(len(m.donor), len(m.data))
	switch {
	case shared == 0:
	case m.text || m.oneIn(2):
		m.overwrite(m.blockOf(m.donor))
	default: // at its own offset, where it probably means the same
		n := m.blockLength(shared)
		at := m.place(shared - n + 1)
		copy(m.data[at:at+n], m.donor[at:])
	}
}

// replaceNumber rewrites the next decimal number, or inserts one.
func (m *Mutator) replaceNumber() {
	isDigit := func(b byte) bool { return b >= '0' && b <= '9' }
	start := m.place(len(m.data))
	start += max(slices.IndexFunc(m.data[start:], isDigit), 0)
	end, value := start, uint64(0)
	for ; end < len(m.data) && isDigit(m.data[end]); end++ {
		value = value*10 + uint64(m.data[end]-'0')
	}
	if m.oneIn(2) {
		value = m.nearby(value, 64)
	} else {
		value = m.boundary(value, 8<<m.below(4))
	}
	digits := strconv.AppendInt(m.scratch[:0], int64(value), 10)
	m.remove(start, end-start)
	copy(m.open(start, len(digits)), digits)
}

func (m *Mutator) writeToken() {
	tokens := m.tokens
	if len(m.learned) > 0 && (len(tokens) == 0 || m.oneIn(2)) {
		tokens = m.learned
	}
	switch {
	case len(tokens) == 0:
		m.replaceByte()
	case m.oneIn(2):
		m.insert(tokens[m.below(len(tokens))])
	default:
		token := tokens[m.below(len(tokens))]
		m.open(len(m.data), max(len(token)-len(m.data), 0)) // part of a token matches nothing
		m.overwrite(token)
	}
}
