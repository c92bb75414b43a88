package cause

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/clients/target/stack"
)

const (
	maxCauses    = 5
	deepestFrame = 6
	// Clues within this many lines of each other are one cause.
	nearby = 5
)

// The weights of clues, where the line of the fault has 1. They were chosen on the bugs that
// docs/internals/causes.md does not mark as set aside.
const (
	perCall      = 0.8  // for each step down a stack
	commonFrame  = 0.7  // is taken off a frame whose function all passing runs enter too
	harnessFrame = 0.25 // for the call in main or the harness, which every stack has
	edgeWeight   = 0.7  // for an edge that all crashing runs take and no passing one
	offStack     = 0.7  // for an edge in a function that is not on the stack
	perEdge      = 0.6  // for each edge already chosen, since edges on one path say the same
)

// events are the further stacks of a report.
var events = map[string]struct {
	weight   float64
	evidence string
}{
	"freed":     {0.7, "the memory was freed here"},
	"allocated": {0.4, "the memory was allocated here"},
	"created":   {0.7, "the uninitialised value was created here"},
}

// A clue is one reason to suspect a place.
type clue struct {
	Place
	weight   float64
	evidence string
	isFault  bool // it is the innermost frame, so a cause that includes it takes its line
	counted  bool // it comes from counting runs, and not from a stack
}

// stackClues weighs a crash's frames. The comparison may be nil.
func stackClues(fault *crash.Crash, c *comparison) (clues []clue) {
	add := func(frame stack.Frame, weight float64, evidence string) {
		if len(clues) > 0 && stack.IsEntry(frame.Function) {
			weight *= harnessFrame
		}
		if frame.Line > 0 {
			place := Place{frame.File, frame.Line, frame.Function}
			clues = append(clues, clue{Place: place, weight: weight, evidence: evidence, isFault: len(clues) == 0})
		}
	}
	frames := stack.Fold(fault.Frames)
	weight, evidence := 1.0, "the fault shows here"
	if fault.Kind == crash.Leak {
		evidence = "the leaked memory was allocated here"
	}
	for _, frame := range frames[:min(len(frames), deepestFrame)] {
		add(frame, weight*(1-commonFrame*c.commonness(frame.Function)), evidence)
		weight *= perCall
		evidence = "the call here leads to the fault"
	}
	for _, related := range fault.Related {
		i := slices.IndexFunc(related.Frames, func(f stack.Frame) bool { return !wrapsAllocator(f) })
		if event, known := events[related.Event]; known && len(related.Frames) > 0 {
			add(related.Frames[max(i, 0)], event.weight, event.evidence)
		}
	}
	return clues
}

// wrapsAllocator knows a function such as xmalloc, which says less than its caller.
func wrapsAllocator(f stack.Frame) bool {
	const longest = 8 // lines
	return f.Traits.ReturnsBytes && f.Line-f.Start <= longest
}

// choose takes the heaviest clue, with those near it, until it has enough causes.
func choose(clues []clue) []Cause {
	causes := []Cause{}
	for len(clues) > 0 && len(causes) < maxCauses {
		slices.SortStableFunc(clues, func(a, b clue) int { return cmp.Compare(b.weight, a.weight) })
		best := clues[0]
		var near, rest []clue
		for _, c := range clues {
			if c.counted && best.counted {
				c.weight *= perEdge
			}
			if c.isNear(best.Place) {
				near = append(near, c)
			} else {
				rest = append(rest, c)
			}
		}
		causes = append(causes, join(near))
		clues = rest
	}
	return causes
}

func (p Place) isNear(other Place) bool {
	distance := max(p.Line-other.Line, other.Line-p.Line)
	return p.File == other.File && p.Function == other.Function && distance <= nearby
}

// join makes one cause of clues that lie together, the heaviest first. Of the counted ones it
// tells only the best.
func join(clues []clue) Cause {
	if i := slices.IndexFunc(clues, func(c clue) bool { return c.isFault }); i > 0 {
		clues = slices.Concat(clues[i:i+1], clues[:i], clues[i+1:])
	}
	cause := Cause{Place: clues[0].Place}
	var parts []string
	counted := false
	for _, c := range clues {
		if c.Line != cause.Line {
			line := fmt.Sprint("line ", c.Line)
			c.evidence = strings.NewReplacer("came here", "came to "+line, "here", "at "+line).Replace(c.evidence)
		}
		isRepeat := (c.counted && counted) || slices.Contains(parts, c.evidence)
		if !isRepeat {
			parts = append(parts, c.evidence)
		}
		counted = counted || c.counted
	}
	cause.Evidence = strings.Join(parts, "; ")
	return cause
}
