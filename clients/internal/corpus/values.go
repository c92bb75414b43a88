package corpus

import (
	"fmt"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/shmproto"
)

// Values says what the numbers in trace files mean, which the files themselves do
// not. A pointer to one is a command-line flag value.
type Values string

// The meanings.
const (
	Guess   Values = "auto"    // classes, unless some file has a value that is no class
	Raw     Values = "raw"     // hit counts, from afl-showmap -r
	Classes Values = "classes" // 1 to 8 in text; one bit of each byte in a binary map
)

// String returns the flag's value.
func (v Values) String() string { return string(v) }

// Set reads the flag's value.
func (v *Values) Set(name string) error {
	if Values(name) != Guess && Values(name) != Raw && Values(name) != Classes {
		return fmt.Errorf("%q is unknown; use auto, raw or classes", name)
	}
	*v = Values(name)
	return nil
}

// Type names the flag's value in help texts.
func (*Values) Type() string { return "auto|raw|classes" }

// A scale gives the class of each value, or noClass.
type scale [256]uint8

const noClass = 0xff

var rawCounts, textClasses, binaryClasses = scales()

func scales() (raw, text, binary *scale) {
	raw, text, binary = new(scale), new(scale), new(scale)
	var counts [len(raw)]byte
	for value := range counts {
		counts[value] = byte(value)
		text[value] = noClass
		binary[value] = noClass
	}
	for _, word := range dss.FromCounts(counts[:]) {
		raw[word>>3] = uint8(word & 7)
	}
	for class := range uint8(8) {
		text[class+1] = class
		binary[1<<class] = class
	}
	return raw, text, binary
}

// word returns a hit as a word of a trace. Its value must be on the scale.
func (s *scale) word(h hit) uint32 { return h>>8<<3 | uint32(s[uint8(h)]) }

// trace converts hits in place. All their values must be on the scale.
func (s *scale) trace(hits []hit) shmproto.Trace {
	for i, h := range hits {
		hits[i] = s.word(h)
	}
	return hits
}

// survey returns the greatest value, and the first hit that is not on the scale or else 0.
func (s *scale) survey(hits []hit) (greatest uint8, stray hit) {
	for _, h := range hits {
		greatest = max(greatest, uint8(h))
		if s[uint8(h)] == noClass && stray == 0 {
			stray = h
		}
	}
	return greatest, stray
}
