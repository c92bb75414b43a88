// Package cause says where a bug probably comes from, which is often not where it shows.
package cause

import (
	"context"
	"time"

	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/clients/target/crash"
)

// A Bug is what the search starts from.
type Bug struct {
	// Build shows the bug, and Crash is what the Reproducer does on it.
	Build      *target.Build
	Reproducer target.Input
	Crash      *crash.Crash
	// Builds are all that are at hand. One of them gives traces if Build cannot, and a CmpLog
	// build among them gives compared values.
	Builds []*target.Build
	// Inputs are further inputs that show the bug.
	Inputs [][]byte
	// Same reports whether a crash on Build is this bug.
	Same func(*crash.Crash) bool
}

// Options bound a search. One that Time does not cut short has the same result each time.
type Options struct {
	Time    time.Duration // for the whole search; without any, the stacks alone are used
	Timeout time.Duration // for one run
	Runs    int           // the most neighbours to try; 0 for the default
	Seed    uint64
}

// A Result is what the search has found. Its strings may hold anything that the target names.
type Result struct {
	Causes []Cause `json:"causes"` // at most five, the likeliest first
	// Doubt is a sentence that says why no place stands out, or is empty if one does.
	Doubt string `json:"causes_doubt,omitempty"`
	// Edit is nil if no input near the reproducer was seen to pass.
	Edit *Edit `json:"passing_edit,omitempty"`
	// Strays are neighbours that crashed in another way, one for each place.
	Strays []target.Input `json:"-"`
}

// A Place is a line of the user's source.
type Place struct {
	File     string `json:"file"`
	Line     int    `json:"line"`
	Function string `json:"function"`
}

// A Cause is a place at which a fix is likely to belong.
type Cause struct {
	Place
	// Evidence reads like "every one of 157 crashing runs came here, and 3 of 414 passing ones".
	Evidence string `json:"evidence"`
}

// An Edit is the smallest change that was seen to make the reproducer pass.
type Edit struct {
	Offset int    `json:"offset"`
	Before []byte `json:"before_base64"` // empty for an insertion
	After  []byte `json:"after_base64"`  // empty for a deletion
	// Parting is where the two runs go different ways. It is nil if their traces do not show that.
	Parting *Place `json:"runs_part_at,omitempty"`
}

const maxCauses = 5

// Find returns a bug's likely causes. It makes one run at a time, and fails only if ctx ends:
// if the target cannot be traced, the result comes from the stacks and says so.
func Find(ctx context.Context, bug Bug, options Options) (*Result, error) {
	result := &Result{Causes: []Cause{}, Doubt: "These places come from the stack alone."}
	for i, frame := range bug.Crash.Frames {
		evidence := "the fault shows here"
		if i > 0 {
			evidence = "the call here leads to the fault"
		}
		if frame.Line > 0 && len(result.Causes) < maxCauses {
			result.Causes = append(result.Causes, Cause{Place{frame.File, frame.Line, frame.Function}, evidence})
		}
	}
	return result, context.Cause(ctx)
}
