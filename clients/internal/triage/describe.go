package triage

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/clients/target/stack"
)

// describe turns a group into a Bug. The details are those of the reproducer's own crash, so that
// the command shows what the report says. The caller holds the lock.
func (s *Session) describe(g *group) *Bug {
	st := cmp.Or(g.studied(), &study{reproducer: g.shortest()})
	e, c := st.reproducer, st.reproducer.crash
	l := locate(c, s.SkipFrames)
	b := &Bug{
		Record: Record{
			ID:         g.id,
			New:        !g.known,
			Fault:      faultOf(c, l),
			Detail:     c.Detail,
			Severity:   c.Severity().String(),
			Sanitizer:  c.Sanitizer,
			Result:     *e.on.causes(g, st),
			Stack:      append([]stack.Frame{}, stack.Fold(l.frames)...),
			Route:      s.sources.steps(l.route),
			Build:      s.buildID(e.build),
			Checked:    c.Checked,
			Conditions: e.limits.Conditions,
			Data:       append([]byte{}, e.Data...),
		},
		Rank:      int(c.Severity()),
		Message:   c.Message,
		Memory:    c.Memory,
		Split:     st.split,
		Size:      len(e.Data),
		Text:      c.Text,
		Extension: e.Extension,
		command:   st.command,
	}
	switch c.Kind {
	case crash.Hang:
		b.TimeLimit = e.on.hangTimeout().Milliseconds()
	case crash.OutOfMemory:
		b.MemoryLimit = e.build.MemoryLimit
	}
	for _, related := range c.Related {
		if len(related.Frames) > 0 {
			b.Related = append(b.Related, crash.Related{Event: related.Event, Frames: stack.Fold(related.Frames)})
		}
	}
	g.addInputs(b, e.on)
	s.addHarnesses(b, g, e.on)
	g.addStacks(b)
	// JSON could not hold a path that is not UTF-8.
	if e.path != "" && utf8.ValidString(e.path) && len(b.Conditions.Earlier) == 0 {
		b.Relocate(e.path)
	}
	return b
}

// addInputs lists the bug's files. It also keeps the bytes of the original and of the longest input:
// the reproducer is so small that a partial fix lets it pass.
func (g *group) addInputs(b *Bug, on *Session) {
	original := g.bestOn(on)
	b.Input, b.InputSize = original.path, len(original.Data)
	held := original.Data
	for _, e := range g.earlier {
		if original.origin != fromFile && e.Original != nil && g.shows(on, digestOf(e.Original)) {
			held, b.InputSize = e.Original, len(e.Original)
		}
	}
	if len(held) <= longestHeld && !bytes.Equal(held, b.Data) {
		b.Original = held
	}
	b.Longest = g.longestOn(on, max(len(b.Original), len(b.Data)))

	files := g.files()
	b.Inputs = []string{}
	for _, f := range files {
		b.Inputs = append(b.Inputs, f.Path)
	}
	b.Digests = g.digestsOn(on)
	b.Count = max(len(files), 1) // an earlier bug may have only its reproducer
	if len(files) > 0 {
		first := slices.MinFunc(files, func(a, b *file) int { return a.compare(b.Input) })
		b.First = &Sighting{Time: first.Found.UTC().Truncate(time.Second), Fuzzer: first.Fuzzer, Input: first.Path}
	}
}

func (g *group) addStacks(b *Bug) {
	const mostStacks = 50
	kinds, callers := map[crash.Kind]bool{}, map[string]bool{}
	b.Stacks = []Stack{}
	for _, at := range g.sites {
		maps.Copy(kinds, at.kinds)
		b.Flaky = b.Flaky || at.flaky
		for _, key := range slices.Sorted(maps.Keys(at.stacks)) {
			t := at.stacks[key]
			blamed := slices.IndexFunc(t.frames, func(f stack.Frame) bool { return f.Name() == b.Function })
			if blamed >= 0 && blamed+1 < len(t.frames) && len(at.cycle) == 0 {
				callers[t.frames[blamed+1].Name()] = true
			}
			if t.files > 0 {
				b.Stacks = append(b.Stacks, Stack{Count: t.files, Input: t.first, Frames: t.frames})
			}
		}
	}
	slices.SortStableFunc(b.Stacks, func(a, b Stack) int { return cmp.Compare(b.Count, a.Count) })
	b.DistinctStacks = len(b.Stacks)
	b.Stacks = b.Stacks[:min(len(b.Stacks), mostStacks)]
	b.Kinds = slices.Sorted(maps.Keys(kinds))
	b.Callers = append([]string{}, slices.Sorted(maps.Keys(callers))...)
}
