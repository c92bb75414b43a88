// Package compare gets a fuzzer past comparisons that random edits would never satisfy.
//
// A CmpLog build of the target writes the operands of its comparisons to a table. Where
// one operand comes from the input, the other is what those bytes would have to be. This
// is the input-to-state correspondence of REDQUEEN (Aschermann et al., NDSS 2019).
package compare

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
)

const (
	// TableSize is the room that the largest known layout needs.
	TableSize = sites * (2 + integerSlots*72)

	sites        = 1 << 16 // places in the target, by a hash of their address
	integerSlots = 32
	maxOperand   = 32
	maxInteger   = 16
	stringFlag   = 0x80 // in an operand's length
	orderedBits  = 6    // of a header's attribute: "greater" and "less"
)

// ErrUnknownLayout says that a table holds something, but nothing that can be read.
var ErrUnknownLayout = errors.New("its table of comparisons has an unknown layout; " +
	"those of AFL++ 4.04c, 4.21c and 5.02c are known")

// A kind is what a comparison compares.
type kind uint8

const (
	integers kind = iota // little-endian, of one width
	memory               // as much as could be read, whatever part of it was compared
	cStrings             // without their final NUL
)

// An operand is a value, so that comparisons hold no pointer into the table.
type operand struct {
	length uint8
	data   [maxOperand]byte
}

func newOperand(data []byte) (o operand) {
	o.length = uint8(copy(o.data[:], data))
	return o
}

func (o *operand) bytes() []byte { return o.data[:o.length] }

// A comparison is one logged pair of operands.
type comparison struct {
	kind     kind
	ordered  bool // it asks which is greater
	operands [2]operand
}

// A Log holds the comparisons of one run.
type Log struct {
	comparisons []comparison
	spans       []span // ascending by site
}

// A span is the part of Log.comparisons that one site made.
type span struct{ site, start, end int }

// Empty reports whether the run compared nothing.
func (l *Log) Empty() bool { return len(l.comparisons) == 0 }

func (l *Log) at(site int) []comparison {
	i, found := slices.BinarySearchFunc(l.spans, site, func(s span, site int) int { return s.site - site })
	if !found {
		return nil
	}
	return l.comparisons[l.spans[i].start:l.spans[i].end]
}

// A field is some bits of a site's header.
type field struct{ shift, bits uint }

func (f field) of(header uint64) int { return int(header >> f.shift & (1<<f.bits - 1)) }

// A layout is the shape of one runtime's table: a header for each site, and then a row
// of slots for each. A site that is passed more often than it has slots reuses them.
type layout struct {
	name string

	headerSize                  int
	hits, width, tag, attribute field // width is one less than an integer's bytes
	integerTag, bytesTag        int

	integerSize int    // of a slot
	low, high   [2]int // where the halves of each operand are in it

	bytesSlots, bytesSize int
	data, length          [2]int
	longest               int
}

var layouts = []*layout{
	{
		name: "4.04c", headerSize: 8,
		hits: field{0, 24}, width: field{48, 5}, tag: field{53, 2}, attribute: field{55, 4}, integerTag: 1, bytesTag: 2,
		integerSize: 32, low: [2]int{0, 8}, high: [2]int{16, 24},
		bytesSlots: 8, bytesSize: 64, data: [2]int{0, 32}, length: [2]int{31, 63}, longest: 31,
	},
	{
		name: "4.21c", headerSize: 2,
		hits: field{0, 6}, width: field{6, 5}, tag: field{11, 1}, attribute: field{12, 4}, integerTag: 0, bytesTag: 1,
		integerSize: 42, low: [2]int{0, 8}, high: [2]int{16, 24},
		bytesSlots: 16, bytesSize: 66, data: [2]int{0, 33}, length: [2]int{32, 65}, longest: 32,
	},
	{
		name: "5.02c", headerSize: 2,
		hits: field{0, 6}, width: field{6, 5}, tag: field{11, 1}, attribute: field{12, 4}, integerTag: 0, bytesTag: 1,
		integerSize: 72, low: [2]int{0, 32}, high: [2]int{8, 40},
		bytesSlots: 16, bytesSize: 72, data: [2]int{0, 32}, length: [2]int{64, 65}, longest: 32,
	},
}

// A Reader reads the tables of one build. Nothing announces their layout, so it learns
// that from the first table that holds anything. The zero value is ready to use.
type Reader struct{ layout *layout }

// Layout names the version of AFL++ whose layout the tables have, or is empty.
func (r *Reader) Layout() string {
	if r.layout == nil {
		return ""
	}
	return r.layout.name
}

