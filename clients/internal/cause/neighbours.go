package cause

import (
	"crypto/sha256"
	"math"
	"slices"
	"time"

	"github.com/dsssched/dsssched/clients/internal/mutate"
	"github.com/dsssched/dsssched/shmproto/trace"
)

const (
	defaultRuns = 700
	mostBytes   = 128 << 20 // of all inputs together
	// A round mutates this many crashing and passing runs, and makes so many mutants of each.
	crashingParents, passingParents, mutantsPerParent = 8, 4, 8
	mostInputs                                        = 16 // of the bug's own
	roomToGrow                                        = 64 // bytes, beyond twice the reproducer
)

// An outcome is what a neighbour did.
type outcome int

const (
	undecided outcome = iota // it ran out of time, or showed another bug
	passes
	sameBug
)

// A run is an input with its coverage, which for a crash ends at the fault.
type run struct {
	id      int
	crashed bool
	data    []byte
	trace   trace.Trace
	edges   []uint32
	// missed counts the reproducer's edges that this run lacks. The edges that it has besides do
	// not count, because a run that passes narrowly goes on to do all that the crash cut off.
	missed int
}

// reaches reports whether the run hit a word's edge at least as often as the word says.
func (r *run) reaches(word uint32) bool {
	i, _ := slices.BinarySearch(r.trace, word)
	return i < len(r.trace) && trace.Edge(r.trace[i]) == trace.Edge(word)
}

func (r *run) has(edge uint32) bool { return r.reaches(trace.Word(edge, 0)) }

// beyond returns the words that another run does not reach. They came after the two runs parted.
func (r *run) beyond(other *run) []uint32 {
	return slices.DeleteFunc(slices.Clone(r.trace), other.reaches)
}

// A neighbourhood sorts inputs near a reproducer. Of runs with the same trace it keeps the first,
// so that edits to which the target is blind do not outvote the others.
type neighbourhood struct {
	execute func(data []byte) (outcome, trace.Trace, error)
	// nearest and diverse choose n runs.
	nearest, diverse func(runs []*run, n int) []*run

	crashing, passing []*run               // the first that crashes is the reproducer
	inputs            map[outcome][][]byte // of all runs, since those with one trace may differ in their values
	size              int                  // of the inputs
	tried             map[[sha256.Size]byte]bool
}

// try runs an input unless it has run before. It returns the run if it has kept it.
func (n *neighbourhood) try(data []byte) (*run, error) {
	sum := sha256.Sum256(data)
	if n.tried[sum] {
		return nil, nil
	}
	n.tried[sum] = true
	result, t, err := n.execute(data)
	if err != nil || result == undecided {
		return nil, err
	}
	n.size += len(data)
	if n.size > mostBytes {
		return nil, obstacle("the reproducer is too long")
	}
	data = slices.Clone(data)
	n.inputs[result] = append(n.inputs[result], data)
	kept := &n.passing
	if result == sameBug {
		kept = &n.crashing
	}
	if slices.ContainsFunc(*kept, func(other *run) bool { return slices.Equal(other.trace, t) }) {
		return nil, nil
	}
	r := &run{id: len(n.tried), data: data, trace: t, edges: t.Edges(), crashed: result == sameBug}
	*kept = append(*kept, r)
	if len(n.crashing) > 0 {
		for range trace.Difference(n.crashing[0].edges, r.edges) {
			r.missed++
		}
	}
	return r, nil
}

// explore tries the reproducer, the bug's other inputs, small edits, and then mutants.
func (n *neighbourhood) explore(reproducer []byte, inputs [][]byte, runs int, seed uint64) error {
	n.tried, n.inputs = map[[sha256.Size]byte]bool{}, map[outcome][][]byte{}
	for _, data := range slices.Concat([][]byte{reproducer}, inputs[:min(len(inputs), mostInputs)]) {
		if _, err := n.try(data); err != nil {
			return err
		}
		if len(n.crashing) == 0 {
			return errUnreliable
		}
	}
	for _, edit := range smallEdits(reproducer, runs/3) {
		if _, err := n.try(edit.apply(reproducer)); err != nil {
			return err
		}
	}
	return n.mutate(runs-len(n.tried), seed)
}

func (n *neighbourhood) mutate(left int, seed uint64) error {
	longest := slices.MaxFunc(n.crashing, func(a, b *run) int { return len(a.data) - len(b.data) })
	mutator := mutate.New(seed, mutate.Options{Shortest: 1, Longest: 2*len(longest.data) + roomToGrow})
	for left > 0 {
		// Diverse crashes shed the edges that the bug does not need, and near passes share the rest.
		parents := slices.Concat(n.diverse(n.crashing, crashingParents), n.nearest(n.passing, passingParents))
		for i, parent := range parents {
			mutator.Aim(mutate.Input{Entry: parent.id, Bytes: nonEmpty(parent.data)}, nil)
			for range min(mutantsPerParent, left) {
				left--
				r, err := n.try(mutator.Mutate(nonEmpty(parents[(i+1)%len(parents)].data)))
				if err != nil {
					return err
				}
				// The mutator learns which edits leave the bug in place. Real times would make that vary.
				mutator.NoteRun(time.Millisecond)
				if r != nil && r.crashed {
					mutator.NoteFind(r.id, true)
				}
			}
		}
	}
	return nil
}

// nonEmpty gives the mutator something to edit if the empty input is among the runs.
func nonEmpty(data []byte) []byte {
	if len(data) == 0 {
		return []byte{0}
	}
	return data
}

// nearest returns the n runs that follow the reproducer farthest.
func nearest(runs []*run, n int) []*run {
	sorted := slices.Clone(runs)
	slices.SortStableFunc(sorted, func(a, b *run) int { return a.missed - b.missed })
	return sorted[:min(n, len(sorted))]
}

// diverse returns the first run, and then each time the one that is farthest from all chosen so far.
func diverse(runs []*run, n int) []*run {
	gaps := slices.Repeat([]int{math.MaxInt}, len(runs))
	var chosen []*run
	for len(chosen) < min(n, len(runs)) {
		next := runs[slices.Index(gaps, slices.Max(gaps))]
		chosen = append(chosen, next)
		for i, r := range runs {
			gaps[i] = min(gaps[i], trace.Distance(r.trace, next.trace))
		}
	}
	return chosen
}
