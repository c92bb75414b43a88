package triage

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/clients/target/stack"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

// An identity is what stays the same about a bug when its program is edited and rebuilt.
type identity struct {
	family, function, detail string
}

// A siteKey is equal for the crashes of one bug. The callers are no part of it, because one
// bug can be reached in many ways.
type siteKey struct {
	identity
	caller string   // of a helper, or ""
	at     position // in the function, or in the caller of a helper
}

// A position is a line, or an address in a build that has no lines.
type position struct {
	file    string // without its folder, which differs between builds
	line    int
	address uint64
}

func positionOf(f stack.Frame) position {
	if f.File != "" {
		return position{file: filepath.Base(f.File), line: f.Line}
	}
	return position{address: f.Offset}
}

func (p position) compare(q position) int {
	return cmp.Or(cmp.Compare(p.file, q.file), cmp.Compare(p.line, q.line), cmp.Compare(p.address, q.address))
}

// A location is where a crash is filed.
type location struct {
	key    siteKey
	frames []stack.Frame // from the one that is blamed
	call   *stack.Frame  // of a helper, or nil
	cycle  []string      // the functions of a runaway recursion, sorted
}

func locate(c *crash.Crash) location {
	l := location{frames: slices.Clone(c.Frames)}
	l.key.identity = identity{family: c.Kind.Family(), detail: c.Detail}
	l.adoptSource(c.Source)
	if len(l.frames) == 0 {
		return l
	}
	if c.Kind == crash.StackOverflow {
		l.cycle = cycleOf(l.frames)
	}
	if len(l.cycle) > 0 { // which frame happened to run out of stack is of no account
		l.key.function = l.cycle[0]
		// Its innermost frame may be anywhere in the function, but the next is at the recursive call.
		isBlamed := func(f stack.Frame) bool { return f.Name() == l.cycle[0] }
		l.frames = l.frames[slices.IndexFunc(l.frames, isBlamed)+1:]
		l.frames = l.frames[slices.IndexFunc(l.frames, isBlamed):]
		return l
	}
	top := l.frames[0]
	l.key.function = cmp.Or(top.Name(), filepath.Base(top.File))
	l.key.at = positionOf(top)
	if c.Kind.IsBadAccess() {
		if caller := slices.IndexFunc(l.frames, isNoHelper); caller > 0 {
			l.call = &l.frames[caller]
			l.key.caller = l.call.Name()
			l.key.at = positionOf(*l.call)
		}
	}
	return l
}

// isNoHelper is false for an inlined function that faults in its first lines, as one that reads
// a word does. The missing check is then the caller's, and each caller has its own bug.
func isNoHelper(f stack.Frame) bool {
	const helperLines = 2
	return !f.Inlined || f.Start == 0 || f.Line < f.Start || f.Line > f.Start+helperLines
}

// adoptSource prefers the line that a message names. A compiler may merge the calls that
// report several failed checks, and the build may have no lines of its own.
func (l *location) adoptSource(source stack.Frame) {
	switch {
	case source.File == "" || stack.IsRuntimeFile(source.File):
	case len(l.frames) == 0:
		l.frames = []stack.Frame{source}
	case l.frames[0].File == "":
		l.frames[0].File = source.File
		l.frames[0].Line = source.Line
		l.frames[0].Address = stack.Address{}
	case filepath.Base(l.frames[0].File) == filepath.Base(source.File):
		l.frames[0].Line = source.Line
	}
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

// An example is one input that crashes.
type example struct {
	target.Input
	path  string // "" for the reproducer of a known bug
	build *target.Build
	crash *crash.Crash
	time  time.Duration
}

// compare puts first the example that best shows a bug: the gravest, then one that a sanitizer
// could explain, then the shortest.
func (e example) compare(other example) int {
	vague := func(c *crash.Crash) int {
		if c.Kind == crash.WildAccess || c.Sanitizer == "" {
			return 1
		}
		return 0
	}
	return cmp.Or(
		cmp.Compare(other.crash.Severity(), e.crash.Severity()),
		cmp.Compare(vague(e.crash), vague(other.crash)),
		cmp.Compare(len(e.Data), len(other.Data)),
		bytes.Compare(e.Data, other.Data),
	)
}

// A site gathers the crashes with one key. It keeps one input, and of the others only the names.
type site struct {
	key     siteKey
	cycle   []string
	best    example  // among the files
	known   *example // the best of the known bugs' reproducers
	flaky   bool     // some input crashed only on a later try
	kinds   map[crash.Kind]bool
	callers map[string]bool
	first   Input
	paths   []string
	samples []sample // those with the lowest digests, which is a fair choice that any order repeats
}

type sample struct {
	digest digest
	path   string
}

const maxSamples = 32

// place files a crash.
func (s *Session) place(e example, flaky bool) *site {
	l := locate(e.crash)
	s.noteMissingSymbols(l)
	s.mu.Lock()
	defer s.mu.Unlock()
	at := s.sites[l.key]
	if at == nil {
		at = &site{key: l.key, best: e, kinds: map[crash.Kind]bool{}, callers: map[string]bool{}}
		s.sites[l.key] = at
	}
	at.cycle = slices.Compact(slices.Sorted(slices.Values(append(l.cycle, at.cycle...))))
	at.flaky = at.flaky || flaky
	at.kinds[e.crash.Kind] = true
	if len(l.frames) > 1 && len(l.cycle) == 0 {
		at.callers[l.frames[1].Name()] = true
	}
	at.offer(e)
	return at
}

// offer keeps the better example. A file wins over the reproducer of a known bug, which is
// kept beside it to save shrinking again.
func (at *site) offer(e example) {
	switch {
	case e.path == "" && (at.known == nil || e.compare(*at.known) < 0):
		at.known = &e
	case e.path != "" && (at.best.path == "" || e.compare(at.best) < 0):
		at.best = e
	}
}

func (s *Session) noteMissingSymbols(l location) {
	if len(l.frames) == 0 || l.frames[0].File != "" || l.frames[0].Module == "" {
		return
	}
	module := safetext.Terminal(l.frames[0].Module)
	if l.frames[0].Function == "" {
		s.note(fmt.Sprintf("%s has no symbols, so its crashes are grouped by address, and their ids change with "+
			"each build; replay them on a build that has -g and is not stripped", module))
		return
	}
	s.note(fmt.Sprintf("no source lines were found for %s, so its crashes are grouped by function and address; build it with -g", module))
}

// count adds a file whose content is known to crash here.
func (at *site) count(file Input, sum digest) {
	if len(at.paths) == 0 || file.precedes(at.first) {
		at.first = file
	}
	at.paths = append(at.paths, file.Path)
	i, found := slices.BinarySearchFunc(at.samples, sum, func(s sample, sum digest) int { return bytes.Compare(s.digest[:], sum[:]) })
	if !found && i < maxSamples {
		at.samples = slices.Insert(at.samples, i, sample{sum, file.Path})
		at.samples = at.samples[:min(len(at.samples), maxSamples)]
	}
}

func (i Input) precedes(other Input) bool {
	return cmp.Or(i.Found.Compare(other.Found), cmp.Compare(i.Path, other.Path)) < 0
}
