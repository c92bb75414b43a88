package compare

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"
)

// chanceDoubt is the doubt of a match of one byte that colouring has not confirmed.
const chanceDoubt = 4

// An encoding is one way in which an input may hold an integer.
type encoding struct {
	width     int
	bigEndian bool
}

// of returns the bytes of a little-endian value, if it fits. A narrow field may have
// been widened with zeros or with its sign.
func (e encoding) of(value []byte) (encoded operand, fits bool) {
	rest := value[e.width:]
	negative := value[e.width-1] >= 0x80
	if !bytes.Equal(rest, zeros[:len(rest)]) && (!negative || bytes.Count(rest, []byte{0xff}) != len(rest)) {
		return encoded, false
	}
	encoded = newOperand(value[:e.width])
	if e.bigEndian {
		slices.Reverse(encoded.bytes())
	}
	return encoded, true
}

// number returns the value of a field of up to 8 bytes.
func (e encoding) number(field []byte) uint64 {
	var word [8]byte
	copy(word[:], field[:e.width])
	if e.bigEndian {
		slices.Reverse(word[:e.width])
	}
	return binary.LittleEndian.Uint64(word[:])
}

// encodings lists, for each width of an operand, the ways to hold it, widest first.
var encodings = func() (all [maxInteger + 1][]encoding) {
	for size := range all {
		for width := size; width > 1; width-- {
			if width == size || width <= 8 {
				all[size] = append(all[size], encoding{width, false}, encoding{width, true})
			}
		}
		all[size] = append(all[size], encoding{width: 1})
	}
	return all
}()

// signed returns a little-endian value of up to 8 bytes, extended by its sign.
func signed(value []byte) int64 {
	unused := 64 - 8*len(value)
	return int64(encoding{width: len(value)}.number(value)) << unused >> unused
}

// targets returns the values to give an operand: the other one, and for "less" or
// "greater" also the next beyond it. The table does not say whether the comparison is
// signed, so where the signs differ that may be on either side.
func (l *lead) targets() (values [3]operand, count int) {
	values[0] = newOperand(l.want)
	count = 1
	if !l.ordered || len(l.want) > 8 {
		return values, count
	}
	have, want := signed(l.have), signed(l.want)
	for _, step := range [...]int64{-1, 1} {
		if have == want || (have < 0) != (want < 0) || (have < want) == (step > 0) {
			values[count].length = values[0].length
			binary.LittleEndian.PutUint64(values[count].data[:], uint64(want+step))
			count++
		}
	}
	return values, count
}

func (s *search) integer(l *lead) {
	if s.binaryField(l) || len(l.have) > 8 {
		return
	}
	if !s.decimalField(l) && l.moved() {
		s.offsetField(l)
	}
}

// binaryField patches the fields that hold the operand as it is. Within the widest
// that matches, narrower ones match too, and add only doubtful patches.
func (s *search) binaryField(l *lead) (found bool) {
	targets, count := l.targets()
	narrower := 1
	for _, e := range encodings[len(l.have)] {
		places := s.findEncoded(l, e)
		doubt := narrower * len(places)
		if e.width == 1 && !l.moved() {
			doubt *= chanceDoubt
		}
		for i := range count {
			if encoded, fits := e.of(targets[i].bytes()); fits && len(places) > 0 {
				for _, offset := range s.sample(places) {
					s.add(l, offset, e.width, encoded.bytes(), doubt)
				}
				if !found && l.constant && !l.ordered && doubt == 1 {
					s.tokens.integer(l.site, encoded.bytes())
				}
				found = true
			}
		}
		if found && e.bigEndian {
			narrower = 2
		}
	}
	return found
}

func (s *search) findEncoded(l *lead, e encoding) []int {
	plain, fits := e.of(l.have)
	if !fits {
		return nil
	}
	if l.coloured == nil {
		return s.find(plain.bytes(), nil)
	}
	coloured, fits := e.of(l.coloured)
	if !fits {
		return nil
	}
	return s.find(plain.bytes(), coloured.bytes())
}

// decimalField patches the places where the operand is written out in digits.
func (s *search) decimalField(l *lead) (found bool) {
	var buffers [3][20]byte
	digits := func(i int, value []byte) []byte { return strconv.AppendInt(buffers[i][:0], signed(value), 10) }
	plain := digits(0, l.have)
	var coloured []byte
	// In a binary input, colouring does not keep digits digits, and the number reads as 0.
	if l.coloured != nil && (signed(l.coloured) != 0 || len(plain) == 1) {
		coloured = digits(1, l.coloured)
	}
	isDigit := func(at int) bool { return at >= 0 && s.plain[at] >= '0' && s.plain[at] <= '9' }
	inLongerNumber := func(at int) bool { return isDigit(at-1) || isDigit(at+len(plain)) }
	places := slices.DeleteFunc(s.find(plain, coloured), inLongerNumber)
	doubt := len(places)
	if !l.moved() {
		doubt *= chanceDoubt
	}
	targets, count := l.targets()
	for _, offset := range s.sample(places) {
		for i := range count {
			s.add(l, offset, len(plain), digits(2, targets[i].bytes()), doubt)
		}
	}
	return len(places) > 0 && l.moved()
}

// offsetField patches a field that differs from the operand by a constant, as when a
// compiler tests a range by one subtraction. Colouring has moved both by the same amount.
func (s *search) offsetField(l *lead) {
	lowest := commonStart(l.have, l.coloured) // of the bytes that moved, so no carry has reached it
	for from, checked := 0, 0; checked < maxCandidates; checked++ {
		next := bytes.IndexByte(s.shift[from:], l.coloured[lowest]-l.have[lowest])
		if next < 0 {
			return
		}
		s.offsetFieldAt(l, from+next, lowest)
		from += next + 1
	}
}

// offsetFieldAt tries the fields that have their byte of a certain significance at a certain place.
func (s *search) offsetFieldAt(l *lead, place, significance int) {
	unused := 64 - 8*len(l.have)
	targets, count := l.targets()
	for _, e := range encodings[len(l.have)] {
		offset := place - significance
		if e.bigEndian {
			offset = place - (e.width - 1 - significance)
		}
		if significance >= e.width || offset < 0 || offset+e.width > s.length {
			continue
		}
		field := e.number(s.plain[offset:])
		if (e.number(s.coloured[offset:])-field)<<unused != uint64(signed(l.coloured)-signed(l.have))<<unused {
			continue
		}
		doubt := 2
		if e.width == 1 { // one byte in 256 has moved by any given amount
			doubt += s.length / 64
		}
		for i := range count {
			var value [8]byte
			binary.LittleEndian.PutUint64(value[:], field+uint64(signed(targets[i].bytes())-signed(l.have)))
			if encoded, fits := e.of(value[:len(l.have)]); fits {
				s.add(l, offset, e.width, encoded.bytes(), doubt)
			}
		}
	}
}
