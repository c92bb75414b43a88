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
			tried.known, tried.nearby, tried.on, tried.whole = e.known, e.nearby, joined, e.whole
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
		part.Harness, part.Sanitizer, part.Conditions = shown.Harness, shown.Sanitizer, shown.Conditions
		part.Data, part.Original, part.Longest, part.Digests = shown.Data, nil, shown.Longest, shown.Digests
		part.Reproducer, part.Input, part.InputSize, part.Edit = shown.Input, shown.Input, len(shown.Data), nil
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
	case e.Harness != "" && (e.on == nil || !s.isProject && !slices.ContainsFunc(s.Builds, isNamed)):
		return "it takes the harness " + e.Harness + " to see it"
	}
	return ""
}

// settleWhole calls a bug fixed only if it is so in every harness that has shown it.
func (s *Session) settleWhole(whole *earlierBug, groups []*group) (record Record, fixed bool) {
	record, fixed = s.settle(whole, groups)
	for _, part := range whole.parts[1:] {
		other, passes := s.settle(part, groups)
		record.Tested += other.Tested
		record.Passed += other.Passed
		if fixed && !passes {
			record.New, record.Reason, fixed = other.New, "in "+part.Harness+", "+other.Reason, false
		}
	}
	if fixed {
		record.Reason = passing(record)
	}
	return record, fixed
}

// addHarnesses names those that show a bug. It keeps one that an earlier report names until that
// has passed its inputs.
func (s *Session) addHarnesses(b *Bug, g *group, own *Session) {
	b.Harness = own.harness
	others := map[string]Showing{}
	for _, e := range g.earlier {
		for _, part := range e.whole.parts {
			if part.Harness == "" || part.Data == nil {
				continue
			}
			if _, passes := s.settle(part, []*group{g}); !passes {
				others[part.Harness] = Showing{
					part.Harness, part.Sanitizer, part.Conditions, part.Data, part.Longest, part.Input, part.Digests,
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
				on.harness, e.crash.Sanitizer, e.limits.Conditions, append([]byte{}, e.Data...),
				g.longestOn(on, len(e.Data)), e.path, g.digestsOn(on),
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

// isInOtherHarnesses reports whether a site is the group's fault, reached from another harness's
// entry. Each line that calls a possible helper is a bug of its own, but no two harnesses have one line.
func (g *group) isInOtherHarnesses(next *site) bool {
	isAlike := func(at *site) bool {
		isEntry := at.key.caller == "LLVMFuzzerTestOneInput" || at.key.caller == "main"
		return isEntry && at.key.identity == next.key.identity && at.key.route == next.key.route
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

// bestOn returns the example that stands for a bug in a harness that shows it.
func (g *group) bestOn(on *Session) (best *example) {
	for _, at := range g.sites {
		if at.by[on] == nil {
			continue
		}
		e := cmp.Or(at.by[on].examples[:]...)
		if best == nil || cmp.Or(cmp.Compare(e.origin, best.origin), e.compare(best)) < 0 {
			best = e
		}
	}
	return best
}

// longestOn returns the longest input that shows a bug in a harness, if that is over some length.
func (g *group) longestOn(on *Session, over int) (longest []byte) {
	for _, at := range g.sites {
		if seen := at.by[on]; seen != nil && len(seen.longest) > max(over, len(longest)) {
			longest = seen.longest
		}
	}
	return longest
}

func (g *group) filesOn(on *Session) []*file {
	return slices.DeleteFunc(g.files(), func(f *file) bool { return f.on != on })
}

func (g *group) digestsOn(on *Session) []Digest {
	digests := map[Digest]bool{}
	for _, f := range g.filesOn(on) {
		digests[f.digest] = true
	}
	return sortedDigests(digests)
}
