package coverage

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsssched/dsssched/clients/internal/diff"
	"github.com/dsssched/dsssched/shmproto/places"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

// touched is a diff in terms of the build.
type touched struct {
	// changed are the changed lines that have code, by file and ascending.
	changed []*line
	// beside are the lines that follow a removal, or a changed line without code, in the same function.
	beside []*line
	absent []string
	// err says that the diff does not describe what was compiled.
	err error
}

func (m *Meter) touchedBy(change *diff.Change) (t touched) {
	for _, d := range change.Files {
		files, err := m.filesOf(change, d)
		if err != nil && t.err == nil {
			t.err = err
		}
		if len(files) == 0 && isSource(d.Path) {
			t.absent = append(t.absent, d.Path)
		}
		for _, f := range files {
			changed, gaps, _ := d.Lines(m.textOf(f).lines)
			t.add(f, changed, gaps)
		}
	}
	// A series of patches may name a line twice.
	slices.SortFunc(t.changed, func(a, b *line) int { return byPlace(a.place(), b.place()) })
	t.changed = slices.Compact(t.changed)
	return t
}

func (t *touched) add(f *file, changed, gaps []int) {
	for _, number := range changed {
		if l := f.lines[number]; l != nil {
			t.changed = append(t.changed, l)
		} else {
			gaps = append(gaps, number)
		}
	}
	lines := f.sortedLines()
	for _, number := range gaps {
		i, _ := slices.BinarySearchFunc(lines, number, func(l *line, n int) int { return l.number - n })
		if 0 < i && i < len(lines) && lines[i-1].function == lines[i].function {
			t.beside = append(t.beside, lines[i])
		}
	}
}

// filesOf returns the build's files that are a diff's. There are several if it is compiled under several names.
func (m *Meter) filesOf(change *diff.Change, d diff.File) (files []*file, err error) {
	best := 0
	for _, f := range m.sortedFiles() {
		if agreeing := m.agreement(change, d, f); agreeing > best {
			best, files = agreeing, []*file{f}
		} else if agreeing == best && best > 0 {
			files = append(files, f)
		}
	}
	if len(files) == 0 {
		return nil, nil
	}
	name := safetext.Terminal(m.locate(files[0].name))
	files = slices.DeleteFunc(files, func(f *file) bool {
		_, _, found := d.Lines(m.textOf(f).lines)
		return !found
	})
	switch {
	case len(files) == 0 && change.Root != "" && best < all: // a namesake outside the working tree
	case len(files) == 0:
		return nil, fmt.Errorf("%s lacks the lines that %s gives it; apply the change, and build again",
			name, safetext.Terminal(change.Base))
	case slices.ContainsFunc(files, func(f *file) bool { return m.textOf(f).stale }):
		return nil, fmt.Errorf("%s changed after the build, whose lines may be others; build it again", name)
	}
	return files, nil
}

// agreement says how well the names of two files agree, or is 0 if they cannot be the same.
func (m *Meter) agreement(change *diff.Change, d diff.File, f *file) int {
	if filepath.Base(f.name) != filepath.Base(d.Path) {
		return 0
	}
	if inTree, found := m.below(change.Root, f); found && inTree == d.Path {
		return all
	} else if found {
		return 0
	}
	agreeing := d.MayBe(f.name)
	if change.Root != "" && agreeing == len(strings.Split(d.Path, "/"))-1 && filepath.IsAbs(f.name) {
		return 0 // git's names have no folder to spare
	}
	return agreeing
}

// below returns the name of a file within a folder, if it is there.
func (m *Meter) below(root string, f *file) (string, bool) {
	path := places.Real(m.locate(f.name))
	if _, err := os.Stat(path); err != nil || root == "" {
		return "", false
	}
	return strings.CutPrefix(path, root+"/")
}

// Check returns an error if a change is not what the build was compiled from.
func (m *Meter) Check(change *diff.Change) error {
	if change == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.touchedBy(change).err
}

// summarizeChange also returns notes.
func (m *Meter) summarizeChange(change *diff.Change) (*Change, []string) {
	t := m.touchedBy(change)
	result := &Change{Base: change.Base, Reached: []Stretch{}, Missed: []Stretch{}, Absent: t.absent}
	blockerOf := m.blockersOfLines()
	var latest *Stretch
	for i, l := range t.changed {
		list, blocker := &result.Missed, blockerOf(l)
		if result.Lines.Total++; l.input != nil {
			list = &result.Reached
			result.Lines.Reached++
		}
		if i > 0 && l.follows(t.changed[i-1]) && latest.Blocker == blocker {
			latest.LastLine = l.number
			continue
		}
		*list = append(*list, Stretch{Place: l.place(), LastLine: l.number, Blocker: blocker})
		latest = &(*list)[len(*list)-1]
	}
	var notes []string
	if t.err != nil {
		notes = append(notes, t.err.Error())
	}
	for _, f := range m.sortedFiles() {
		if name, found := m.below(change.Root, f); found && slices.Contains(change.Untracked, name) {
			result.Untracked = append(result.Untracked, name)
		}
	}
	return result, notes
}

// follows reports whether a line comes right after another, and is in the same state.
func (l *line) follows(other *line) bool {
	return l.file == other.file && l.number == other.number+1 && l.function == other.function &&
		(l.input == nil) == (other.input == nil)
}

// Prefer returns weights for the edges that show that a seed reaches a change. For changed code
// that has not run they are the edges within it, and those of its blockers. It is empty if the
// edges cannot be placed.
func (m *Meter) Prefer(change *diff.Change) map[uint32]float32 {
	const atChange, atBlocker = 1, 0.5
	weights := map[uint32]float32{}
	if change == nil {
		return weights
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	weigh := func(edges []uint32, weight float32) {
		for _, edge := range edges {
			weights[edge] = max(weights[edge], weight)
		}
	}
	t := m.touchedBy(change)
	witnesses, nearest := m.witnesses(), m.frontier().nearest()
	wanted := map[*line]bool{}
	for _, l := range slices.Concat(t.changed, t.beside) {
		if wanted[l] = true; nearest[l] != nil {
			for _, branch := range nearest[l].branches {
				weigh(witnesses[branch.index], atBlocker)
			}
		}
	}
	for i, b := range m.blocks {
		if slices.ContainsFunc(b.mentions, func(at mention) bool { return wanted[at.line] }) {
			weigh(b.edges, atChange)
			weigh(witnesses[i], atChange)
		}
	}
	return weights
}
