// Package cause says where a bug probably comes from, which is often not where it shows.
//
// It runs inputs near the reproducer, sorts them into those that show the bug and those that pass,
// and ranks the places that tell the two apart together with the crash's stacks. docs/internals/causes.md has
// the method.
package cause

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/dsssched/dsssched/clients/source"
	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/shmproto/trace"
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
	// Strays are the neighbours that crashed in another way, one for each place.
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

// finishTime bounds the few runs that confirm the edit and find the parting, after Options.Time.
const finishTime = 5 * time.Second

// An obstacle is why a bug has no neighbours to compare. It completes a sentence for the user.
type obstacle string

func (o obstacle) Error() string { return string(o) }

const (
	errNoTime     = obstacle("there was no time to run inputs near the reproducer")
	errTooCostly  = obstacle("each run that shows this kind of bug takes too long")
	errNoTraces   = obstacle("no build gives coverage; add one made with `afl-clang-fast -g`")
	errUnreliable = obstacle("the reproducer does not show the bug on every run")
	errNonePasses = obstacle("no input near the reproducer was seen to pass")
)

// Find returns a bug's likely causes. It makes one run at a time, and fails only if ctx ends:
// if the target cannot be traced, the result comes from the stacks and says so.
func Find(ctx context.Context, bug Bug, options Options) (*Result, error) {
	s := newSearch(bug, options)
	err := s.run(ctx)
	finishing, cancel := context.WithTimeout(ctx, finishTime)
	defer cancel()
	return s.result(finishing, err), context.Cause(ctx)
}

// A search holds what is known of one bug.
type search struct {
	Options
	executor   executor
	neighbours neighbourhood
	edges      *source.Edges
	values     []difference
}

func newSearch(bug Bug, options Options) *search {
	s := &search{Options: options}
	s.executor = executor{Bug: bug, timeout: options.Timeout, freshTimeout: options.Timeout}
	s.neighbours = neighbourhood{nearest: nearest, diverse: diverse}
	s.Runs = cmp.Or(s.Runs, defaultRuns)
	return s
}

// run fills the neighbourhood. After an error, what it has found until then stands.
func (s *search) run(ctx context.Context) error {
	bug := &s.executor.Bug
	if s.Time <= 0 {
		return errNoTime
	}
	if !bug.Crash.Kind.IsQuick() {
		return errTooCostly
	}
	limited, cancel := context.WithTimeout(ctx, s.Time)
	defer cancel()
	defer s.executor.close()
	if err := s.executor.start(limited); err != nil {
		return inTime(limited, err)
	}
	exploring := limited
	deadline, _ := limited.Deadline()
	logger := startValueLogger(limited, bug, s.executor.timeout)
	if logger != nil { // it gets the last quarter of the time
		defer logger.server.Close()
		exploring, cancel = context.WithDeadline(limited, deadline.Add(-s.Time/4))
		defer cancel()
	}
	n := &s.neighbours
	n.execute = func(data []byte) (outcome, trace.Trace, error) { return s.executor.run(exploring, data) }
	failed := inTime(exploring, n.explore(bug.Reproducer.Data, bug.Inputs, s.Runs, s.Seed))
	if logger != nil {
		s.values = logger.differences(n.inputs[sameBug], n.inputs[passes], deadline)
	}
	// Without places, the neighbours still give the edit and the other bugs.
	edges, err := s.executor.traced.Edges(ctx)
	s.edges = edges
	return cmp.Or(err, failed)
}

// inTime returns errNoTime once the time is up, since any error is then most likely due to that.
func inTime(limited context.Context, err error) error {
	if limited.Err() != nil {
		return errNoTime
	}
	return err
}

func (s *search) result(ctx context.Context, err error) *Result {
	result := &Result{Strays: s.executor.strays}
	c := compareRuns(s.neighbours.crashing, s.neighbours.passing, s.edges, s.values)
	fault := s.executor.Crash
	result.Causes = choose(slices.Concat(stackClues(fault, c), c.clues(fault)))
	if c != nil {
		result.Doubt = c.doubt()
	} else {
		reason := safetext.Line(cmp.Or(err, error(errNonePasses)).Error())
		result.Doubt = "These places come from the stack alone: " + reason + "."
	}
	if len(result.Causes) == 0 {
		result.Doubt = "No line of the source is known; the target may have been built without -g."
	}
	if edit, passing := s.smallestEdit(ctx); edit != nil {
		result.Edit = edit
		if s.edges != nil {
			edit.Parting = s.parting(ctx, s.neighbours.crashing[0], passing)
		}
	}
	return result
}
