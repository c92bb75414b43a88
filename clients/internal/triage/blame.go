package triage

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dsssched/dsssched/clients/source"
	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/clients/target/stack"
)

// An identity is what stays the same about a bug when its program is edited and rebuilt.
type identity struct {
	family, function, detail string
}

// A siteKey is equal for the crashes of one bug.
type siteKey struct {
	identity
	caller string   // of a function that may be a helper, or ""
	at     position // of the route's last frame
	route  string   // the positions of the frames before that
}

func (k siteKey) compare(other siteKey) int {
	return cmp.Or(
		cmp.Compare(k.family, other.family),
		cmp.Compare(k.function, other.function),
		cmp.Compare(k.detail, other.detail),
		cmp.Compare(k.caller, other.caller),
		k.at.compare(other.at),
		cmp.Compare(k.route, other.route),
	)
}

// A position is a line, or an address where the build or the optimiser has left none.
type position struct {
	file    string // without its folder, which differs between builds
	line    int
	address uint64
}

func positionOf(f stack.Frame) position {
	switch {
	case f.File == "":
		return position{address: f.Offset}
	case f.Line == 0:
		return position{file: filepath.Base(f.File), address: f.Offset}
	}
	return position{file: filepath.Base(f.File), line: f.Line}
}

func (p position) compare(q position) int {
	return cmp.Or(cmp.Compare(p.file, q.file), cmp.Compare(p.line, q.line), cmp.Compare(p.address, q.address))
}

// A location is where a crash is filed.
//
// Its route is the part of the stack that tells one bug from another. Mostly that is the innermost
// frame alone, because one bug can be reached in many ways. But a helper fails on behalf of its
// caller, so the route leads on through helpers to the first frame that is none.
type location struct {
	key    siteKey
	frames []stack.Frame // the whole stack, innermost first
	route  []stack.Frame
	blamed int          // the index in route of the first frame that may itself be at fault
	call   *stack.Frame // on whose behalf that may have failed, or nil
	cycle  []string     // the functions of a runaway recursion, sorted
}

// locate files a crash. Frames whose function or file matches one of skip are passed over.
func locate(c *crash.Crash, skip []*regexp.Regexp) location {
	l := location{frames: slices.Clone(c.Frames)}
	l.key.identity = identity{family: c.Kind.Family(), detail: c.Detail}
	l.adoptSource(c.Source)
	frames := without(skip, l.frames)
	if len(frames) == 0 {
		return l
	}
	if c.Kind == crash.StackOverflow {
		l.cycle = cycleOf(frames)
	}
	if len(l.cycle) > 0 {
		l.blameRecursion(frames)
		return l
	}
	l.route, l.blamed = routeThrough(helpersOf(c), frames)
	blamed, last := l.route[l.blamed], l.route[len(l.route)-1]
	l.key.function = cmp.Or(blamed.Name(), filepath.Base(blamed.File))
	if callers := l.route[l.blamed+1:]; len(callers) > 0 {
		l.call = &callers[0]
		if c.Kind.IsBadAccess() { // accessors nest, as read32 calls read16, so name the outermost call
			l.call = &last
		}
		l.key.caller = l.call.Name()
	}
	l.key.at = positionOf(last)
	l.key.route = keyOf(l.route[:len(l.route)-1])
	return l
}

// without drops the frames that match one of skip, unless that would drop them all.
func without(skip []*regexp.Regexp, frames []stack.Frame) []stack.Frame {
	kept := slices.DeleteFunc(slices.Clone(frames), func(f stack.Frame) bool {
		return slices.ContainsFunc(skip, func(pattern *regexp.Regexp) bool {
			return pattern.MatchString(f.Name()) || (f.File != "" && pattern.MatchString(f.File))
		})
	})
	if len(kept) == 0 {
		return frames
	}
	return kept
}

// keyOf is equal for stacks that have the same calls at the same positions.
func keyOf(frames []stack.Frame) string {
	var key strings.Builder
	for _, frame := range frames {
		fmt.Fprintln(&key, frame.Name(), positionOf(frame))
	}
	return key.String()
}

// adoptSource prefers the line that a message names. A compiler may merge the calls that
// report several failed checks, and the build may have no lines of its own.
func (l *location) adoptSource(named stack.Frame) {
	switch {
	case named.File == "" || source.IsRuntimeFile(named.File):
	case len(l.frames) == 0:
		l.frames = []stack.Frame{named}
	case l.frames[0].File == "":
		l.frames[0].File = named.File
		l.frames[0].Line = named.Line
		l.frames[0].Address = stack.Address{}
	case filepath.Base(l.frames[0].File) == filepath.Base(named.File):
		l.frames[0].Line = named.Line
	}
}

// blameRecursion blames the cycle's first function by name, since it is chance which one runs out of stack.
func (l *location) blameRecursion(frames []stack.Frame) {
	l.key.function = l.cycle[0]
	// The function's innermost frame may be anywhere in it, but the next is at the recursive call.
	isBlamed := func(f stack.Frame) bool { return f.Name() == l.cycle[0] }
	frames = frames[slices.IndexFunc(frames, isBlamed)+1:]
	l.frames = frames[slices.IndexFunc(frames, isBlamed):]
	l.route = l.frames[:1]
}

// cycleOf returns the functions that recur. It looks at the outer half of the frames first,
// because the innermost ones may be a harmless recursion that the runaway one has called.
func cycleOf(frames []stack.Frame) []string {
	const repeats = 3
	var cycle []string
	for _, part := range [][]stack.Frame{frames[len(frames)/2:], frames} {
		counts := map[string]int{}
		for _, frame := range part {
			counts[frame.Name()]++
			if counts[frame.Name()] == repeats {
				cycle = append(cycle, frame.Name())
			}
		}
		if len(cycle) > 0 {
			break
		}
	}
	slices.Sort(cycle)
	return cycle
}
