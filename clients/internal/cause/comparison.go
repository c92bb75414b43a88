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
	functionEdges     map[string][]uint32 // of the reproducer
}

// A difference counts the runs that hit an edge at least as often as a word says.
type difference struct {
	word              uint32
	place             Place
	crashing, passing int
	// contrast is the share of crashing runs less the share of passing ones.
	contrast float64
}

func compareRuns(crashing, passing []*run, edges *source.Edges) *comparison {
	if len(crashing) == 0 || len(passing) == 0 || edges == nil {
		return nil
	}
	c := &comparison{crashing: crashing, passing: passing, edges: edges, functionEdges: map[string][]uint32{}}
	calls := map[string][]Place{}
	for _, edge := range crashing[0].edges {
		frames := edges.Frames(edge)
		for i, frame := range frames {
			name := frame.Function
			c.functionEdges[name] = append(c.functionEdges[name], edge)
			if i+1 < len(frames) && !slices.Contains(calls[name], placeOf(frames[i+1])) {
				calls[name] = append(calls[name], placeOf(frames[i+1]))
			}
		}
	}
	for _, word := range crashing[0].trace {
		d, frames := c.differenceAt(word), edges.Frames(trace.Edge(word))
		i := slices.IndexFunc(frames, func(f source.Frame) bool {
			return !source.IsRuntimeFile(f.File) && (!f.Inlined || len(calls[f.Function]) < helperCalls)
		})
		if d.contrast >= leastContrast && i >= 0 && frames[i].Line > 0 {
			d.place = placeOf(frames[i])
			c.differences = append(c.differences, d)
		}
	}
	slices.SortStableFunc(c.differences, func(a, b difference) int { return cmp.Compare(b.contrast, a.contrast) })
	return c
}

func placeOf(f source.Frame) Place { return Place{f.File, f.Line, f.Function} }

// differenceAt finds the number of hits, up to the reproducer's, that separates the runs best.
func (c *comparison) differenceAt(word uint32) (best difference) {
	for class := range trace.Class(word) + 1 {
		d := difference{word: trace.Word(trace.Edge(word), class)}
		d.crashing, d.passing = countReaching(c.crashing, d.word), countReaching(c.passing, d.word)
		d.contrast = share(d.crashing, c.crashing) - share(d.passing, c.passing)
		if d.contrast > best.contrast+tie {
			best = d
		}
	}
	return best
}

// countReaching counts the runs that reach any of the words.
func countReaching(runs []*run, words ...uint32) (n int) {
	for _, r := range runs {
		if slices.ContainsFunc(words, r.reaches) {
			n++
		}
	}
	return n
}

func share(n int, runs []*run) float64 { return float64(n) / float64(len(runs)) }

// commonness is the share of the passing runs that enter a function. A function without edges
// of its own counts as common.
func (c *comparison) commonness(function string) float64 {
	if c == nil {
		return 0
	}
	if len(c.functionEdges[function]) == 0 {
		return 1
	}
	var words []uint32
	for _, edge := range c.functionEdges[function] {
		words = append(words, trace.Word(edge, 0))
	}
	return share(countReaching(c.passing, words...), c.passing)
}

func (c *comparison) clues(fault *crash.Crash) (clues []clue) {
	if c == nil {
		return nil
	}
	frames := fault.Frames[:min(len(fault.Frames), deepestFrame)]
	for _, d := range c.differences {
		weight := edgeWeight * d.contrast
		if !slices.ContainsFunc(frames, func(f stack.Frame) bool { return f.Function == d.place.Function }) {
			weight *= offStack
		}
		clues = append(clues, clue{Place: d.place, weight: weight, counted: true, evidence: c.evidence(d)})
	}
	return clues
}

func (c *comparison) evidence(d difference) string {
	crashing := fmt.Sprintf("%d of %d crashing runs", d.crashing, len(c.crashing))
	if len(c.crashing) == 1 {
		crashing = "the one crashing run"
	} else if d.crashing == len(c.crashing) {
		crashing = fmt.Sprintf("every one of %d crashing runs", d.crashing)
	}
	times := ""
	if class := trace.Class(d.word); class > 0 {
		times = fmt.Sprintf(" at least %d times", trace.LeastHits(class))
	}
	passing := "none"
	if d.passing > 0 {
		passing = strconv.Itoa(d.passing)
	}
	return fmt.Sprintf("%s came here%s, and %s of %d passing ones", crashing, times, passing, len(c.passing))
}

func (c *comparison) doubt() string {
	const fewestPassing = 5
	if len(c.passing) < fewestPassing {
		return "No place stands out: too few different runs passed to compare with."
	}
	if len(c.differences) == 0 || c.differences[0].contrast < clearContrast {
		return "No place stands out: passing runs take the same branches, so the cause may be a value."
	}
	tied := map[string]bool{}
	for _, d := range c.differences {
		if d.contrast >= c.differences[0].contrast-tie {
			tied[d.place.Function] = true
		}
	}
	if len(tied) > maxCauses {
		return fmt.Sprintf("No place stands out: %d functions tell crashing runs from passing ones equally well.", len(tied))
	}
	return ""
}

// parting returns the condition at which a passing run leaves the reproducer's way. A trace has no
// order, so of the branches that the reproducer alone takes it picks the one that most runs take:
// the later ones depend on the first.
func (c *comparison) parting(passing *run) (place *Place) {
	if c == nil {
		return nil
	}
	most := 0
	for _, word := range c.crashing[0].beyond(passing) {
		runs := countReaching(c.crashing, word) + countReaching(c.passing, word)
		for _, branch := range c.edges.Branches(trace.Edge(word)) {
			if runs > most && branch.Line > 0 && !source.IsRuntimeFile(branch.File) {
				most, place = runs, new(placeOf(branch))
			}
		}
	}
	return place
}
