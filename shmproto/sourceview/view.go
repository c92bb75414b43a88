// Package sourceview shows a target's source with the lines that the inputs reach. The daemon's
// page and `dsssched coverage --html` draw the same data with the same script.
//
// The data holds the text of the source, so whoever serves it opens no other file.
package sourceview

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/dsssched/dsssched/shmproto/safetext"
)

// FileName is the name of a View in the output folder of `dsssched fuzz`.
const FileName = ".source-view.json"

// format changes when an older reader would misunderstand the file.
const format = 1

// A View is the coverage of one build. Its strings may hold anything that the source does.
type View struct {
	Format  int    `json:"format"`
	Program string `json:"program"`
	// Build is the id of the build whose edges these are.
	Build string `json:"build"`
	// Edges is how many the build has, or 0 if that is not known.
	Edges     int      `json:"edges"`
	Lines     Count    `json:"lines"`
	Functions Count    `json:"functions"`
	Notes     []string `json:"notes,omitempty"`
	// Root is the folder in which all files lie. The script leaves it out of their names.
	Root  string `json:"root"`
	Files []File `json:"files"`
	// Blockers are the first of the branches that never went one way, and Unentered the largest of the
	// functions that never ran.
	Blockers  []Mark `json:"blockers"`
	Unentered []Mark `json:"unentered"`
	// Places has the edges that the inputs hit.
	Places map[uint32]Place `json:"places,omitempty"`
}

// A Count is how many lines or functions have run. Those without code are in neither number.
type Count struct {
	Reached int `json:"reached"`
	Total   int `json:"total"`
}

// A Place is a line of the source. The file is named as in the debug information.
type Place struct {
	File     string `json:"file"`
	Line     int    `json:"line"`
	Function string `json:"function,omitempty"`
}

// A Mark is a place, and the number of lines behind it or in it that have not run.
type Mark struct {
	Place
	Lines int `json:"lines"`
}

// A File is a source file with code in the build.
type File struct {
	Path  string `json:"path"`
	Count Count  `json:"count"`
	// Text is "" if the file is not at hand.
	Text string `json:"text,omitempty"`
	// Lines are those with code, ascending.
	Lines []Line `json:"lines,omitempty"`
	// Inputs are the files to which the lines refer.
	Inputs []Input `json:"inputs,omitempty"`
}

// A Line is a line with code.
type Line struct {
	Number  int  `json:"number"`
	Reached bool `json:"reached,omitempty"`
	// Edges ascend. An input that hits any of them reaches the line.
	Edges []uint32 `json:"edges,omitempty"`
	// Inputs are the shortest few that reach it, as indexes of the file's.
	Inputs []int `json:"inputs,omitempty"`
	// Behind is the number of lines that a branch on this line blocks.
	Behind int `json:"behind,omitempty"`
	// Blocker is the branch that keeps the inputs from this line.
	Blocker *Place `json:"blocker,omitempty"`
}

// An Input is a file of the corpus.
type Input struct {
	Path   string `json:"path"`
	Length int    `json:"length"`
}

// Overview returns the view without the places of the edges and the contents of the files, which
// the script asks for one at a time.
func (v *View) Overview() *View {
	overview := *v
	overview.Places, overview.Files = nil, make([]File, len(v.Files))
	for i, f := range v.Files {
		overview.Files[i] = File{Path: f.Path, Count: f.Count}
	}
	return &overview
}

// File returns the file that has a path, or nil.
func (v *View) File(path string) *File {
	if i := slices.IndexFunc(v.Files, func(f File) bool { return f.Path == path }); i >= 0 {
		return &v.Files[i]
	}
	return nil
}

// EdgesAt returns the edges by which an input is known to reach a line.
func (v *View) EdgesAt(path string, number int) []uint32 {
	if f := v.File(path); f != nil {
		if i := slices.IndexFunc(f.Lines, func(l Line) bool { return l.Number == number }); i >= 0 {
			return f.Lines[i].Edges
		}
	}
	return nil
}

// Write replaces the view in an output folder in one step.
func (v *View) Write(output string) error {
	v.Format = format
	text, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(output, FileName), text, 0o666, renameio.WithTempDir(output))
}

// Read reads the view in an output folder. The error wraps fs.ErrNotExist if there is none.
func Read(output string) (*View, error) {
	path := filepath.Join(output, FileName)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var v View
	if err := json.Unmarshal(text, &v); err != nil || v.Format != format {
		return nil, fmt.Errorf("%s is damaged, or from another release; the next `dsssched fuzz` there replaces it",
			safetext.Terminal(path))
	}
	return &v, nil
}
