package policy

import "fmt"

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
func (b Bits) Positions(trace []uint32) []uint32 {
	if b != Edges {
		return trace
	}
	edges := make([]uint32, 0, len(trace))
	for _, word := range trace {
		if edge := word >> 3; len(edges) == 0 || edges[len(edges)-1] != edge {
			edges = append(edges, edge)
		}
	}
	return edges
}

// Edge returns the edge that a position of the bit string belongs to.
func (b Bits) Edge(position uint32) uint32 {
	if b == Edges {
		return position
	}
	return position >> 3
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
