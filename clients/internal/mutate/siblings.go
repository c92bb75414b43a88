package mutate

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
)

// Where an input holds one of the program's constants, the program probably looks there for its
// siblings too: the other names of one table, or the other cases of one switch. Those lie close to
// it among the Constants.
const (
	mostSites     = 256
	searchedBytes = 64 << 10
)

// A site is where the input holds a constant.
type site struct {
	at, index int
	bigEndian bool
}

// A constantIndex tells quickly whether some bytes are a constant.
type constantIndex struct {
	words  map[string]int
	starts [1 << 16]bool // by the first two bytes of a number, in either order
}

func (x *constantIndex) fill(c Constants) {
	x.words = make(map[string]int, len(c.Words))
	for i, word := range c.Words {
		x.words[string(word)] = i
	}
	for _, number := range c.Numbers {
		x.starts[uint16(number)] = true
		x.starts[uint16(bits.ReverseBytes32(number))] = true
	}
}

func (m *Mutator) findWords(input []byte) {
	m.wordSites = m.wordSites[:0]
	for at := 0; at < len(input) && len(m.wordSites) < mostSites; at++ {
		start := at
		for at < len(input) && (isWordByte(input[at]) || (!m.text && isVisible(input[at]))) {
			at++
		}
		if at-start < shortestWord {
			continue
		}
		if index, found := m.index.words[string(input[start:at])]; found {
			m.wordSites = append(m.wordSites, site{at: start, index: index})
		}
	}
}

func (m *Mutator) findNumbers(input []byte) {
	m.numberSites = m.numberSites[:0]
	for at := 0; at+4 <= len(input) && len(m.numberSites) < mostSites; at++ {
		number := binary.LittleEndian.Uint32(input[at:])
		if !m.index.starts[uint16(number)] {
			continue
		}
		if index, found := slices.BinarySearch(m.options.Numbers, number); found {
			m.numberSites = append(m.numberSites, site{at, index, false})
		} else if index, found = slices.BinarySearch(m.options.Numbers, bits.ReverseBytes32(number)); found {
			m.numberSites = append(m.numberSites, site{at, index, true})
		}
	}
}

// sibling returns an index in [0, count), usually a close one.
func (m *Mutator) sibling(index, count int) int {
	reach := 2 << m.below(6)
	first := max(index-reach, 0)
	return first + m.below(min(index+reach+1, count)-first)
}

func (m *Mutator) swapWord() {
	if len(m.wordSites) == 0 {
		m.replaceByte()
		return
	}
	s, words := m.wordSites[m.below(len(m.wordSites))], m.options.Words
	if !bytes.HasPrefix(m.data[min(s.at, len(m.data)):], words[s.index]) { // an earlier edit has moved it
		m.substituteWord()
		return
	}
	word, removed := words[m.sibling(s.index, len(words))], len(words[s.index])
	if !m.text { // the fields after it stay where they are
		word = m.terminated(word)
		removed = min(len(word), len(m.data)-s.at)
	}
	m.replace(s.at, removed, word)
}

// swapNumber writes any number anywhere if the input holds none, and now and then if it does.
func (m *Mutator) swapNumber() {
	numbers := m.options.Numbers
	switch {
	case len(numbers) == 0:
		m.setInteger()
	case len(m.numberSites) == 0 || m.oneIn(8):
		m.overwrite(m.encode(numbers[m.below(len(numbers))], m.oneIn(2)))
	default:
		s := m.numberSites[m.below(len(m.numberSites))]
		at := min(s.at, len(m.data))
		m.replace(at, min(4, len(m.data)-at), m.encode(numbers[m.sibling(s.index, len(numbers))], s.bigEndian))
		m.focus = at + 4 // what follows a new tag has a new meaning
	}
}

func (m *Mutator) encode(number uint32, bigEndian bool) []byte {
	storeField(m.scratch, bigEndian, number)
	return m.scratch[:fieldSize]
}
