package policy

import (
	"fmt"

	"github.com/dsssched/dsssched/shmproto/trace"
)

// Bits says which bit string stands for a trace. A pointer to one is a
// command-line flag value.
type Bits string

// The two readings of a trace.
const (
	Classes Bits = "classes" // one bit for each edge and hit-count class
	Edges   Bits = "edges"   // one bit for each edge
)

// Positions returns the ascending set bits of a trace's bit string. It leaves the
// trace unchanged and may return it.
func (b Bits) Positions(t trace.Trace) []uint32 {
	if b == Edges {
		return t.Edges()
	}
	return t
}

// Edge returns the edge that a position of the bit string belongs to.
func (b Bits) Edge(position uint32) uint32 {
	if b == Edges {
		return position
	}
	return trace.Edge(position)
}

// String returns the flag's value.
func (b Bits) String() string { return string(b) }

// Set reads the flag's value.
func (b *Bits) Set(name string) error {
	if Bits(name) != Classes && Bits(name) != Edges {
		return fmt.Errorf("bit string %q is unknown; use classes or edges", name)
	}
	*b = Bits(name)
	return nil
}

// Type names the flag's value in help texts.
func (*Bits) Type() string { return "classes|edges" }
