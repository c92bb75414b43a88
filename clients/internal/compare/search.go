package compare

import (
	"bytes"
	"math/rand/v2"
)

const (
	// padding follows an input while it is searched. A target that reads past the end
	// mostly sees zeros, and a patch there makes the input longer.
	padding = maxOperand
	// overhang is how far past the end a match may start.
	overhang = 4
	// maxCandidates bounds the places that are checked for one value.
	maxCandidates = 128
	// maxPlaces is how many of a value's matches are patched.
	maxPlaces = 8
)

// A search finds the operands of one run in its input, and collects the patches.
type search struct {
	random          *rand.Rand
	tokens          tokens
	length          int    // of the coloured input
	plain, coloured []byte // padded
	shift           []byte // coloured − plain, byte by byte

	patches []Patch
	certain []Patch // those of equalities whose place the colouring has confirmed
	places  []int   // memory for find
}

// A lead is one way to satisfy a comparison: to make the operand `have` equal to `want`.
type lead struct {
	site       int
	ordered    bool
	have, want []byte
	coloured   []byte // have in the coloured run; nil if that is not known
	constant   bool   // want is the same in both runs
}

// moved reports whether colouring changed the operand, which proves that it depends on the input.
func (l *lead) moved() bool { return l.coloured != nil && !bytes.Equal(l.have, l.coloured) }

func (s *search) begin(plain, coloured []byte) {
	s.length = len(coloured)
	s.plain = append(append(s.plain[:0], plain...), zeros[:len(coloured)-len(plain)+padding]...)
	s.coloured = append(append(s.coloured[:0], coloured...), zeros[:padding]...)
	s.shift = s.shift[:0]
	for i := range coloured {
		s.shift = append(s.shift, coloured[i]-s.plain[i])
	}
	s.patches = s.patches[:0]
	s.certain = s.certain[:0]
}

// comparison follows both leads of a comparison. coloured may be nil.
func (s *search) comparison(site int, plain, coloured *comparison) {
	for side := range plain.operands {
		have, want := &plain.operands[side], &plain.operands[1-side]
		l := lead{site: site, ordered: plain.ordered, have: have.bytes(), want: want.bytes()}
		if coloured != nil && (plain.kind != integers || coloured.operands[side].length == have.length) {
			l.coloured = coloured.operands[side].bytes()
			l.constant = coloured.operands[1-side] == *want
		}
		switch {
		case *have == *want && !plain.ordered:
		case plain.kind == integers:
			s.integer(&l)
		default:
			s.bytes(&l, plain.kind)
		}
	}
}

// find returns the offsets at which the input has plain and the coloured input has
// coloured, unless that is nil. The result is valid until the next call.
func (s *search) find(plain, coloured []byte) []int {
	haystack, needle := s.coloured, coloured // the more varied of the two
	if coloured == nil {
		haystack, needle = s.plain, plain
	}
	haystack = haystack[:min(s.length+overhang+len(needle), len(haystack))]
	s.places = s.places[:0]
	for from, checked := 0, 0; checked < maxCandidates; checked++ {
		next := bytes.Index(haystack[from:], needle)
		if next < 0 {
			break
		}
		if bytes.HasPrefix(s.plain[from+next:], plain) {
			s.places = append(s.places, from+next)
		}
		from += next + 1
	}
	return s.places
}

// sample returns a random few of places, which it reorders.
func (s *search) sample(places []int) []int {
	if len(places) <= maxPlaces {
		return places
	}
	for i := range maxPlaces {
		j := i + s.random.IntN(len(places)-i)
		places[i], places[j] = places[j], places[i]
	}
	return places[:maxPlaces]
}

// add proposes to put inserted in place of some bytes. A doubt of 1 is the least.
func (s *search) add(l *lead, offset, removed int, inserted []byte, doubt int) {
	if offset+removed <= s.length && bytes.Equal(s.plain[offset:offset+removed], inserted) {
		return
	}
	// Without the bytes that stay, equal changes are equal patches.
	for removed > 0 && len(inserted) > 0 && offset < s.length && s.plain[offset] == inserted[0] {
		offset++
		removed--
		inserted = inserted[1:]
	}
	for removed > 0 && len(inserted) > 0 && offset+removed <= s.length &&
		s.plain[offset+removed-1] == inserted[len(inserted)-1] {
		removed--
		inserted = inserted[:len(inserted)-1]
	}
	p := Patch{
		offset: offset, removed: removed, inserted: string(inserted),
		site: l.site, goal: goalOf(l.site, l.want), doubt: doubt,
	}
	s.patches = append(s.patches, p)
	if doubt == 1 && l.moved() && !l.ordered {
		s.certain = append(s.certain, p)
	}
}
