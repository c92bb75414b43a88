package compare

import (
	"bytes"
	"math/rand/v2"
)

// maxColourRuns is the most executions that colouring one input may take.
const maxColourRuns = 64

// A Colouring changes as many bytes of an input as it can without changing the path
// that the target takes. A value such as 0 occurs all over an input. The place where the
// coloured input also holds the coloured run's operand is the one that is compared.
// It first tries a longer input, which shows the fields that the target reads past the end.
type Colouring struct {
	coloured []byte
	pending  []stretch
	tried    []byte // what the first of them held before Next
	runs     int
	length   int // of the input as it was
}

type stretch struct{ start, end int }

// NewColouring starts on a copy of input, which it makes no longer than limit.
func NewColouring(input []byte, limit int) *Colouring {
	c := &Colouring{coloured: bytes.Clone(input), length: len(input)}
	if room := min(limit-len(input), padding); room > 0 {
		c.coloured = append(c.coloured, zeros[:room]...)
		c.pending = append(c.pending, stretch{len(input), len(c.coloured)})
	}
	c.pending = append(c.pending, stretch{0, len(input)})
	return c
}

// Done reports whether nothing is left to try.
func (c *Colouring) Done() bool { return len(c.pending) == 0 || c.runs == maxColourRuns }

// Input returns the coloured input.
func (c *Colouring) Input() []byte { return c.coloured }

// Next returns an input to run. Settle must follow.
func (c *Colouring) Next(random *rand.Rand, text bool) []byte {
	part := c.coloured[c.pending[0].start:c.pending[0].end]
	c.tried = append(c.tried[:0], part...)
	for i, b := range part {
		part[i] = recolour(random, b, text)
	}
	return c.coloured
}

// Settle keeps the last change if the path stayed the same, and otherwise tries its halves later.
func (c *Colouring) Settle(samePath bool) {
	s := c.pending[0]
	c.pending = c.pending[1:]
	c.runs++
	if samePath {
		return
	}
	if s.start == c.length {
		c.coloured = c.coloured[:c.length]
		return
	}
	copy(c.coloured[s.start:], c.tried)
	if middle := (s.start + s.end) / 2; middle > s.start {
		c.pending = append(c.pending, stretch{s.start, middle}, stretch{middle, s.end})
	}
}

// recolour returns another byte. In text it is of the same class, which a lexer is
// likeliest to treat alike, and punctuation stays.
func recolour(random *rand.Rand, b byte, text bool) byte {
	other := func(first, last byte) byte {
		size := int(last-first) + 1
		return first + byte((int(b-first)+1+random.IntN(size-1))%size)
	}
	switch {
	case !text || b > '~' || b == 0:
		return other(0, 0xff)
	case b == '0':
		return other('0', '9')
	case b >= '1' && b <= '9': // a number keeps its length
		return other('1', '9')
	case b >= 'a' && b <= 'z':
		return other('a', 'z')
	case b >= 'A' && b <= 'Z':
		return other('A', 'Z')
	}
	return b
}
