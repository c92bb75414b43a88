package triage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

// A file is an Input that a session has been given. Its state is under the session's lock.
type file struct {
	Input
	on      *Session
	done    bool
	problem error // why it could not be read
	digest  Digest
	verdict verdict
	// data is kept of a saved crash that does not recur by itself, for the report.
	data []byte
}

func byPath(a, b *file) int { return cmp.Compare(a.Path, b.Path) }

// enter registers inputs, and returns the files among them that have yet to be replayed.
func (s *Session) enter(inputs []Input) (waiting []*file) {
	s.mu.Lock()
	defer s.mu.Unlock()
	entered := map[*file]bool{}
	for _, input := range inputs {
		path, _ := filepath.Abs(input.Path)
		f := s.files[path]
		if f == nil {
			f = &file{Input: input, on: s}
			s.files[path] = f
			if input.Role == Queue {
				s.queue = append(s.queue, input)
			}
		}
		if !f.done && !entered[f] {
			entered[f] = true
			waiting = append(waiting, f)
		}
	}
	return waiting
}

// load reads a file. One that is gone is forgotten, and one that cannot be read is reported as unchecked.
func (s *Session) load(f *file) (input target.Input, ok bool) {
	input, err := readInput(f.Path)
	if err == nil {
		return input, true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if errors.Is(err, fs.ErrNotExist) { // a fuzzer has renamed it
		path, _ := filepath.Abs(f.Path)
		delete(s.files, path)
		return input, false
	}
	s.Notes.Add(fmt.Sprintf("%s was not replayed: %s", safetext.Terminal(f.Path), safetext.Line(err.Error())))
	f.done = true
	f.problem = err
	return input, false
}

// replay judges a file that is expected to crash or to hang.
func (s *Session) replay(ctx context.Context, f *file) error {
	input, ok := s.load(f)
	if !ok {
		return nil
	}
	t := trial{Input: input, path: f.Path, tries: 1}
	if f.Role == Crash {
		t.tries = s.Tries
		t.saved = f.isSavedCrash()
	}
	if t.saved && !s.isExplained(digestOf(input.Data)) {
		t.conditions = s.fuzzersConditions(f.Input, input.Data)
	}
	return s.judgeFile(ctx, f, t)
}

// screen judges files that are expected to pass. Only those that fail a quick first run get a fresh process.
func (s *Session) screen(ctx context.Context, files []*file) error {
	const mostBytes = 64 << 20
	for len(files) > 0 {
		var loaded []*file
		var inputs []target.Input
		for size := 0; len(files) > 0 && size < mostBytes; files = files[1:] {
			if input, ok := s.load(files[0]); ok {
				loaded = append(loaded, files[0])
				inputs = append(inputs, input)
				size += len(input.Data)
			}
		}
		suspects, err := s.suspects(ctx, inputs)
		if err != nil {
			return err
		}
		histories := s.fatalHistories(ctx, inputs)
		for i, f := range loaded {
			t := trial{Input: inputs[i], path: f.Path, builds: suspects[i]}
			if earlier := histories[i]; earlier != nil {
				t.builds, t.conditions = nil, only(target.Conditions{Fuzzer: true, Earlier: earlier})
			}
			if len(t.builds) > 0 || t.conditions != nil {
				t.tries = 1
			}
			if err := s.judgeFile(ctx, f, t); err != nil {
				return err
			}
		}
	}
	return nil
}

// suspects returns for each input the builds on which it may fail. A fuzzer has run its queue on a
// plain build already, so such a build is asked only if there is no sanitizer build, or if the input is
// too long for a fuzzer. A content that has been run is not run again.
func (s *Session) suspects(ctx context.Context, inputs []target.Input) ([][]*target.Build, error) {
	const longestFuzzed = 1 << 20
	someSanitized := s.anyBuild((*target.Build).Sanitized)
	isFresh := make([]bool, len(inputs))
	for i, input := range inputs {
		isFresh[i] = !s.content(digestOf(input.Data)).isJudged()
	}
	suspects := make([][]*target.Build, len(inputs))
	for _, build := range s.Builds {
		var asked []target.Input
		var indexes []int
		for i, input := range inputs {
			if isFresh[i] && (build.Sanitized() || !someSanitized || len(input.Data) > longestFuzzed) {
				asked = append(asked, input)
				indexes = append(indexes, i)
			}
		}
		if len(asked) == 0 {
			continue
		}
		found, err := build.Screen(ctx, asked, s.Timeout)
		if err != nil {
			return nil, err
		}
		for _, i := range found {
			suspects[indexes[i]] = append(suspects[indexes[i]], build)
		}
	}
	return suspects, nil
}

// judgeFile runs a file's trial, and counts the file toward the bugs that it shows.
func (s *Session) judgeFile(ctx context.Context, f *file, t trial) error {
	v, err := s.judge(ctx, t)
	if err != nil {
		return err
	}
	if v.unread && f.Role == Crash && len(t.Data) > 0 {
		s.Notes.Add("the target has not read some inputs; if it takes a file, put @@ among its arguments")
	}
	doesNotRecur := t.conditions != nil && !v.crashed() && !v.unread && len(t.Data) > 0
	if doesNotRecur && !s.anyBuild((*target.Build).Sanitized) {
		s.Notes.Add("some saved crashes do not recur, as when an overflow harms only a later run; " +
			"a build with -fsanitize=address would show it at once")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if f.done {
		return nil
	}
	f.done = true
	f.digest = digestOf(t.Data)
	f.verdict = v
	if t.saved && (v.recreated || !v.crashed()) {
		f.data = append([]byte{}, t.Data...)
	}
	for _, h := range v.hits {
		h.site.count(f, h.stack)
	}
	for _, e := range s.earlier {
		if e.on == s {
			e.recognise(f.Path, f.digest)
		}
	}
	return nil
}
