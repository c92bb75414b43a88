package triage

import (
	"cmp"
	"maps"
	"slices"

	"github.com/dsssched/dsssched/clients/target/crash"
)

// A group is one bug. It has one site, except for a recursion that can take several turns, for
// a loop that fills the memory, and for a function that several harnesses call.
type group struct {
	sites []*site // in order; the first gives the identity
	id    string
	// earlier holds the bugs of earlier reports that this one is. The first gives it its id.
	earlier []*earlierBug
	known   bool
}

// groups returns the bugs in an order that does not depend on that of the inputs. The caller
// holds the lock.
func (s *Session) groups() []*group {
	sites := slices.SortedFunc(maps.Values(s.sites), func(a, b *site) int { return a.key.compare(b.key) })
	var groups []*group
	for _, next := range sites {
		groups = addSite(groups, next)
	}
	assignIDs(groups, nil) // an earlier bug of which only the id is known is matched by these
	s.matchEarlier(groups)
	assignIDs(groups, s.earlier)
	return groups
}

// addSite puts a site into the first group that it belongs to, or into a new one. Any further
// groups that it belongs to are merged with that.
func addSite(groups []*group, next *site) (kept []*group) {
	var home *group
	for _, g := range groups {
		isLinked := g.recursesThrough(next.cycle) || g.fillsMemoryNear(next)
		if home != nil && isLinked {
			home.sites = append(home.sites, g.sites...)
			continue
		}
		if home == nil && (isLinked || g.isInOtherHarnesses(next)) {
			home = g
		}
		kept = append(kept, g)
	}
	if home == nil {
		home = &group{}
		kept = append(kept, home)
	}
	home.sites = append(home.sites, next)
	return kept
}

func (g *group) recursesThrough(functions []string) bool {
	for _, function := range functions {
		if slices.ContainsFunc(g.sites, func(at *site) bool { return slices.Contains(at.cycle, function) }) {
			return true
		}
	}
	return false
}

// fillsMemoryNear reports whether a site runs out of memory within a few lines of one of the group's.
// Such a run is stopped on any line of the loop that allocates, or in a helper that the loop calls.
func (g *group) fillsMemoryNear(next *site) bool {
	const linesOfLoop = 6
	if next.key.family != crash.OutOfMemory.Family() || len(next.route) == 0 {
		return false
	}
	return slices.ContainsFunc(g.sites, func(at *site) bool {
		if at.key.family != next.key.family || len(at.route) == 0 {
			return false
		}
		a, b := at.route[len(at.route)-1], next.route[len(next.route)-1]
		return a.Function == b.Function && max(a.Line-b.Line, b.Line-a.Line) <= linesOfLoop
	})
}

// shows reports whether a content has crashed a harness with this bug.
func (g *group) shows(on *Session, content Digest) bool {
	return slices.ContainsFunc(g.sites, func(at *site) bool { return at.by[on] != nil && at.by[on].digests[content] })
}

func (g *group) files() (files []*file) {
	for _, at := range g.sites {
		files = append(files, at.files...)
	}
	slices.SortFunc(files, byPath)
	return slices.Compact(files)
}

// bestOf returns the best example of one origin, or nil.
func (g *group) bestOf(from origin) (best *example) {
	for _, at := range g.sites {
		if e := at.examples[from]; e != nil && (best == nil || e.compare(best) < 0) {
			best = e
		}
	}
	return best
}

// best returns the example that stands for the bug.
func (g *group) best() *example {
	return cmp.Or(g.bestOf(fromFile), g.bestOf(fromReport), g.bestOf(fromMutant))
}

// isNearby reports whether only mutants show the bug.
func (g *group) isNearby() bool {
	isListed := slices.ContainsFunc(g.earlier, func(e *earlierBug) bool { return !e.nearby })
	return g.best().origin == fromMutant && !isListed && len(g.files()) == 0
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
