package triage

import (
	"bytes"
	"context"
	"path/filepath"
	"slices"

	"github.com/dsssched/dsssched/clients/target"
)

// An earlierBug is a bug of an earlier report, and what its inputs do today.
type earlierBug struct {
	Record
	known  bool // or else it is from the campaign's previous report
	nearby bool // only mutants had shown it
	folder string
	// A bug that several harnesses have shown has a part for each. The first is the whole, and lists them all.
	whole *earlierBug
	parts []*earlierBug
	on    *Session // that replays it, or nil

	// The rest is under the session's lock.
	own      []Digest // its inputs, the reproducer first
	owns     map[Digest]bool
	names    map[string]bool // stand in for the digests that format 1 lacks
	replayed bool
	verdicts map[Digest]verdict
	groups   []*group // that it is today; see Session.compare
}

func newEarlierBug(record Record, folder string) *earlierBug {
	e := &earlierBug{
		Record: record, folder: folder,
		owns: map[Digest]bool{}, names: map[string]bool{}, verdicts: map[Digest]verdict{},
	}
	for _, data := range e.held() {
		e.adopt(digestOf(data))
	}
	for _, digest := range record.Digests {
		e.adopt(digest)
	}
	if e.isFormat1() {
		for _, path := range append(slices.Clip(record.Inputs), record.Reproducer) {
			e.names[filepath.Base(path)] = true
		}
	}
	return e
}

// isFormat1 goes by the record, which a later report may have carried on unchecked.
func (e *earlierBug) isFormat1() bool { return e.Build == "" }

// held returns the inputs whose bytes are in the report.
func (e *earlierBug) held() [][]byte {
	return slices.DeleteFunc([][]byte{e.Data, e.Original, e.Longest}, func(data []byte) bool { return data == nil })
}

func (e *earlierBug) adopt(content Digest) {
	if !e.owns[content] {
		e.owns[content] = true
		e.own = append(e.own, content)
	}
}

// recognise reports whether a file is one of the bug's.
func (e *earlierBug) recognise(path string, content Digest) bool {
	if e.names[filepath.Base(path)] {
		e.adopt(content)
	}
	return e.owns[content]
}

// wasSorted reports whether an earlier report has put a content under a bug.
func (s *Session) wasSorted(content Digest) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.Known.hasFixed(content) || s.Previous.hasFixed(content) ||
		slices.ContainsFunc(s.earlier, func(e *earlierBug) bool { return e.on == s && e.owns[content] && e.Conditions.IsZero() })
}

func (s *Session) replayEarlier(ctx context.Context) error {
	s.mu.Lock()
	waiting := slices.DeleteFunc(slices.Clone(s.earlier), func(e *earlierBug) bool { return e.replayed || e.on != s })
	s.mu.Unlock()
	return s.each(ctx, "known bugs", len(waiting), func(ctx context.Context, i int) error {
		err := s.replayBug(ctx, waiting[i])
		s.mu.Lock()
		defer s.mu.Unlock()
		waiting[i].replayed = err == nil
		return err
	})
}

// replayBug runs the inputs that the report holds. If none shows the bug, it goes on with the
// bug's files that are at hand.
func (s *Session) replayBug(ctx context.Context, e *earlierBug) error {
	t := trial{origin: fromReport, tries: s.Tries}
	if e.nearby {
		t.origin, t.tries = fromMutant, 1
	}
	if e.Flaky {
		t.tries *= 4
	}
	if !e.Conditions.IsZero() {
		t.conditions = only(e.Conditions)
	}
	shown := false
	try := func(input target.Input) error {
		t.Input = input
		v, err := s.judge(ctx, t)
		if err != nil {
			return err
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		e.adopt(digestOf(input.Data))
		e.verdicts[digestOf(input.Data)] = v
		shown = shown || slices.ContainsFunc(v.hits, func(h hit) bool { return e.resembles(h.site) })
		return nil
	}
	for _, data := range e.held() {
		if err := try(target.Input{Data: data, Extension: extensionOf(e.Reproducer)}); err != nil {
			return err
		}
	}
	if !e.Flaky {
		t.tries = 1
	}
	for _, path := range append([]string{e.Reproducer}, e.Inputs...) {
		if shown || e.nearby {
			return nil
		}
		if input, isOwn := s.atHand(e, path); isOwn {
			if err := try(input); err != nil {
				return err
			}
		}
	}
	if input, shows := s.stretched(ctx, e); !shown && shows {
		return try(input)
	}
	return nil
}

// atHand reads one of a bug's files, unless it is gone or another has taken its name.
func (s *Session) atHand(e *earlierBug, path string) (target.Input, bool) {
	for _, folder := range []string{".", e.folder} {
		located := path
		if !filepath.IsAbs(path) {
			located = filepath.Join(folder, path)
		}
		input, err := readInput(located)
		s.mu.Lock()
		isOwn := err == nil && e.recognise(path, digestOf(input.Data))
		s.mu.Unlock()
		if isOwn {
			return input, true
		}
	}
	return target.Input{}, false
}

// stretched stands in for an original that the report does not hold. A reproducer has been shrunk
// to the very edge of an overflow, so it passes once a buffer or a stack has a little more room.
func (s *Session) stretched(ctx context.Context, e *earlierBug) (input target.Input, shows bool) {
	if e.Original != nil || len(e.Data) == 0 || e.InputSize <= len(e.Data) || e.InputSize > target.MaxInput {
		return input, false
	}
	input.Data = bytes.Repeat(e.Data, e.InputSize/len(e.Data)+1)[:e.InputSize]
	input.Extension = extensionOf(e.Reproducer)
	result, _ := s.Builds[0].Run(ctx, input, target.Limits{Timeout: s.Timeout}) // an error is no crash
	return input, result.Crash != nil && locate(result.Crash, s.SkipFrames).key.function == e.Function
}
