package triage

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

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

// assignIDs gives each group its id. An earlier bug passes its own on, and no other group gets that.
// Bugs with one stem differ by their caller if they have one, and then by "-2", "-3" and so on in
// the order of their lines. Those that only mutants show come last, so that they move no other id.
func assignIDs(groups []*group, earlier []*earlierBug) {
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
	// An id passes to the first group of the first bug that has it. Known bugs come before the previous report's.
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
