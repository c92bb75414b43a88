package triage

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/clients/target/stack"
)

// Report concludes from all that has been added. It spends at most about shrinkTime on making
// the reproducers small.
func (s *Session) Report(ctx context.Context, shrinkTime time.Duration) (*Report, error) {
	if err := s.replayKnown(ctx); err != nil {
		return nil, err
	}
	s.mu.Lock()
	groups := s.groups()
	identify(groups, s.earlier)
	s.mu.Unlock()

	r := &Report{
		Bugs: make([]*Bug, len(groups)), NotReproduced: byName(s.passed), Hangs: byName(s.hangs),
		Fixed: []Record{}, Unchecked: []Record{}, Replayed: s.replayed, Compared: s.Known != nil,
	}
	r.settle(groups, s.earlier)
	reproducers, err := s.shrinkAll(ctx, groups, shrinkTime)
	if err != nil {
		return nil, err
	}
	for i, g := range groups {
		r.Bugs[i] = g.describe(reproducers[i])
	}
	if err := s.compareCoverage(ctx, groups, r.Bugs); err != nil {
		return nil, err
	}
	slices.SortStableFunc(r.Bugs, func(a, b *Bug) int {
		return cmp.Or(cmp.Compare(b.Rank, a.Rank), cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	r.Notes = append([]string{}, s.notes...)
	return r, nil
}

func byName(files []File) []File {
	sorted := append([]File{}, files...)
	slices.SortFunc(sorted, func(a, b File) int { return cmp.Compare(a.Name.Name, b.Name.Name) })
	return sorted
}

// describe tells of the reproducer's own crash, so that its command shows what the report says.
func (g *group) describe(reproducer example) *Bug {
	c := reproducer.crash
	l := locate(c)
	original := g.best()
	b := &Bug{
		Record: Record{
			ID: g.id, Fault: faultOf(c, l), Severity: c.Severity().String(), Sanitizer: c.Sanitizer,
			Data: append([]byte{}, reproducer.Data...), Inputs: []string{},
		},
		New: g.earlier == nil, Rank: int(c.Severity()), Message: c.Message,
		Stack: append([]stack.Frame{}, stack.Fold(l.frames)...),
		Input: original.path, InputSize: len(original.Data), Size: len(reproducer.Data), Extension: reproducer.Extension,
		invocation: func(path string) target.Invocation { return reproducer.build.Invocation(c, path) },
	}
	for _, related := range c.Related {
		if len(related.Frames) > 0 {
			b.Related = append(b.Related, crash.Related{Event: related.Event, Frames: stack.Fold(related.Frames)})
		}
	}
	g.total(b)
	// JSON could not hold a path that is not UTF-8.
	if reproducer.path != "" && utf8.ValidString(reproducer.path) {
		b.Relocate(reproducer.path)
	}
	return b
}

func (g *group) total(b *Bug) {
	kinds := map[crash.Kind]bool{}
	callers := map[string]bool{}
	var first *Input
	for _, at := range g.sites {
		maps.Copy(kinds, at.kinds)
		maps.Copy(callers, at.callers)
		b.Inputs = append(b.Inputs, at.paths...)
		b.Flaky = b.Flaky || at.flaky
		if len(at.paths) > 0 && (first == nil || at.first.precedes(*first)) {
			first = &at.first
		}
	}
	slices.Sort(b.Inputs)
	b.Count = max(len(b.Inputs), 1) // a known bug may have only its reproducer
	b.Kinds = slices.Sorted(maps.Keys(kinds))
	b.Callers = append([]string{}, slices.Sorted(maps.Keys(callers))...)
	if first != nil {
		b.First = &Sighting{Time: first.Found.UTC().Truncate(time.Second), Fuzzer: first.Fuzzer, Input: first.Path}
	}
}

// Examine returns the kind and the place of the crash that one file causes, or nil if it causes none.
func Examine(ctx context.Context, command []string, path string, timeout time.Duration) (*Fault, error) {
	input, err := readInput(path)
	if err != nil {
		return nil, err
	}
	s, err := Open(Options{Builds: [][]string{command}, Timeout: timeout})
	if err != nil {
		return nil, err
	}
	defer s.Close()
	_, v, err := s.judge(ctx, input, path, s.Tries)
	if err != nil || v.site == nil {
		return nil, err
	}
	c := v.site.best.crash
	fault := faultOf(c, locate(c))
	return &fault, nil
}
