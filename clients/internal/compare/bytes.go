package compare

import (
	"bytes"
	"slices"
)

const (
	// anchor is the start of an operand that must be in the input.
	anchor = 2
	// A match shorter than convincing may well be chance.
	convincing = 4
)

// bytes patches the places where the input has the longest start of a string or of memory.
func (s *search) bytes(l *lead, of kind) {
	word, _, _ := bytes.Cut(l.want, zeros[:1])
	places, matched := s.longestMatches(l)
	if of == cStrings && l.constant && !bytes.Contains(s.plain, word) {
		s.tokens.word(l.site, word) // even without a match, since the target may have decoded its input
	}
	if len(places) == 0 {
		return
	}
	doubt := len(places)
	if matched < min(convincing, len(l.have)) && !l.moved() {
		doubt *= chanceDoubt
	}
	if of == memory && l.constant && doubt == 1 {
		s.tokens.word(l.site, word)
	}
	for _, offset := range s.sample(places) {
		if of == cStrings {
			s.patchString(l, offset, matched, doubt)
		} else {
			s.patchMemory(l, offset, word, doubt)
		}
	}
}

// patchString serves a target that compares in place, one that needs the NUL there, and
// one that has copied a word out of the input.
func (s *search) patchString(l *lead, offset, matched, doubt int) {
	terminated := newOperand(l.want)
	terminated.length = min(terminated.length+1, maxOperand)
	s.add(l, offset, len(l.want), l.want, doubt)
	s.add(l, offset, int(terminated.length), terminated.bytes(), 2*doubt)
	s.add(l, offset, matched, l.want, 2*doubt)
}

// patchMemory guesses how much was compared, which the table does not say. Too much
// still satisfies the comparison, but spoils what follows it in the input.
func (s *search) patchMemory(l *lead, offset int, word []byte, doubt int) {
	if len(word) >= anchor {
		s.add(l, offset, len(word), word, doubt)
	}
	for _, length := range []int{4, 8, 16, len(l.want)} {
		if length <= len(l.want) {
			s.add(l, offset, length, l.want[:length], 2*doubt)
		}
	}
}

func (s *search) longestMatches(l *lead) (places []int, longest int) {
	if len(l.have) == 0 { // the string is missing from the input
		return append(s.places[:0], s.length), 0
	}
	var colouredStart []byte
	if len(l.coloured) > 0 {
		colouredStart = l.coloured[:min(len(l.coloured), anchor)]
	}
	places = s.find(l.have[:min(len(l.have), anchor)], colouredStart)
	matched := func(offset int) int {
		length := commonStart(s.plain[offset:], l.have)
		if inColour := commonStart(s.coloured[offset:], l.coloured); inColour < len(l.coloured) {
			return min(length, inColour)
		}
		return length
	}
	for _, offset := range places {
		longest = max(longest, matched(offset))
	}
	return slices.DeleteFunc(places, func(offset int) bool { return matched(offset) < longest }), longest
}

func commonStart(a, b []byte) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
