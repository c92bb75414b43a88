package coverage

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsssched/dsssched/clients/internal/diff"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

// summaryBlockers is how many blockers a Summary has.
const summaryBlockers = 10

// A Report is all that `dsssched coverage` says. Its Summary has every blocker.
type Report struct {
	Summary
	Files []File `json:"files"`
	// Unentered are the functions that have never run, the largest first.
	Unentered []Function `json:"never_entered"`
}

// A File is a source file with code in the build.
type File struct {
	Path      string `json:"file"`
	Lines     Count  `json:"lines"`
	Functions Count  `json:"functions"`
	// Reached and Missed are the numbers of its lines with code.
	Reached []int `json:"reached_lines"`
	Missed  []int `json:"missed_lines"`
}

// A Function begins at its Place.
type Function struct {
	Place
	Lines int `json:"lines"` // with code
}

// Summary returns the totals and the first blockers. The change may be nil.
func (m *Meter) Summary(change *diff.Change) *Summary {
	m.mu.Lock()
	defer m.mu.Unlock()
	return &m.report(change, summaryBlockers).Summary
}

// Report returns everything. The change may be nil.
func (m *Meter) Report(change *diff.Change) *Report {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.report(change, all)
}

func (m *Meter) report(change *diff.Change, blockers int) *Report {
	r := &Report{
		Summary:   Summary{Inputs: m.measured, Blockers: m.rank(blockers), Notes: m.allNotes()},
		Unentered: []Function{},
	}
	for _, in := range m.pending {
		if !in.done {
			r.Unchecked++
		}
	}
	if m.union != nil {
		r.Inputs, r.Unchecked = m.union.inputs()
	}
	if change != nil {
		var notes []string
		r.Change, notes = m.summarizeChange(change)
		r.Notes = append(r.Notes, notes...)
	}
	sizes, index := map[*function]int{}, map[string]int{}
	for i, f := range m.sortedFiles() {
		file := File{Path: f.name, Reached: []int{}, Missed: []int{}}
		for _, l := range f.sortedLines() {
			if sizes[l.function]++; l.input != nil {
				file.Reached = append(file.Reached, l.number)
			} else {
				file.Missed = append(file.Missed, l.number)
			}
			count(l.input != nil, &file.Lines, &r.Lines)
		}
		r.Files, index[f.name] = append(r.Files, file), i
	}
	for _, f := range m.functions {
		if !m.counts(f) {
			continue
		}
		if count(f.entered, &r.Files[index[f.File]].Functions, &r.Functions); !f.entered {
			r.Unentered = append(r.Unentered, Function{f.Place, max(sizes[f], 1)})
		}
	}
	slices.SortFunc(r.Unentered, func(a, b Function) int { return cmp.Or(b.Lines-a.Lines, byPlace(a.Place, b.Place)) })
	return r
}

func count(reached bool, counts ...*Count) {
	for _, c := range counts {
		if c.Total++; reached {
			c.Reached++
		}
	}
}

// An Answer tells about one line.
type Answer struct {
	Place
	State  State  `json:"state"`
	Source string `json:"source,omitempty"`
	// Input is the shortest that reaches the line.
	Input string `json:"input,omitempty"`
	// Blocker is nil if the line has run, or if no branch that was reached leads there.
	Blocker *Blocker `json:"blocker,omitempty"`
	// Nearby are the lines with code before and after one that has none.
	Nearby []int    `json:"nearest_lines_with_code,omitempty"`
	Notes  []string `json:"notes,omitempty"`
}

// A State is what is known of a line.
type State string

// The states of a line.
const (
	Reached State = "reached"
	Missed  State = "missed"
	NoCode  State = "no-code"
)

// Line tells about a line. The file's name may be its path or any end of it.
func (m *Meter) Line(name string, number int) (*Answer, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f, err := m.findFile(name)
	if err != nil {
		return nil, err
	}
	l := f.lines[number]
	if l != nil {
		answer := &Answer{Place: l.place(), State: Reached, Source: m.sourceOf(l), Notes: m.allNotes()}
		if l.input != nil {
			answer.Input = l.input.path
		} else {
			answer.State, answer.Blocker = Missed, m.blockersOfLines()(l)
		}
		return answer, nil
	}
	lines := f.sortedLines()
	if text := m.textOf(f).lines; text != nil && number > max(len(text), lines[len(lines)-1].number) {
		return nil, fmt.Errorf("%s ends before line %d", safetext.Terminal(f.name), number)
	}
	answer := &Answer{Place: Place{File: f.name, Line: number}, State: NoCode, Notes: m.allNotes()}
	i, _ := slices.BinarySearchFunc(lines, number, func(l *line, n int) int { return l.number - n })
	for _, l := range lines[max(i-1, 0):min(i+1, len(lines))] {
		answer.Nearby = append(answer.Nearby, l.number)
	}
	return answer, nil
}

func (m *Meter) findFile(name string) (*file, error) {
	absolute, _ := filepath.Abs(name)
	var matches []*file
	for _, f := range m.sortedFiles() {
		if now, _ := filepath.Abs(m.locate(f.name)); now == absolute || f.name == name {
			return f, nil
		}
		if strings.HasSuffix("/"+f.name, "/"+filepath.Clean(name)) {
			matches = append(matches, f)
		}
	}
	switch len(matches) {
	case 0:
		return nil, fmt.Errorf("%s has no code from %s; without --line, the files that it has are listed",
			m.name(), safetext.Terminal(name))
	case 1:
		return matches[0], nil
	}
	return nil, fmt.Errorf("%s may be %s or %s; give more of its path",
		safetext.Terminal(name), safetext.Terminal(matches[0].name), safetext.Terminal(matches[1].name))
}
