package triage

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// A group is one bug. It has one site, except for a recursion that can take several turns.
type group struct {
	sites   []*site // in order; the first gives the identity
	id      string
	earlier *earlierBug // nil for a new bug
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
			case !g.recursesThrough(next.cycle):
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
	return groups
}

func (k siteKey) compare(other siteKey) int {
	return cmp.Or(cmp.Compare(k.family, other.family), cmp.Compare(k.function, other.function), cmp.Compare(k.detail, other.detail),
		cmp.Compare(k.caller, other.caller), k.at.compare(other.at))
}

func (g *group) recursesThrough(functions []string) bool {
	for _, function := range functions {
		if slices.ContainsFunc(g.sites, func(at *site) bool { return slices.Contains(at.cycle, function) }) {
			return true
		}
	}
	return false
}

func (g *group) holds(l location) bool {
	return g.recursesThrough(l.cycle) || slices.ContainsFunc(g.sites, func(at *site) bool { return at.key == l.key })
}

// best returns the example that stands for the bug.
func (g *group) best() example {
	var merged site
	for _, at := range g.sites {
		merged.offer(at.best)
	}
	if merged.best.path == "" {
		return *merged.known
	}
	return merged.best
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

// identify gives each group its id. One that is an earlier bug takes over the id of that.
func identify(groups []*group, earlier []*earlierBug) {
	number(groups, nil)
	claimed := map[*earlierBug]bool{}
	for _, same := range []func(*group, *earlierBug) bool{(*group).reproducedBy, (*group).outlives, (*group).namedBy} {
		for _, e := range earlier {
			if claimed[e] {
				continue
			}
			if i := slices.IndexFunc(groups, func(g *group) bool { return g.earlier == nil && same(g, e) }); i >= 0 {
				groups[i].earlier = e
				claimed[e] = true
			}
		}
	}
	number(groups, earlier)
}

// number tells bugs with one stem apart: by the caller if they are in a helper, and then by
// "-2", "-3" and so on in the order of their lines.
func number(groups []*group, earlier []*earlierBug) {
	sharing := map[string]int{}
	for _, g := range groups {
		sharing[g.stem()]++
	}
	taken := map[string]bool{}
	for _, e := range earlier {
		taken[e.ID] = true
	}
	for _, g := range groups {
		if g.earlier != nil {
			g.id = g.earlier.ID
			continue
		}
		stem := g.stem()
		if caller := g.sites[0].key.caller; caller != "" && sharing[stem] > 1 {
			stem = fmt.Sprintf("%s-%.2x", stem, sha256.Sum256([]byte(caller)))
		}
		g.id = stem
		for n := 2; taken[g.id]; n++ {
			g.id = fmt.Sprintf("%s-%d", stem, n)
		}
		taken[g.id] = true
	}
}

// reproducedBy is the surest sign: the earlier bug's reproducer crashes here, in the same way.
func (g *group) reproducedBy(e *earlierBug) bool {
	return slices.Contains(g.sites, e.verdict.site) && g.resembles(e)
}

// resembles cannot ask for an equal function of a build that names none.
func (g *group) resembles(e *earlierBug) bool {
	if g.stem() == stemOf(e.ID) {
		return true
	}
	key := g.sites[0].key
	unnamed := strings.Contains(key.function+e.Function, "+0x") || e.Function == ""
	return key.family == e.Kind.Family() && (unnamed || key.function == e.Function || g.recursesThrough([]string{e.Function}))
}

// outlives finds a bug whose reproducer a partial fix has disarmed: another of its files still
// crashes in that function, or the line is the same.
func (g *group) outlives(e *earlierBug) bool {
	if !g.resembles(e) {
		return false
	}
	for _, at := range g.sites {
		if slices.ContainsFunc(at.paths, func(path string) bool { return e.names[filepath.Base(path)] }) {
			return true
		}
	}
	key := g.sites[0].key
	line := e.Line
	if e.CalledAt != nil {
		line = e.CalledAt.Line
	}
	return g.stem() == stemOf(e.ID) && key.at.line == line && line != 0
}

// namedBy is all that is left for a bug whose reproducer could not be put to the test.
func (g *group) namedBy(e *earlierBug) bool { return e.untested != "" && g.id == e.ID }
