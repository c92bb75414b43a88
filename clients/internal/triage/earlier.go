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
	known  bool   // or else it is from the campaign's previous report
	nearby bool   // only mutants had shown it
	folder string // where the report's relative paths start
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
	groups   []*group // that it is today; see Session.matchEarlier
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

// isFormat1 asks the record and not its report, because a later report carries an unchecked bug on as it was.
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

// isExplained reports whether an earlier report has put a content under a bug that a fresh process shows.
func (s *Session) isExplained(content Digest) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	explains := func(e *earlierBug) bool { return e.on == s && e.owns[content] && e.Conditions.IsZero() }
	return s.wasFixed(content) || slices.ContainsFunc(s.earlier, explains)
}

// wasFixed reports whether an earlier report lists a content as the input of a fixed bug.
func (s *Session) wasFixed(content Digest) bool {
	return s.Known.hasFixed(content) || s.Previous.hasFixed(content)
}

func (s *Session) replayEarlier(ctx context.Context) error {
	s.mu.Lock()
	waiting := slices.DeleteFunc(slices.Clone(s.earlier), func(e *earlierBug) bool { return e.replayed || e.on != s })
	s.mu.Unlock()
	return inParallel(ctx, s, "known bugs", waiting, func(ctx context.Context, e *earlierBug) error {
		err := s.replayBug(ctx, e)
		s.mu.Lock()
		defer s.mu.Unlock()
		e.replayed = err == nil
		return err
	})
}

// replayBug runs the inputs that the report holds. If none shows the bug, it goes on with the
// bug's files that still exist.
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
		if input, isOwn := s.readOwnFile(e, path); isOwn {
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

// readOwnFile reads one of a bug's files, unless it is gone or another has taken its name.
func (s *Session) readOwnFile(e *earlierBug, path string) (target.Input, bool) {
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

// stretched repeats the reproducer up to the length of an original that the report does not hold, and
// reports whether that shows the bug. A reproducer has been shrunk to the very edge of an overflow, so
// it passes once a buffer or a stack has a little more room.
func (s *Session) stretched(ctx context.Context, e *earlierBug) (input target.Input, shows bool) {
	if e.Original != nil || len(e.Data) == 0 || e.InputSize <= len(e.Data) || e.InputSize > target.MaxInput {
		return input, false
	}
	input.Data = bytes.Repeat(e.Data, e.InputSize/len(e.Data)+1)[:e.InputSize]
	input.Extension = extensionOf(e.Reproducer)
	result, _ := s.Builds[0].Run(ctx, input, target.Limits{Timeout: s.Timeout}) // an error is no crash
	return input, result.Crash != nil && locate(result.Crash, s.SkipFrames).key.function == e.Function
}
