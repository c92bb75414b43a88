package triage

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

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
		var home *group
		groups = slices.DeleteFunc(groups, func(g *group) bool {
			switch {
			case home == nil && g.isInOtherHarnesses(next):
				home = g
				return false
			case !g.recursesThrough(next.cycle) && !g.fillsMemoryNear(next):
				return false
			case home == nil:
				home = g
				return false
			}
			home.sites = append(home.sites, g.sites...)
			return true
		})
		if home == nil {
			home = &group{}
			groups = append(groups, home)
		}
		home.sites = append(home.sites, next)
	}
	number(groups, nil) // for the earlier bugs of which only an id is left
	s.compare(groups)
	number(groups, s.earlier)
	return groups
}

func (g *group) recursesThrough(functions []string) bool {
	for _, function := range functions {
		if slices.ContainsFunc(g.sites, func(at *site) bool { return slices.Contains(at.cycle, function) }) {
			return true
		}
	}
	return false
}

// fillsMemoryNear allows for a run that is stopped on any line of its loop, or in a helper of that.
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

func (g *group) shows(on *Session, content Digest) bool {
	return slices.ContainsFunc(g.sites, func(at *site) bool { return at.by[on] != nil && at.by[on].digests[content] })
}

func (g *group) files() (files []*file) {
	for _, at := range g.sites {
		files = append(files, at.files...)
	}
	slices.SortFunc(files, func(a, b *file) int { return cmp.Compare(a.Path, b.Path) })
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

// stem is the id of a bug that shares its identity with no other.
func (g *group) stem() string {
	key := g.sites[0].key
	sum := sha256.Sum256([]byte(key.family + "\x00" + key.function + "\x00" + key.detail))
	return fmt.Sprintf("%x", sum[:5])
}

func stemOf(id string) string {
	stem, _, _ := strings.Cut(id, "-")
	return stem
}

// number gives each group its id. An earlier bug passes its own on, and no other group gets that.
// Bugs with one stem differ by their caller if they have one, and then by "-2", "-3" and so on in
// the order of their lines. Those that only mutants show come last, so that they move no other id.
func number(groups []*group, earlier []*earlierBug) {
	sharing := map[string]int{}
	var listed, nearby []*group
	for _, g := range groups {
		if g.isNearby() {
			nearby = append(nearby, g)
			continue
		}
		listed = append(listed, g)
		sharing[g.stem()]++
	}
	reserved, taken := map[string]bool{}, map[string]bool{}
	for _, e := range earlier {
		reserved[e.ID] = true
	}
	// One that a known bug has named keeps that name, whatever a previous report has called another.
	heirs := map[string]*group{}
	for _, e := range earlier {
		if len(e.groups) > 0 && heirs[e.ID] == nil && e.groups[0].earlier[0].whole == e {
			heirs[e.ID] = e.groups[0]
		}
	}
	for _, g := range slices.Concat(listed, nearby) {
		if len(g.earlier) > 0 && heirs[g.earlier[0].ID] == g {
			g.id = g.earlier[0].ID
			continue
		}
		stem := g.stem()
		if caller := g.sites[0].key.caller; caller != "" && (sharing[stem] > 1 || reserved[stem] || taken[stem]) {
			stem = fmt.Sprintf("%s-%.2x", stem, sha256.Sum256([]byte(caller)))
		}
		g.id = stem
		for n := 2; reserved[g.id] || taken[g.id]; n++ {
			g.id = fmt.Sprintf("%s-%d", stem, n)
		}
		taken[g.id] = true
	}
}
