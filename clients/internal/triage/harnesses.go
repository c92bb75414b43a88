package triage

// A project's harnesses each have a Session, with builds and inputs of its own. All file their
// crashes in one ledger, so that a bug which several reach is one bug. An input means something
// only to its own harness, so a report keeps a reproducer for each of them.

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/clients/target/stack"
)

// A Showing is what it takes to see a bug in a harness other than that of its reproducer.
type Showing struct {
	Harness    string            `json:"harness"`
	Sanitizer  string            `json:"sanitizer,omitempty"`
	Conditions target.Conditions `json:"conditions,omitzero"`
	Data       []byte            `json:"input_base64"`
	Longest    []byte            `json:"longest_base64,omitempty"`
	Input      string            `json:"input"` // the file that held Data, or ""
	Digests    []Digest          `json:"input_digests,omitempty"`
}

// OpenProject starts a session that runs nothing itself, and reports on the harnesses that Join it.
func OpenProject(options Options) *Session {
	s := newSession(options)
	s.isProject = true
	return s
}

// Join returns the session of one harness. Of the options it takes Builds, CmpLog, Timeout and
// Jobs. The sessions of different harnesses may replay at the same time.
func (s *Session) Join(name string, options Options) *Session {
	joined := &Session{Options: s.Options, ledger: s.ledger, harness: name, contents: map[Digest]*content{}}
	joined.Builds, joined.CmpLog = options.Builds, options.CmpLog
	joined.Timeout, joined.Jobs = cmp.Or(options.Timeout, s.Timeout), cmp.Or(options.Jobs, s.Jobs)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.builds = append(s.builds, options.Builds...)
	for _, e := range s.earlier {
		switch {
		case e.Harness == name:
			e.on = joined
		case e.Harness == "" && e.on == nil: // any harness may be the one
			tried := newEarlierBug(e.Record, e.folder)
			tried.known, tried.nearby = e.known, e.nearby
			tried.on = joined
			tried.whole = e.whole
			e.whole.parts = append(e.whole.parts, tried)
			s.earlier = append(s.earlier, tried)
		}
	}
	return joined
}

// CountByHarness returns how many of the bugs each harness has shown.
func (s *Session) CountByHarness() map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	counts := map[string]int{}
	for _, g := range slices.DeleteFunc(s.groups(), (*group).isNearby) {
		shown := map[*Session]*evidence{}
		for _, at := range g.sites {
			maps.Copy(shown, at.by)
		}
		for on := range shown {
			counts[on.harness]++
		}
	}
	return counts
}

// partsOf returns a bug of an earlier report once for each harness that has shown it.
func partsOf(record Record, folder string) []*earlierBug {
	whole := newEarlierBug(record, folder)
	whole.parts = []*earlierBug{whole}
	for _, shown := range record.Others {
		part := record
		part.Harness = shown.Harness
		part.Sanitizer = shown.Sanitizer
		part.Conditions = shown.Conditions
		part.Data, part.InputSize = shown.Data, len(shown.Data)
		part.Reproducer, part.Input = shown.Input, shown.Input
		part.Longest = shown.Longest
		part.Digests = shown.Digests
		part.Original, part.Edit = nil, nil // these are of the other harness's reproducer
		whole.parts = append(whole.parts, newEarlierBug(part, folder))
	}
	for _, part := range whole.parts {
		part.whole = whole
	}
	return whole.parts
}

// wrongHarness says why no run of this session speaks for the harness that showed a bug, or is empty.
func (s *Session) wrongHarness(e *earlierBug) string {
	isNamed := func(b *target.Build) bool { return filepath.Base(b.Command[0]) == e.Harness }
	switch {
	case e.Harness == "" && s.isProject:
		return "its report does not say which harness showed it"
	case e.Harness == "":
		return ""
	case e.on == nil, !s.isProject && !s.anyBuild(isNamed):
		return "it takes the harness " + e.Harness + " to see it"
	}
	return ""
}

// checkFixEverywhere calls a bug fixed only if it is so in every harness that has shown it.
func (s *Session) checkFixEverywhere(whole *earlierBug, groups []*group) (record Record, fixed bool) {
	record, fixed = s.checkFix(whole, groups)
	for _, part := range whole.parts[1:] {
		other, passes := s.checkFix(part, groups)
		record.Tested += other.Tested
		record.Passed += other.Passed
		if fixed && !passes {
			fixed = false
			record.New = other.New
			record.Reason = "in " + part.Harness + ", " + other.Reason
		}
	}
	if fixed {
		record.Reason = passing(record)
	}
	return record, fixed
}

// addHarnesses lists the harnesses that show a bug. One that an earlier report has named stays on the
// list until the bug's inputs pass in it.
func (s *Session) addHarnesses(b *Bug, g *group, own *Session) {
	b.Harness = own.harness
	others := map[string]Showing{}
	for _, e := range g.earlier {
		for _, part := range e.whole.parts {
			if part.Harness == "" || part.Data == nil {
				continue
			}
			if _, passes := s.checkFix(part, []*group{g}); !passes {
				others[part.Harness] = Showing{
					Harness: part.Harness, Sanitizer: part.Sanitizer, Conditions: part.Conditions,
					Data: part.Data, Longest: part.Longest, Input: part.Input, Digests: part.Digests,
				}
			}
		}
	}
	if !s.isProject && len(others) > 0 { // a lone harness goes by its program's name
		b.Harness = filepath.Base(s.Builds[len(s.Builds)-1].Command[0])
	}
	for _, at := range g.sites {
		for on := range at.by {
			e := g.bestOn(on)
			others[on.harness] = Showing{
				Harness: on.harness, Sanitizer: e.crash.Sanitizer, Conditions: e.limits.Conditions,
				Data: append([]byte{}, e.Data...), Longest: g.longestOn(on, len(e.Data)),
				Input: e.path, Digests: g.digestsOn(on),
			}
		}
	}
	if b.Harness == "" {
		return
	}
	delete(others, "")
	delete(others, b.Harness)
	for _, name := range slices.Sorted(maps.Keys(others)) {
		b.Others = append(b.Others, others[name])
	}
	b.Harnesses = slices.Sorted(slices.Values(append(slices.Collect(maps.Keys(others)), b.Harness)))
}

// isInOtherHarnesses reports whether a site is the group's fault, called from the entry of another
// harness. As a rule each line that calls a possible helper is a bug of its own. But the entries of two
// harnesses never share a line, so that rule would make a bug for each harness.
func (g *group) isInOtherHarnesses(next *site) bool {
	isAlike := func(at *site) bool {
		return stack.IsEntry(at.key.caller) && at.key.identity == next.key.identity && at.key.route == next.key.route
	}
	if !isAlike(next) {
		return false
	}
	for _, at := range g.sites {
		for on := range at.by {
			if !isAlike(at) || next.by[on] != nil {
				return false
			}
		}
	}
	return true
}
