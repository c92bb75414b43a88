package triage

import (
	"cmp"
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

// checkFix decides on an earlier bug that no group shows today. It is fixed if all its inputs have been
// read and have passed, in another build and under limits that would have shown it.
func (s *Session) checkFix(e *earlierBug, groups []*group) (record Record, fixed bool) {
	verdicts := s.verdictsOn(e)
	record = e.Record
	record.New = !e.known
	record.Tested, record.Passed = len(verdicts), 0
	record.Reason = s.whyUntestable(e, len(verdicts))
	for i, content := range e.own {
		v, tested := verdicts[content]
		if !tested {
			continue
		}
		switch failure := e.whyNotPassed(v, groups); {
		case failure == "":
			record.Passed++
		case i == 0:
			record.Reason = cmp.Or(record.Reason, "its reproducer "+failure)
		default:
			record.Reason = cmp.Or(record.Reason, "one of its inputs "+failure)
		}
	}
	hasShownIt := func(b *target.Build) bool { return e.liesIn(b) && e.Build == s.buildID(b) }
	if record.Reason == "" && e.on.anyBuild(hasShownIt) {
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

// verdictsOn returns what the bug's inputs have done today: those from its report, and the files that have
// the same content as one of its own.
func (s *Session) verdictsOn(e *earlierBug) map[Digest]verdict {
	verdicts := map[Digest]verdict{}
	for _, f := range s.files {
		wasTried := f.verdict.tries > 0 || len(f.verdict.hits) > 0 // and not only screened
		if f.done && f.on == e.on && e.owns[f.digest] && wasTried {
			verdicts[f.digest] = f.verdict
		}
	}
	for content, v := range e.verdicts {
		if !verdicts[content].crashed() {
			verdicts[content] = v
		}
	}
	return verdicts
}

// whyUntestable says why no run of this session could show that a bug is gone, or is empty.
func (s *Session) whyUntestable(e *earlierBug, tested int) string {
	none := func(suits func(*target.Build) bool) bool { return !e.on.anyBuild(suits) }
	isAsTight := func(b *target.Build) bool { return b.MemoryLimit > 0 && b.MemoryLimit <= e.MemoryLimit }
	switch reason := s.wrongHarness(e); {
	case reason != "":
		return reason
	case !e.replayed:
		return "there was no time to replay it"
	case tested == 0:
		return "its reproducer is missing"
	case none(func(b *target.Build) bool { return b.Detects(e.Sanitizer) }):
		return "it takes " + e.Sanitizer + " to see it"
	case !e.Conditions.IsZero() && none((*target.Build).Instrumented):
		return "it takes a build that a fuzzer can run to see it"
	case e.MemoryLimit > 0 && none(isAsTight):
		return fmt.Sprintf("it was found with --memory %d, and this run allows more", e.MemoryLimit>>20)
	case len(e.Route) == 0 || len(e.Stack) == 0: // its source is not known
		return ""
	case e.Kind == crash.Assertion && none(func(b *target.Build) bool { return s.keepsAssertion(b, e) }):
		return "its source is unchanged, but this build leaves the assertion out, as -DNDEBUG does"
	case e.Checked && e.Sanitizer != "" && none(func(b *target.Build) bool { return s.keepsCheck(b, e) }):
		return "its source is unchanged, but was compiled without the check of " + e.Sanitizer + " that found it"
	}
	return ""
}

// isUnedited reports whether a source file is known to be the same as when the bug was found. If it has
// been edited, the fix may have removed the check together with the fault.
func (s *Session) isUnedited(path string, e *earlierBug) bool {
	then := e.Route[0].Source
	return path != "" && then != (Digest{}) && s.sources.file(path).digest == then
}

// keepsAssertion is false if a build lacks a failed assertion that the source still has.
func (s *Session) keepsAssertion(b *target.Build, e *earlierBug) bool {
	inLibrary := e.Stack[0].Module != e.Stack[len(e.Stack)-1].Module
	if e.Detail == "" || inLibrary || b.Program.Script || !s.isUnedited(e.Stack[0].File, e) {
		return true
	}
	program, err := binary.Open(b.Path())
	if err != nil {
		return true
	}
	defer program.Close()
	return program.Mentions(e.Detail + "\x00")
}

// keepsCheck is false if a build has the bug's file, but not the sanitizer's check in it.
func (s *Session) keepsCheck(b *target.Build, e *earlierBug) bool {
	if e.Sanitizer == crash.UndefinedSanitizer && b.Program.Traps { // a trap is no call, so it cannot be looked for
		return true
	}
	checks := crash.Checks(e.Sanitizer, e.Kind)
	return b.Detects(e.Sanitizer) && !s.isUnedited(b.UncheckedFile(filepath.Base(e.Stack[0].File), checks), e)
}

// liesIn reports whether all of the bug's stack is in a build's own file. The build's id does not
// cover what a wrapper starts, or what a program loads by itself.
func (e *earlierBug) liesIn(b *target.Build) bool {
	isElsewhere := func(f stack.Frame) bool { return filepath.Base(f.Module) != filepath.Base(b.Program.Path) }
	return len(e.Stack) > 0 && !slices.ContainsFunc(e.Stack, isElsewhere)
}

// whyNotPassed says why the verdict on one of a bug's inputs is no sign of a fix, or is empty. An input
// that shows only another bug's leak has passed: leaks are looked for once a run has reached its end.
func (e *earlierBug) whyNotPassed(v verdict, groups []*group) string {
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
