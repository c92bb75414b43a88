package corpus

import (
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/shmproto/trace"
)

// A Run is what one input does on one build, over all the times that it was run.
// Its slices are shared, and must not be changed.
type Run struct {
	Outcome forkserver.Outcome // of the first run
	Signal  syscall.Signal     // what ended a crash; 0 if it was an exit status
	Time    time.Duration      // of the quickest run
	// Trace has the edges that every run took. One whose hit count varied counts as hit once.
	Trace trace.Trace
	// Sometimes has the edges that only some runs took, in ascending order.
	Sometimes []uint32

	runs    int            // by this process, and so 0 for a trace from the cache or from a file
	taken   map[uint32]int // how many runs took each edge of Sometimes
	varying []uint32       // the edges of Trace whose hit count varied, in ascending order
	erratic bool           // the runs did not all end in the same way
}

// Edges returns the edges that any run took, in ascending order.
func (r *Run) Edges() []uint32 { return union(r.Trace.Edges(), r.Sometimes) }

// unstable returns the edges on which the runs differed.
func (r *Run) unstable() []uint32 { return union(r.Sometimes, r.varying) }

func (r *Run) isSteady() bool { return len(r.Sometimes)+len(r.varying) == 0 }

// takesOften tells an edge that is the input's doing from one that any run may take by luck.
func (r *Run) takesOften(edge uint32) bool { return 4*r.taken[edge] >= r.runs }

// with returns the account of r's runs and one more.
func (r Run) with(next Run) Run {
	switch {
	case r.Outcome != next.Outcome:
		r.erratic = true
		return r
	case len(r.Sometimes) > 0 || !slices.Equal(r.Trace, next.Trace):
		r.compare(next.Trace)
	}
	r.Time = min(r.Time, next.Time)
	r.runs = max(r.runs, 1) + 1
	return r
}

// compare moves out of r.Trace whatever another run does not confirm.
func (r *Run) compare(next trace.Trace) {
	before, now := r.Trace.Edges(), next.Edges()
	taken := map[uint32]int{}
	maps.Copy(taken, r.taken)
	for edge := range trace.Difference(now, before) {
		taken[edge]++
	}
	for edge := range trace.Difference(before, now) {
		taken[edge] = max(r.runs, 1)
	}
	var (
		always  trace.Trace
		varying []uint32
	)
	for _, word := range r.Trace {
		switch edge := trace.Edge(word); {
		case !has(now, edge):
		case has(next, word) && !has(r.varying, edge):
			always = append(always, word)
		default:
			always = append(always, trace.Word(edge, 0))
			varying = append(varying, edge)
		}
	}
	r.Trace, r.varying, r.taken, r.Sometimes = always, varying, taken, slices.Sorted(maps.Keys(taken))
}

func has(ascending []uint32, n uint32) bool {
	_, found := slices.BinarySearch(ascending, n)
	return found
}

// union returns the numbers that are in any of the lists, in ascending order.
func union(lists ...[]uint32) []uint32 {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

// A set holds edges, or the words of traces. The zero value is empty.
type set struct {
	bits []uint64
	size int
}

func (s *set) has(n uint32) bool { return int(n/64) < len(s.bits) && s.bits[n/64]&(1<<(n%64)) != 0 }

// add reports whether the set grew.
func (s *set) add(numbers []uint32) bool {
	before := s.size
	for _, n := range numbers {
		if s.has(n) {
			continue
		}
		if lack := int(n/64) + 1 - len(s.bits); lack > 0 {
			s.bits = append(s.bits, make([]uint64, lack)...)
		}
		s.bits[n/64] |= 1 << (n % 64)
		s.size++
	}
	return s.size > before
}

// edgesOf returns the edges that any run of any of the files took.
func edgesOf(files []File) *set {
	var edges set
	for i := range files {
		edges.add(files[i].Trace.Edges())
		edges.add(files[i].Sometimes)
	}
	return &edges
}
