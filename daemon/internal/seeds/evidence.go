package seeds

import "github.com/dsssched/dsssched/shmproto/trace"

// Evidence weighs whether a fuzzer runs the program that a set's traces came from, by the
// inputs that both have run. A changed program moves its edges to other numbers, so the
// same edges go missing or turn up in one input after another. An unstable program's
// edges come and go at random. The zero value has seen nothing.
type Evidence struct {
	inputs   int
	unsteady bool                  // some input was not known to be steady
	edges    int                   // of all the traces compared
	differ   map[uint32]difference // by edge
}

// difference counts the inputs that hit an edge only then, and only now.
type difference struct{ lost, gained int }

const (
	// An edge has moved if it differs in one way in this many inputs, and never in the other.
	steadyProof, unsteadyProof = 4, 8
	// minEdges is the shortest trace that proves anything. A script that only feeds inputs in may send any.
	minEdges = 3
	// One program differs in up to harnessEdges between fuzzers that feed it in different ways.
	harnessEdges = 8
)

// Add compares an input's earlier trace with its present one.
func (e *Evidence) Add(earlier, now trace.Trace, steady bool) {
	if min(len(earlier), len(now)) < minEdges {
		return
	}
	if e.differ == nil {
		e.differ = map[uint32]difference{}
	}
	e.inputs++
	e.unsteady = e.unsteady || !steady
	e.edges += max(len(earlier), len(now))
	before, after := earlier.Edges(), now.Edges()
	for edge := range trace.Difference(before, after) {
		e.count(edge, difference{lost: 1})
	}
	for edge := range trace.Difference(after, before) {
		e.count(edge, difference{gained: 1})
	}
}

func (e *Evidence) count(edge uint32, d difference) {
	sum := e.differ[edge]
	e.differ[edge] = difference{sum.lost + d.lost, sum.gained + d.gained}
}

// Changed reports whether the program is another one. Unless the answer is needed at once,
// a few inputs alone do not make it so.
func (e *Evidence) Changed(atOnce bool) bool {
	proof := steadyProof
	if e.unsteady {
		proof = unsteadyProof
	} else if atOnce {
		proof = min(proof, e.inputs)
	}
	if e.inputs == 0 || e.inputs < proof {
		return false
	}
	var lost, gained, differences int
	for _, d := range e.differ {
		differences += d.lost + d.gained
		switch {
		case d.lost >= proof && d.gained == 0:
			lost++
		case d.gained >= proof && d.lost == 0:
			gained++
		}
	}
	moved, width := lost+gained, e.edges/e.inputs
	switch {
	case !e.unsteady && 4*differences > e.edges: // far more than a steady program's whims
		return true
	case lost == 0 || gained == 0: // clients differ in the few edges that they leave out
		return false
	case e.unsteady: // among many unstable edges, a few look moved by chance
		return 20*moved >= len(e.differ) && moved > 2
	case differences <= harnessEdges*e.inputs:
		return 10*moved >= width
	}
	return proof == steadyProof || 50*moved >= width
}
