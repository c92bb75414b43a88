package cause

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/dsssched/dsssched/clients/source"
	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/clients/target/stack"
	"github.com/dsssched/dsssched/shmproto/trace"
)

const (
	// An edge with less contrast than the first is no clue, and one with the second stands out.
	leastContrast, clearContrast = 0.3, 0.5
	// Contrasts this close are a tie.
	tie = 0.02
	// A function that is inlined in this many places is a helper, whose edges count for the call.
	helperCalls = 3
)

// A comparison holds how the crashing runs differ from the passing ones. Only what crashing runs do
// more of counts: what they do less of may just have been cut off by the crash.
// A nil *comparison knows nothing.
type comparison struct {
	crashing, passing []*run
	edges             *source.Edges
	differences       []difference        // the greatest contrast first
	functionWords     map[string][]uint32 // the reproducer's edges, as words of one hit
}

// A difference is something that crashing runs do more often than passing ones.
type difference struct {
	frames            []source.Frame
	did               string // as in "came here"
	crashing, passing tally
	place             Place // the frame that is to blame
}

// A tally says that n of some runs did something.
type tally struct{ n, of int }

func (t tally) share() float64 { return float64(t.n) / float64(max(t.of, 1)) }

// contrast is 1 if all crashing runs did it, and no passing one.
func (d difference) contrast() float64 { return d.crashing.share() - d.passing.share() }

func (d difference) String() string {
	crashing := fmt.Sprintf("%d of %d crashing runs", d.crashing.n, d.crashing.of)
	switch {
	case d.crashing.of == 1:
		crashing = "the one crashing run"
	case d.crashing.n == d.crashing.of:
		crashing = fmt.Sprintf("every one of %d crashing runs", d.crashing.of)
	}
	passing := "none"
	if d.passing.n > 0 {
		passing = strconv.Itoa(d.passing.n)
	}
	return fmt.Sprintf("%s %s, and %s of %d passing ones", crashing, d.did, passing, d.passing.of)
}

// compareRuns adds the differences in the runs' edges to those in their values.
func compareRuns(crashing, passing []*run, edges *source.Edges, values []difference) *comparison {
	if len(crashing) == 0 || len(passing) == 0 || edges == nil {
		return nil
	}
	c := &comparison{crashing: crashing, passing: passing, edges: edges, functionWords: map[string][]uint32{}}
	calls := map[string][]Place{} // of each inlined function
	var all []difference
	for _, word := range crashing[0].trace {
		d := c.differenceAt(word)
		d.frames = edges.Frames(trace.Edge(word))
		all = append(all, d)
		for i, frame := range d.frames {
			name := frame.Function
			c.functionWords[name] = append(c.functionWords[name], trace.Word(trace.Edge(word), 0))
			if i+1 < len(d.frames) && !slices.Contains(calls[name], placeOf(d.frames[i+1])) {
				calls[name] = append(calls[name], placeOf(d.frames[i+1]))
			}
		}
	}
	for _, d := range append(all, c.beforeFault(values)...) {
		i := slices.IndexFunc(d.frames, func(f source.Frame) bool {
			isHelper := f.Inlined && len(calls[f.Function]) >= helperCalls
			return !isHelper && !source.IsRuntimeFile(f.File)
		})
		if d.contrast() >= leastContrast && i >= 0 && d.frames[i].Line > 0 {
			d.place = placeOf(d.frames[i])
			c.differences = append(c.differences, d)
		}
	}
	slices.SortStableFunc(c.differences, func(a, b difference) int { return cmp.Compare(b.contrast(), a.contrast()) })
	return c
}

// beforeFault keeps the values that were compared on the reproducer's way to the fault. Without a
// sanitizer, the CmpLog build runs on, and compares what the fault has brought about.
func (c *comparison) beforeFault(values []difference) []difference {
	if len(values) == 0 {
		return nil
	}
	// The builds may have been made in different folders.
	key := func(f source.Frame) Place { return Place{Line: f.Line, Function: f.Function} }
	passed := map[Place]bool{}
	for _, edge := range c.crashing[0].edges {
		for _, f := range slices.Concat(c.edges.Lines(edge), c.edges.Branches(edge)) {
			passed[key(f)] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(values), func(d difference) bool {
		return !slices.ContainsFunc(d.frames, func(f source.Frame) bool { return passed[key(f)] })
	})
}

func placeOf(f source.Frame) Place { return Place{f.File, f.Line, f.Function} }

// differenceAt finds the number of hits, up to the reproducer's, that separates the runs best.
func (c *comparison) differenceAt(word uint32) (best difference) {
	for class := range trace.Class(word) + 1 {
		least := trace.Word(trace.Edge(word), class)
		d := difference{did: "came here", crashing: reaching(c.crashing, least), passing: reaching(c.passing, least)}
		if d.contrast() > best.contrast()+tie {
			best = d
			if class > 0 {
				best.did += fmt.Sprintf(" at least %d times", trace.LeastHits(class))
			}
		}
	}
	return best
}

// reaching counts the runs that reach any of the words.
func reaching(runs []*run, words ...uint32) tally {
	t := tally{of: len(runs)}
	for _, r := range runs {
		if slices.ContainsFunc(words, r.reaches) {
			t.n++
		}
	}
	return t
}

// commonness is the share of the passing runs that enter a function. A function without edges
// of its own counts as common.
func (c *comparison) commonness(function string) float64 {
	if c == nil {
		return 0
	}
	if len(c.functionWords[function]) == 0 {
		return 1
	}
	return reaching(c.passing, c.functionWords[function]...).share()
}

func (c *comparison) clues(fault *crash.Crash) (clues []clue) {
	if c == nil {
		return nil
	}
	frames := fault.Frames[:min(len(fault.Frames), deepestFrame)]
	for _, d := range c.differences {
		weight := edgeWeight * d.contrast()
		if !slices.ContainsFunc(frames, func(f stack.Frame) bool { return f.Function == d.place.Function }) {
			weight *= offStack
		}
		clues = append(clues, clue{Place: d.place, weight: weight, counted: true, evidence: d.String()})
	}
	return clues
}

// doubt says why no place stands out, or is empty if one does.
func (c *comparison) doubt() string {
	const fewestPassing = 5
	distinct := len(c.differences) > 0 && c.differences[0].contrast() >= clearContrast
	if len(c.passing) < fewestPassing && (!distinct || c.differences[0].passing.of < fewestPassing) {
		return "No place stands out: too few different runs passed to compare with."
	}
	if !distinct {
		return "No place stands out: passing runs take much the same branches, so the cause may be a value."
	}
	tied := map[string]bool{}
	for _, d := range c.differences {
		if d.contrast() >= c.differences[0].contrast()-tie {
			tied[d.place.Function] = true
		}
	}
	if len(tied) > maxCauses {
		return fmt.Sprintf("No place stands out: %d functions tell the runs apart equally well.", len(tied))
	}
	return ""
}
