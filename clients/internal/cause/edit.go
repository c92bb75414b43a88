package cause

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/dsssched/dsssched/clients/internal/mutate"
)

// String reads like `change "[" to "a" at offset 3`, and is safe to print.
func (e *Edit) String() string {
	switch {
	case len(e.After) == 0:
		return fmt.Sprintf("delete %s at offset %d", quote(e.Before), e.Offset)
	case len(e.Before) == 0:
		return fmt.Sprintf("insert %s at offset %d", quote(e.After), e.Offset)
	}
	return fmt.Sprintf("change %s to %s at offset %d", quote(e.Before), quote(e.After), e.Offset)
}

func quote(data []byte) string {
	const longest = 16
	if len(data) > longest {
		return fmt.Sprintf("%+q... (%d bytes)", data[:longest], len(data))
	}
	return fmt.Sprintf("%+q", data)
}

func (e *Edit) apply(data []byte) []byte {
	return slices.Concat(data[:e.Offset], e.After, data[e.Offset+len(e.Before):])
}

func (e *Edit) size() int { return max(len(e.Before), len(e.After)) }

// smallEdits returns edits of one byte, the plainest first. If there are more than limit, it takes
// the two ends of the input, where headers and the cause of most faults lie.
func smallEdits(data []byte, limit int) (edits []Edit) {
	appended := []byte{0, 1, 0xff}
	changes := func(b byte) []byte { return []byte{b - 1, b + 1, 0, b / 2, b ^ 0x80} }
	if mutate.IsText(data) {
		appended = []byte("a0 \n\"')]}>;")
		changes = func(b byte) []byte { return []byte{'a', '0', ' ', min(b+1, '~'), max(b-1, ' ')} }
	}
	for _, b := range appended {
		edits = append(edits, Edit{Offset: len(data), After: []byte{b}})
	}
	for i := range data {
		offset := i / 2
		if i%2 == 0 {
			offset = len(data) - 1 - offset
		}
		before := data[offset : offset+1]
		if len(data) > 1 { // an empty input may never reach the harness
			edits = append(edits, Edit{Offset: offset, Before: before})
		}
		for _, b := range changes(data[offset]) {
			if b != data[offset] {
				edits = append(edits, Edit{Offset: offset, Before: before, After: []byte{b}})
			}
		}
		if len(edits) >= limit {
			return edits[:limit]
		}
	}
	return edits
}

// editBetween returns the shortest change of one stretch of bytes that turns from into to.
func editBetween(from, to []byte) *Edit {
	offset := 0
	for len(from) > 0 && len(to) > 0 && from[0] == to[0] {
		from, to = from[1:], to[1:]
		offset++
	}
	for len(from) > 0 && len(to) > 0 && from[len(from)-1] == to[len(to)-1] {
		from, to = from[:len(from)-1], to[:len(to)-1]
	}
	return &Edit{Offset: offset, Before: bytes.Clone(from), After: bytes.Clone(to)}
}

// smallestEdit returns an edit that passes in a fresh process too, and its run. Of edits of one
// size it takes the one whose run follows the reproducer's farthest: breaking a magic number is as
// small, and tells nothing.
func (s *search) smallestEdit(ctx context.Context) (*Edit, *run) {
	const tries = 3
	type candidate struct {
		edit     *Edit
		run      *run
		distance int
	}
	if len(s.neighbours.crashing) == 0 {
		return nil, nil
	}
	reproducer := s.neighbours.crashing[0]
	var candidates []candidate
	for _, r := range s.neighbours.passing {
		candidates = append(candidates, candidate{editBetween(reproducer.data, r.data), r, len(reproducer.beyond(r))})
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int {
		return cmp.Or(a.edit.size()-b.edit.size(), a.distance-b.distance)
	})
	for _, c := range candidates[:min(len(candidates), tries)] {
		if result, err := s.executor.runFresh(ctx, c.run.data); err == nil && result == passes {
			return c.edit, c.run
		}
	}
	return nil, nil
}
