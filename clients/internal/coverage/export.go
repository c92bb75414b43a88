package coverage

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/shmproto/sourceview"
)

// WriteLCOV writes the tracefile that genhtml and coverage services read. Each count is 1 or 0.
func (m *Meter) WriteLCOV(w io.Writer) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	functions := map[string][]*function{}
	for _, f := range m.functions {
		if m.counts(f) {
			functions[f.File] = append(functions[f.File], f)
		}
	}
	out := bufio.NewWriter(w)
	for _, f := range m.sortedFiles() {
		fmt.Fprintf(out, "TN:\nSF:%s\n", safetext.Line(m.locate(f.name)))
		writeFunctions(out, functions[f.name])
		var lines Count
		for _, l := range f.sortedLines() {
			count(l.input != nil, &lines)
			fmt.Fprintf(out, "DA:%d,%d\n", l.number, bit(l.input != nil))
		}
		fmt.Fprintf(out, "LF:%d\nLH:%d\nend_of_record\n", lines.Total, lines.Reached)
	}
	return out.Flush()
}

func writeFunctions(out io.Writer, functions []*function) {
	slices.SortFunc(functions, func(a, b *function) int { return byPlace(a.Place, b.Place) })
	var total Count
	var counts strings.Builder
	named := map[string]bool{}
	for _, f := range functions {
		name := strings.ReplaceAll(safetext.Line(f.Function), ",", ";")
		if named[name] { // an overload; the format knows a function by its name
			name = fmt.Sprintf("%s@%d", name, f.Line)
		}
		named[name] = true
		count(f.entered, &total)
		fmt.Fprintf(out, "FN:%d,%s\n", f.Line, name)
		fmt.Fprintf(&counts, "FNDA:%d,%s\n", bit(f.entered), name)
	}
	fmt.Fprintf(out, "%sFNF:%d\nFNH:%d\n", &counts, total.Total, total.Reached)
}

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}

// View returns the data of the source view.
func (m *Meter) View() *sourceview.View {
	const listed = 100
	m.mu.Lock()
	defer m.mu.Unlock()
	r := m.report(nil, listed)
	v := &sourceview.View{
		Program: m.name(), Edges: m.edges.Total(),
		Lines: r.Lines, Functions: r.Functions, Notes: r.Notes, Root: commonFolder(r.Files), Places: m.placesOfEdges(),
	}
	if m.union == nil {
		v.Program = filepath.Base(m.build.Command[0])
		v.Build, _ = m.build.ID() // without it the page ties the view to no campaign
	}
	behind := map[Place]int{}
	for _, b := range r.Blockers {
		v.Blockers, behind[b.Place] = append(v.Blockers, sourceview.Mark{Place: b.Place, Lines: b.Behind}), b.Behind
	}
	for _, f := range r.Unentered[:min(len(r.Unentered), listed)] {
		v.Unentered = append(v.Unentered, sourceview.Mark(f))
	}
	edges, nearest := m.edgesOfLines(m.witnesses()), m.frontier().nearest()
	blocked := map[*line]int{}
	for _, g := range nearest {
		blocked[g.line]++
	}
	for i, f := range m.sortedFiles() {
		file := sourceview.File{Path: f.name, Count: r.Files[i].Lines, Text: strings.Join(m.textOf(f).lines, "\n")}
		inputs := map[*input]int{}
		for _, l := range f.sortedLines() {
			shown := sourceview.Line{
				Number: l.number, Reached: l.input != nil, Edges: edges[l], Behind: max(behind[l.place()], blocked[l]),
			}
			if g := nearest[l]; g != nil {
				shown.Blocker = new(g.line.place())
			} else if b := m.absorbedBlocker(l); b != nil {
				shown.Blocker = &b.Place
			}
			for _, in := range m.inputsOfLine(l, edges[l]) {
				if _, known := inputs[in]; !known {
					inputs[in] = len(inputs)
					file.Inputs = append(file.Inputs, sourceview.Input{Path: in.path, Length: in.length})
				}
				shown.Inputs = append(shown.Inputs, inputs[in])
			}
			file.Lines = append(file.Lines, shown)
		}
		v.Files = append(v.Files, file)
	}
	return v
}

func (m *Meter) inputsOfLine(l *line, edges []uint32) []*input {
	if l.input == nil {
		return nil
	}
	inputs := []*input{l.input}
	for _, edge := range edges {
		for _, in := range m.inputsOf(edge) {
			if byLength(in, l.input) > 0 {
				inputs = append(inputs, in)
			}
		}
	}
	return shortestOf(inputs)
}

// placesOfEdges returns those of the edges that have been hit. Each is looked up once.
func (m *Meter) placesOfEdges() map[uint32]Place {
	for i, inputs := range m.byEdge {
		if _, known := m.places[uint32(i)]; known || len(inputs) == 0 {
			continue
		}
		if f, found := m.edges.Place(uint32(i)); found {
			m.places[uint32(i)] = Place{File: f.File, Line: f.Line, Function: f.Function}
		}
	}
	return maps.Clone(m.places)
}

// commonFolder returns the folder in which all files lie, with a slash at its end, or "".
func commonFolder(files []File) string {
	folder, _ := path.Split(files[0].Path)
	for _, f := range files {
		for !strings.HasPrefix(f.Path, folder) {
			folder, _ = path.Split(strings.TrimSuffix(folder, "/"))
		}
	}
	return folder
}
