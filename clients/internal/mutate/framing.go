package mutate

import (
	"encoding/binary"
	"math/bits"
)

// In a binary format with offsets, one insertion or deletion spoils all the other edits of its
// stack. So each stack has a framing, which says what becomes of the edits that would move bytes.
const (
	free     = iota // they are made, as they always are in text
	inPlace         // an insertion overwrites, and a deletion clears; only the end may move
	repaired        // the first is made, and the fields follow it; the others are made in place
	framings
)

const (
	fieldSize   = 4
	mostFields  = 1024
	leastOffset = 16 // a smaller number is more likely a type or a count
)

func loadField(bytes []byte, bigEndian bool) uint32 {
	if bigEndian {
		return binary.BigEndian.Uint32(bytes)
	}
	return binary.LittleEndian.Uint32(bytes)
}

func storeField(bytes []byte, bigEndian bool, value uint32) {
	if bigEndian {
		value = bits.ReverseBytes32(value)
	}
	binary.LittleEndian.PutUint32(bytes, value)
}

// lowByte is the offset of the lowest byte in a field.
func (m *Mutator) lowByte() int {
	if m.bigEndian {
		return fieldSize - 1
	}
	return 0
}

// isField reports whether an integer could be an offset or a length within the input.
func (m *Mutator) isField(bytes []byte, bigEndian bool) bool {
	value := loadField(bytes, bigEndian)
	return value > 0 && uint64(value) <= uint64(len(m.input.Bytes))
}

// findFields takes the byte order in which more aligned integers are fields, and masks their lowest bytes.
func (m *Mutator) findFields(input []byte) {
	m.masks[onFields] = m.masks[onFields][:0]
	if m.text {
		return
	}
	lead := 0
	for at := 0; at+fieldSize <= len(input); at += fieldSize {
		if m.isField(input[at:], true) {
			lead++
		}
		if m.isField(input[at:], false) {
			lead--
		}
	}
	m.bigEndian = lead > 0
	for at := 0; at+fieldSize <= len(input) && len(m.masks[onFields]) < mostFields; at += 2 {
		if m.isField(input[at:], m.bigEndian) {
			m.masks[onFields] = append(m.masks[onFields], int32(at+m.lowByte()))
		}
	}
}

// repair prepares the fields for some bytes to give way to growth more. A field that closely
// follows an offset is taken for the length of what lies there, and any other for an offset.
func (m *Mutator) repair(at, removed, growth int) {
	first, last := int64(at), int64(at+removed)
	offset, offsetAt := int64(0), 0
	for _, low := range m.masks[onFields] {
		start := int(low) - m.lowByte()
		value := int64(loadField(m.data[start:], m.bigEndian))
		follows := start-offsetAt == fieldSize || start-offsetAt == 2*fieldSize
		var grows bool
		if follows && offset >= leastOffset && offset+value <= int64(len(m.data)) {
			grows = offset <= first && last <= offset+value
			offset = 0
		} else {
			grows = value >= max(last, leastOffset)
			offset, offsetAt = value, start
		}
		if grows {
			storeField(m.data[start:], m.bigEndian, uint32(value+int64(growth)))
		}
	}
}

// frame returns what the framing makes of an edit that would put n bytes in the place of others.
func (m *Mutator) frame(at, removed, n int) (framedRemoved, framedN int) {
	switch {
	case n == removed:
	case m.framing == repaired:
		m.repair(at, removed, n-removed)
		m.framing = inPlace
	case m.framing == inPlace && at+removed < len(m.data):
		if n == 0 {
			clear(m.data[at : at+removed])
		}
		n = min(n, len(m.data)-at)
		return n, n
	}
	return removed, n
}
