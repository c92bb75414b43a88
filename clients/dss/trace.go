package dss

import (
	"bytes"
	"math/bits"

	"github.com/dsssched/dsssched/shmproto"
)

// Trace is the coverage of one input, in the sparse form that the daemon takes.
type Trace = shmproto.Trace

// FromCounts returns the trace of a map of raw hit counts, one byte an edge. Like
// FromClasses it takes every byte, so clear byte 0 of an AFL map first.
func FromCounts(counts []byte) Trace {
	return sparse(counts, func(count byte) byte {
		switch {
		case count <= 3:
			return 1 << (count - 1)
		case count < 32:
			return 1 << bits.Len8(count)
		case count < 128:
			return 64
		}
		return 128
	})
}

// FromClasses returns the trace of a map that AFL's classification has been
// applied to: in each byte, one bit stands for the hit-count class.
func FromClasses(classes []byte) Trace {
	return sparse(classes, func(class byte) byte { return class })
}

func sparse(coverage []byte, classify func(byte) byte) Trace {
	var zeros [64]byte
	trace := Trace{}
	for start := 0; start < len(coverage); start += len(zeros) {
		chunk := coverage[start:min(start+len(zeros), len(coverage))]
		if bytes.Equal(chunk, zeros[:]) {
			continue
		}
		for i, value := range chunk {
			if value == 0 {
				continue
			}
			for set := classify(value); set != 0; set &= set - 1 {
				trace = append(trace, uint32((start+i)<<3|bits.TrailingZeros8(set)))
			}
		}
	}
	return trace
}
