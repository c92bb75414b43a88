package dss

import "github.com/dsssched/dsssched/shmproto/trace"

// Trace is the coverage of one input, in the sparse form that the daemon takes.
type Trace = trace.Trace

// FromCounts returns the trace of a map of raw hit counts, one byte an edge. Like
// FromClasses it takes every byte, so clear byte 0 of an AFL map first.
func FromCounts(counts []byte) Trace { return trace.FromCounts(counts) }

// FromClasses returns the trace of a map that AFL's classification has been
// applied to: in each byte, one bit stands for the hit-count class.
func FromClasses(classes []byte) Trace { return trace.FromClasses(classes) }
