package corpus

import (
	"fmt"
	"slices"
	"strings"
)

// noteMixedKinds names trace files that afl-showmap seems to have written with other
// flags than the rest. Equal runs then look different, and different ones equal.
func (s *Source) noteMixedKinds(maps []mapFile) {
	const remedy = "write them all in one run of afl-showmap -r"
	text := selectMaps(maps, func(m *mapFile) bool { return !m.binary && m.size > 0 })
	binary := selectMaps(maps, func(m *mapFile) bool { return m.binary })
	if len(text) > 0 && len(binary) > 0 {
		s.notef("the trace files are of mixed kinds: text (%s) and binary (%s); %s", nameSome(text), nameSome(binary), remedy)
	}
	if s.Values == Raw {
		return
	}
	for _, group := range [][]*mapFile{text, binary} {
		counts, classes := splitCountsFromClasses(group)
		if len(classes) > 0 {
			s.notef("the trace files seem to be of mixed kinds: hit counts (%s) and classes (%s); all are read as hit counts; %s, or pass --values raw if you did",
				nameSome(counts), nameSome(classes), remedy)
		}
		if flat := withoutCounts(group); len(flat) > 0 {
			s.notef("the trace files seem to be of mixed kinds: some lack the hit counts that the rest have, as after afl-showmap -e (%s); %s, or pass --values raw if you did",
				nameSome(flat), remedy)
		}
	}
}

func selectMaps(maps []mapFile, wanted func(*mapFile) bool) (selected []*mapFile) {
	for i := range maps {
		if wanted(&maps[i]) {
			selected = append(selected, &maps[i])
		}
	}
	return selected
}

// splitCountsFromClasses returns the files that must hold counts, and those that
// probably hold classes. A file of small values could be either, so it is held against the former.
func splitCountsFromClasses(maps []*mapFile) (counts, classes []*mapFile) {
	counts = slices.DeleteFunc(slices.Clone(maps), func(m *mapFile) bool { return m.stray == 0 })
	if len(counts) == 0 || len(counts) == len(maps) {
		return counts, nil
	}
	seen := countedPairs(counts)
	for _, m := range maps {
		if m.stray == 0 && readsAsClasses(m, seen) {
			classes = append(classes, m)
		}
	}
	return counts, classes
}

// readsAsClasses reports whether only that reading agrees with the pairs that were
// seen. One edge can agree by chance, unless its class is otherwise always the same.
func readsAsClasses(m *mapFile, seen pairSet) bool {
	const convincing = 3
	evidence := 0
	for _, h := range m.hits {
		word := m.classes().word(h)
		asClass := seen.has(word)
		asCount := seen.has(rawCounts.word(h))
		switch {
		case asClass == asCount:
		case asCount:
			return false
		case seen.hasOnly(word):
			evidence += convincing
		default:
			evidence++
		}
	}
	return evidence >= convincing
}

// withoutCounts returns the files that hold only ones, also on several edges that no other file hits just once.
func withoutCounts(maps []*mapFile) (flat []*mapFile) {
	const several = 8
	others := slices.DeleteFunc(slices.Clone(maps), func(m *mapFile) bool { return m.greatest <= 1 })
	if len(others) == 0 || len(others) == len(maps) {
		return nil
	}
	seen := countedPairs(others)
	for _, m := range maps {
		if m.greatest != 1 {
			continue
		}
		odd := 0
		for _, h := range m.hits {
			if word := rawCounts.word(h); seen.hasEdgeOf(word) && !seen.has(word) {
				odd++
			}
		}
		if odd >= several {
			flat = append(flat, m)
		}
	}
	return flat
}

func countedPairs(maps []*mapFile) pairSet {
	seen := newPairSet()
	var words []hit
	for _, m := range maps {
		words = append(words[:0], m.hits...)
		seen.add(rawCounts.trace(words))
	}
	return seen
}

// nameSome writes "a, b, c and 12 more".
func nameSome(maps []*mapFile) string {
	const shown = 3
	var names []string
	for _, m := range maps[:min(len(maps), shown)] {
		names = append(names, show(m.path))
	}
	list := strings.Join(names, ", ")
	if len(maps) > shown {
		list += fmt.Sprintf(" and %d more", len(maps)-shown)
	}
	return list
}
