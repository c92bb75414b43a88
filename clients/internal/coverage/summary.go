package coverage

import "github.com/dsssched/dsssched/shmproto/sourceview"

// A Summary is what a report says about coverage. Its strings may hold anything that the target's
// source and its debug information do.
type Summary struct {
	Lines     Count `json:"lines"`
	Functions Count `json:"functions"`
	// Inputs have been measured. There was no time for the Unchecked ones, so more may be reached.
	Inputs    int `json:"inputs"`
	Unchecked int `json:"unchecked_inputs,omitempty"`
	// Blockers are the first few, the one with the most behind it first.
	Blockers []Blocker `json:"blockers"`
	// Change is nil unless a diff was given.
	Change *Change `json:"change,omitempty"`
	// Notes say what the build did not allow, and the remedy.
	Notes []string `json:"notes,omitempty"`
}

// A Count is how many lines or functions have run, of how many.
type Count = sourceview.Count

// A Place is a line of the user's source.
type Place = sourceview.Place

// A Blocker is a branch that was reached and never went one of its ways.
type Blocker struct {
	Place
	// Source is the text of the line, if its file is at hand.
	Source string `json:"source,omitempty"`
	// Behind is the number of lines that have not run and to which that way leads. In a ranking, a
	// line counts only for the first blocker that it lies behind.
	Behind int `json:"lines_behind"`
	// Next is the first of them.
	Next Place `json:"leads_to"`
	// Enters names the largest functions among them.
	Enters []string `json:"functions_behind,omitempty"`
	// Input is the shortest file that gets to the branch.
	Input string `json:"input"`
}

// A Change tells which lines of a diff have run.
type Change struct {
	// Base is the revision or the patch file.
	Base string `json:"base"`
	// Lines counts the changed lines that have code in the build.
	Lines Count `json:"lines"`
	// Reached and Missed are these lines, joined where they follow each other.
	Reached []Stretch `json:"reached"`
	Missed  []Stretch `json:"missed"`
	// Absent names the changed source files of which the build has no code.
	Absent []string `json:"files_not_in_build,omitempty"`
	// Untracked names the files of the build that git does not know, and so left out of the change.
	Untracked []string `json:"files_not_in_git,omitempty"`
}

// A Stretch goes from the line of its Place to LastLine.
type Stretch struct {
	Place
	LastLine int `json:"last_line"`
	// Blocker is nil if it has run, or if no branch that was reached leads there.
	Blocker *Blocker `json:"blocker,omitempty"`
}

// Unreached reports whether changed code is in the build and none of it was seen to run.
func (c *Change) Unreached() bool { return c != nil && c.Lines.Total > 0 && c.Lines.Reached == 0 }
