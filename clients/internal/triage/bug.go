package triage

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/dsssched/dsssched/clients/internal/cause"
	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/clients/target/stack"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

// longestHeld is the length of the longest input, other than a reproducer, that the JSON holds.
const longestHeld = 1 << 20

// A Fault is the kind and the place of a crash.
type Fault struct {
	Kind     crash.Kind `json:"kind"`
	Access   string     `json:"access"`   // "read", "write" or ""
	Function string     `json:"function"` // the first in the user's code that is not a mere helper
	File     string     `json:"file"`
	Line     int        `json:"line"`
	// CalledAt is set if the function may be a helper, whose callers count as different bugs.
	CalledAt *stack.Frame `json:"called_at,omitempty"`
}

// A Record is what a later report needs of a bug.
type Record struct {
	ID  string `json:"id"`
	New bool   `json:"new"`
	Fault
	Detail    string `json:"detail,omitempty"` // an assertion's condition, an exception's type
	Severity  string `json:"severity"`
	Sanitizer string `json:"sanitizer,omitempty"`
	Flaky     bool   `json:"flaky,omitempty"`
	cause.Result

	Stack   []stack.Frame `json:"stack"`
	Callers []string      `json:"callers"` // of its function
	Route   []Step        `json:"route,omitempty"`

	// What it takes to see the bug.
	Build       string            `json:"build,omitempty"`
	Checked     bool              `json:"compiled_check,omitempty"` // as crash.Crash.Checked
	Conditions  target.Conditions `json:"conditions,omitzero"`
	TimeLimit   int64             `json:"time_limit_ms,omitempty"` // that a hang has exceeded
	MemoryLimit int64             `json:"memory_limit,omitempty"`  // in bytes, that the run has exceeded

	Reproducer string   `json:"reproducer"` // a path; see Bug.Relocate
	Data       []byte   `json:"reproducer_base64"`
	Input      string   `json:"input"` // the file from which the reproducer was made, or ""
	InputSize  int      `json:"input_size"`
	Original   []byte   `json:"original_base64,omitempty"` // its bytes, unless they are the reproducer's
	Longest    []byte   `json:"longest_base64,omitempty"`  // a longer input, if there is one
	Inputs     []string `json:"inputs"`
	Digests    []Digest `json:"input_digests,omitempty"`

	// In a project: the harness of the reproducer, all that show the bug, and the inputs of the others.
	Harness   string    `json:"harness,omitempty"`
	Harnesses []string  `json:"harnesses,omitempty"`
	Others    []Showing `json:"in_other_harnesses,omitempty"`

	// These say why an earlier bug is fixed or unchecked.
	Reason string `json:"reason,omitempty"`
	Tested int    `json:"inputs_tested,omitempty"`
	Passed int    `json:"inputs_passed,omitempty"`
}

// A Bug is a group of crashes with one cause, as far as their stacks can tell.
type Bug struct {
	Record
	Count   int             `json:"count"`
	Rank    int             `json:"severity_rank"` // 4 for critical, down to 1 for low
	Message string          `json:"message"`
	Memory  crash.Memory    `json:"memory,omitzero"`
	Kinds   []crash.Kind    `json:"kinds"` // all that its crashes have shown
	Related []crash.Related `json:"related_stacks,omitempty"`
	First   *Sighting       `json:"first_found,omitempty"`
	Split   *Split          `json:"split,omitempty"`

	Stacks         []Stack `json:"stacks"` // the commonest of the DistinctStacks
	DistinctStacks int     `json:"distinct_stacks"`

	Size int `json:"reproducer_size"`
	// Command is for a shell. It is empty until there has been time to run it.
	Command string `json:"command"`
	// Confirmed is set if the command has shown the bug when we ran it.
	Confirmed bool `json:"command_confirmed"`

	Text      string `json:"-"` // the sanitizer's whole report
	Extension string `json:"-"` // that the reproducer's name must have
	command   *target.Command
}

// A Stack is one of the ways to a bug.
type Stack struct {
	Count  int           `json:"count"` // of files
	Input  string        `json:"input"` // one of them
	Frames []stack.Frame `json:"frames"`
}

// A Sighting is the earliest file of a bug.
type Sighting struct {
	Time   time.Time `json:"time"`
	Fuzzer string    `json:"fuzzer,omitempty"`
	Input  string    `json:"input"`
}

// Relocate records the paths of the reproducer and of the inputs in Conditions.Earlier, and writes
// the Command with them. Before the call, a bug has a path only if its reproducer is an unchanged input file.
func (b *Bug) Relocate(path string, earlier ...string) {
	paths := append([]string{path}, earlier...)
	for i := range paths {
		if absolute, err := filepath.Abs(paths[i]); err == nil {
			paths[i] = absolute
		}
	}
	b.Reproducer = paths[0]
	if b.command != nil {
		b.Command = b.command.Line(paths[0], paths[1:]...)
		b.Confirmed = b.command.Confirmed
	}
}

func faultOf(c *crash.Crash, l location) Fault {
	f := Fault{Kind: c.Kind, Access: c.Access, CalledAt: l.call}
	if len(l.route) > 0 {
		blamed := l.route[l.blamed]
		f.Function, f.File, f.Line = blamed.Name(), blamed.File, blamed.Line
	}
	return f
}

// What reads like "heap-buffer-overflow (write)".
func (f Fault) What() string {
	if f.Access == "" {
		return string(f.Kind)
	}
	return fmt.Sprintf("%s (%s)", f.Kind, f.Access)
}

// Where reads like "parse.c:12" or "bytes.h:3, from parse at parse.c:12", or is empty.
func (f Fault) Where() string {
	where := FileAndLine(f.File, f.Line)
	if call := f.CalledAt; call != nil {
		where += ", from " + strings.TrimSuffix(call.Name()+" at "+FileAndLine(call.File, call.Line), " at ")
	}
	return where
}

// FileAndLine reads like "parse.c:12", or is empty.
func FileAndLine(file string, line int) string {
	switch {
	case file == "":
		return ""
	case line == 0:
		return filepath.Base(file)
	}
	return fmt.Sprintf("%s:%d", filepath.Base(file), line)
}

// String reads like "heap-buffer-overflow (write) in parse at parse.c:12", and is safe to print.
func (f Fault) String() string { return safetext.Line(strings.TrimSpace(f.What() + " " + f.Place())) }

// Place reads like "in parse at parse.c:12", or is empty.
func (f Fault) Place() string {
	var parts []string
	if f.Function != "" {
		parts = append(parts, "in "+f.Function)
	}
	if f.File != "" {
		parts = append(parts, "at "+f.Where())
	}
	return strings.Join(parts, " ")
}