// Take replaces log with what a run has left in table, and readies table for the next.
func (r *Reader) Take(table []byte, log *Log) (err error) {
	log.comparisons = log.comparisons[:0]
	log.spans = log.spans[:0]
	if r.layout == nil {
		if r.layout, err = recognise(table); r.layout == nil {
			return err
		}
	}
	l := r.layout
	l.eachSite(table, func(site int, header uint64) {
		start := len(log.comparisons)
		log.comparisons = l.appendRow(log.comparisons, header, l.row(table, site))
		log.spans = append(log.spans, span{site, start, len(log.comparisons)})
		clear(table[site*l.headerSize:][:l.headerSize])
	})
	return nil
}

// recognise returns the layout under which many headers describe their rows. Under a
// wrong one nearly all point at untouched memory. Under the right one most may seem to,
// as in Rust's checks, which compare 0 with 0.
func recognise(table []byte) (*layout, error) {
	empty := true
	for _, l := range layouts {
		fitting, all := 0, 0
		l.eachSite(table, func(site int, header uint64) {
			all++
			if l.describes(header, l.row(table, site)) {
				fitting++
			}
		})
		if 8*fitting > all {
			return l, nil
		}
		empty = empty && all == 0
	}
	if empty {
		return nil, nil
	}
	return nil, ErrUnknownLayout
}

var zeros [256]byte

func (l *layout) eachSite(table []byte, visit func(site int, header uint64)) {
	for start := 0; start < sites*l.headerSize; start += len(zeros) {
		if bytes.Equal(table[start:][:len(zeros)], zeros[:]) {
			continue
		}
		for at := start; at < start+len(zeros); at += l.headerSize {
			header := binary.LittleEndian.Uint64(table[at:]) << (64 - 8*l.headerSize) >> (64 - 8*l.headerSize)
			if header != 0 {
				visit(at/l.headerSize, header)
			}
		}
	}
}

func (l *layout) row(table []byte, site int) []byte {
	size := integerSlots * l.integerSize
	return table[sites*l.headerSize+site*size:][:size]
}

// describes reports whether the first slot of a row that was all zeros holds what its
// header promises, and nothing else.
func (l *layout) describes(header uint64, row []byte) bool {
	c, valid := l.read(header, row, 0)
	if !valid || c.kind != integers {
		return valid
	}
	nonZero := func(data []byte) int { return len(data) - bytes.Count(data, zeros[:1]) }
	inOperands := nonZero(c.operands[0].bytes()) + nonZero(c.operands[1].bytes())
	return inOperands > 0 && inOperands == nonZero(row[:l.integerSize])
}

func (l *layout) appendRow(comparisons []comparison, header uint64, row []byte) []comparison {
	slots := integerSlots
	if l.tag.of(header) == l.bytesTag {
		slots = l.bytesSlots
	}
	if hits := l.hits.of(header); hits > 0 { // 0 is a count that has wrapped
		slots = min(slots, hits)
	}
	for slot := range slots {
		if c, valid := l.read(header, row, slot); valid {
			comparisons = append(comparisons, c)
		}
	}
	return comparisons
}

// read is the one place where the target's bytes become a checked value.
func (l *layout) read(header uint64, row []byte, slot int) (c comparison, valid bool) {
	switch l.tag.of(header) {
	case l.integerTag:
		return l.readIntegers(header, row[slot*l.integerSize:])
	case l.bytesTag:
		return l.readBytes(row[slot*l.bytesSize:])
	}
	return c, false
}

func (l *layout) readIntegers(header uint64, slot []byte) (c comparison, valid bool) {
	width := l.width.of(header) + 1
	c.ordered = l.attribute.of(header)&orderedBits != 0
	for side := range c.operands {
		var whole [maxInteger]byte
		copy(whole[:8], slot[l.low[side]:])
		copy(whole[8:], slot[l.high[side]:])
		c.operands[side] = newOperand(whole[:min(width, maxInteger)])
	}
	return c, width <= maxInteger
}

func (l *layout) readBytes(slot []byte) (c comparison, valid bool) {
	c.kind = memory
	for side := range c.operands {
		length := int(slot[l.length[side]] &^ stringFlag)
		if length == 0 || length > l.longest+1 { // a string's length may count a NUL for which there was no room
			return c, false
		}
		data := slot[l.data[side]:][:min(length, l.longest)]
		if slot[l.length[side]]&stringFlag != 0 {
			c.kind = cStrings
			data, _, _ = bytes.Cut(data, zeros[:1])
		}
		c.operands[side] = newOperand(data)
	}
	return c, true
}
