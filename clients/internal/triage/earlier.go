package triage

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/dsssched/dsssched/clients/binary"
	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/clients/target/stack"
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

// settle decides on a bug that no group has taken over. It is fixed if all its inputs have been
// read and have passed, in another build and under limits that would have shown it.
func (s *Session) settle(e *earlierBug, groups []*group) (record Record, fixed bool) {
	verdicts := s.verdictsOn(e)
	record = e.Record
	record.New = !e.known
	record.Tested, record.Passed = len(verdicts), 0
	record.Reason = s.obstacle(e, len(verdicts))
	for _, content := range e.own {
		v, tested := verdicts[content]
		doubt := e.doubt(v, groups)
		switch {
		case !tested:
		case doubt == "":
			record.Passed++
		case record.Reason == "" && content == e.own[0]:
			record.Reason = "its reproducer " + doubt
		case record.Reason == "":
			record.Reason = "one of its inputs " + doubt
		}
	}
	hasShownIt := func(b *target.Build) bool { return e.liesIn(b) && e.Build == s.buildID(b) }
	if record.Reason == "" && slices.ContainsFunc(e.on.Builds, hasShownIt) {
		record.Reason = "this very build has shown it, so it depends on chance, the arguments or the environment"
	}
	if record.Reason != "" {
		return record, false
	}
	record.New = false
	record.Reason = passing(record)
	return record, true
}

func passing(record Record) string {
	return fmt.Sprintf("%d of %s", record.Passed, english.Plural(record.Tested, "input passes", "inputs pass"))
}

// verdictsOn also takes in the bug's files that the session has met under other names.
func (s *Session) verdictsOn(e *earlierBug) map[Digest]verdict {
	verdicts := map[Digest]verdict{}
	for _, f := range s.files {
		if f.done && f.on == e.on && e.owns[f.digest] && (f.verdict.tries > 0 || len(f.verdict.hits) > 0) {
			verdicts[f.digest] = f.verdict
		}
	}
	for content, v := range e.verdicts {
		if !verdicts[content].stops() {
			verdicts[content] = v
		}
	}
	return verdicts
}

// obstacle says why no run of this session could show that a bug is gone, or is empty.
func (s *Session) obstacle(e *earlierBug, tested int) string {
	some := func(suits func(*target.Build) bool) bool { return slices.ContainsFunc(e.on.Builds, suits) }
	switch reason := s.wrongHarness(e); {
	case reason != "":
		return reason
	case !e.replayed:
		return "there was no time to replay it"
	case tested == 0:
		return "its reproducer is missing"
	case !some(func(b *target.Build) bool { return b.Detects(e.Sanitizer) }):
		return "it takes " + e.Sanitizer + " to see it"
	case !e.Conditions.IsZero() && !some((*target.Build).Instrumented):
		return "it takes a build that a fuzzer can run to see it"
	case e.MemoryLimit > 0 && !some(func(b *target.Build) bool { return b.MemoryLimit > 0 && b.MemoryLimit <= e.MemoryLimit }):
		return fmt.Sprintf("it was found with --memory %d, and this run allows more", e.MemoryLimit>>20)
	case e.Kind == crash.Assertion && !some(func(b *target.Build) bool { return !s.leavesOut(b, e) }):
		return "its source is unchanged, but this build leaves the assertion out, as -DNDEBUG does"
	}
	return ""
}

// leavesOut reports whether a build lacks a failed assertion that the source still has.
func (s *Session) leavesOut(b *target.Build, e *earlierBug) bool {
	if e.Detail == "" || len(e.Route) == 0 || len(e.Stack) == 0 || b.Program.Script {
		return false
	}
	then := e.Route[0].Source
	inLibrary := e.Stack[0].Module != e.Stack[len(e.Stack)-1].Module
	if inLibrary || then == (Digest{}) || s.sources.file(e.Stack[0].File).digest != then {
		return false
	}
	program, err := binary.Open(b.Path())
	if err != nil {
		return false
	}
	defer program.Close()
	return !program.Mentions(e.Detail + "\x00")
}

// liesIn reports whether all of the bug's stack is in a build's own file. The build's id does not
// cover what a wrapper starts, or what a program loads by itself.
func (e *earlierBug) liesIn(b *target.Build) bool {
	isElsewhere := func(f stack.Frame) bool { return filepath.Base(f.Module) != filepath.Base(b.Program.Path) }
	return len(e.Stack) > 0 && !slices.ContainsFunc(e.Stack, isElsewhere)
}

// doubt says why the verdict on one of a bug's inputs is no sign of a fix, or is empty. A leak
// elsewhere is none, since it shows only once the run has ended.
func (e *earlierBug) doubt(v verdict, groups []*group) string {
	for _, g := range groups {
		ends := func(h hit) bool { return (v.recreated || !h.site.isLeak()) && slices.Contains(g.sites, h.site) }
		if slices.ContainsFunc(v.hits, ends) {
			return "ends in bug " + g.id
		}
	}
	switch {
	case v.unread:
		return "was not read by the target"
	case e.Kind == crash.Hang && v.longest > time.Duration(e.TimeLimit)*time.Millisecond/3:
		return "is still slow"
	}
	return ""
}
