package triage

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/clients/target/stack"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

// An origin says where an input has come from. A bug is shown by an input of the first origin that it has.
type origin int

const (
	fromFile   origin = iota
	fromReport        // an earlier report holds its bytes
	fromMutant        // the search for a cause has made it
	origins
)

// An example is one input that shows a bug, and the run in which it did.
type example struct {
	target.Input
	origin origin
	path   string // of a file
	on     *Session
	build  *target.Build
	limits target.Limits
	crash  *crash.Crash
	time   time.Duration
}

// compare puts first the example that best shows a bug: one that needs no special conditions, then
// the gravest, then one that a sanitizer could explain, then the shortest.
func (e *example) compare(other *example) int {
	flaws := func(e *example) (special, vague int) {
		if !e.limits.Conditions.IsZero() {
			special = 1
		}
		if e.crash.Kind == crash.WildAccess || e.crash.Sanitizer == "" {
			vague = 1
		}
		return special, vague
	}
	special, vague := flaws(e)
	otherSpecial, otherVague := flaws(other)
	return cmp.Or(
		cmp.Compare(special, otherSpecial),
		cmp.Compare(other.crash.Severity(), e.crash.Severity()),
		cmp.Compare(vague, otherVague),
		cmp.Compare(len(e.Data), len(other.Data)),
		bytes.Compare(e.Data, other.Data),
		cmp.Compare(e.on.harness, other.on.harness),
	)
}

// A site gathers the crashes with one key. It keeps a few inputs, and of the others only the names.
// All of it is under the session's lock.
type site struct {
	key      siteKey
	route    []Step
	cycle    []string
	examples [origins]*example // the best of each origin
	by       map[*Session]*evidence
	files    []*file
	stacks   map[string]*distinctStack
	kinds    map[crash.Kind]bool
	flaky    bool   // some input crashed only on a later try
	study    *study // nil until a Report has made one
}

// evidence is what one harness has shown at a site.
type evidence struct {
	examples [origins]*example
	longest  []byte          // of the inputs that a report could hold
	digests  map[Digest]bool // of all contents that crash here
}

// A distinctStack is one of the distinct stacks that lead to a site.
type distinctStack struct {
	frames []stack.Frame
	files  int
	first  string // the path of one of them
}

func (at *site) isLeak() bool { return at.key.family == crash.Leak.Family() }

func (at *site) best() *example { return cmp.Or(at.examples[:]...) }

// place files a crash.
func (s *Session) place(e example, flaky bool) hit {
	l := locate(e.crash, s.SkipFrames)
	s.noteMissingLines(l)
	s.mu.Lock()
	defer s.mu.Unlock()
	at := s.sites[l.key]
	if at == nil {
		at = &site{
			key: l.key, route: s.sources.steps(l.route),
			by: map[*Session]*evidence{}, stacks: map[string]*distinctStack{}, kinds: map[crash.Kind]bool{},
		}
		s.sites[l.key] = at
	}
	at.cycle = slices.Compact(slices.Sorted(slices.Values(append(l.cycle, at.cycle...))))
	at.flaky = at.flaky || flaky
	at.kinds[e.crash.Kind] = true
	if at.by[s] == nil {
		at.by[s] = &evidence{digests: map[Digest]bool{}}
	}
	at.by[s].digests[digestOf(e.Data)] = true
	e.on = s
	at.offer(&e)
	return hit{at, at.stackOf(l.frames)}
}

// offer keeps an example if it is the best of its origin, at the site or in its harness.
func (at *site) offer(e *example) {
	seen := at.by[e.on]
	for _, best := range []**example{&at.examples[e.origin], &seen.examples[e.origin]} {
		if *best == nil || e.compare(*best) < 0 {
			*best = e
		}
	}
	if len(e.Data) > len(seen.longest) && len(e.Data) <= longestHeld && e.origin != fromMutant {
		seen.longest = e.Data
	}
}

// promote makes a content an example of the trial's origin, if it was first met with a later one: a file
// may have the same bytes as a mutant or an earlier reproducer. It returns v.
func (s *Session) promote(t trial, v verdict) verdict {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, h := range v.hits {
		for _, e := range h.site.by[s].examples {
			if e != nil && e.origin > t.origin && bytes.Equal(e.Data, t.Data) {
				same := *e
				same.origin, same.path = t.origin, t.path
				h.site.offer(&same)
			}
		}
	}
	return v
}

// stackOf tells stacks apart by their innermost frames, with recursion folded.
func (at *site) stackOf(frames []stack.Frame) *distinctStack {
	const mostFrames = 8
	frames = stack.Fold(frames)
	frames = frames[:min(len(frames), mostFrames)]
	key := keyOf(frames)
	if at.stacks[key] == nil {
		at.stacks[key] = &distinctStack{frames: slices.Clone(frames)}
	}
	return at.stacks[key]
}

// count adds a file whose content is known to crash here.
func (at *site) count(f *file, t *distinctStack) {
	at.files = append(at.files, f)
	t.files++
	if t.first == "" || f.Path < t.first {
		t.first = f.Path
	}
}

// crashAt returns the crash of a run that has this key, or nil.
func (s *Session) crashAt(key siteKey, result target.Result) *crash.Crash {
	for _, c := range result.Crashes() {
		if locate(c, s.SkipFrames).key == key {
			return c
		}
	}
	return nil
}

func (s *Session) noteMissingLines(l location) {
	if len(l.route) == 0 {
		return
	}
	frame := l.route[len(l.route)-1]
	module := safetext.Terminal(frame.Module)
	switch {
	case frame.File != "" && frame.Line == 0:
		s.Notes.Add(fmt.Sprintf("the optimiser has left a fault in %s without a line, so that bug may stand "+
			"for several; to tell them apart, replay on a build made with -O0", safetext.Line(frame.Name())))
	case frame.File != "" || frame.Module == "":
	case frame.Function == "":
		s.Notes.Add(module + " has no symbols, so its crashes are grouped by address, and their ids change with " +
			"each build; replay them on a build that has -g and is not stripped")
	default:
		s.Notes.Add("no source lines were found for " + module +
			", so its crashes are grouped by function and address; build it with -g")
	}
}
