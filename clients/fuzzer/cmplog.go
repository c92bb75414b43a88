package fuzzer

import (
	"fmt"
	"slices"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/fuzzer/internal/coverage"
	"github.com/dsssched/dsssched/clients/internal/compare"
	"github.com/dsssched/dsssched/clients/internal/mutate"
)

const (
	// An entry's comparisons are followed in its first round, and again whenever it has had
	// inquiryGrowth times as many rounds. Each time other doubtful patches get their chance.
	inquiryGrowth = 8
	// cmpLogProbes is how many seeds may log nothing before the user is warned.
	cmpLogProbes = 8
)

// cmpLog is the build that logs its comparisons, and what has been learned from it.
type cmpLog struct {
	*program
	reader          compare.Reader
	solver          *compare.Solver
	plain, coloured compare.Log
	unreadable      bool
}

// An inquiry is how far following an entry's comparisons has come. It colours the
// input, logs both versions, and then tries the patches that the logs suggest.
type inquiry struct {
	skip      bool
	nextRound int    // of the entry, in which the next one begins
	input     []byte // as it was then; nil between inquiries
	text      bool
	colouring *compare.Colouring
	patches   []compare.Patch
}

func (f *fuzzer) startCmpLog() error {
	if f.CmpLog == "" {
		return nil
	}
	options := f.Target
	options.Command = append([]string{f.CmpLog}, options.Command[1:]...)
	options.ComparisonTable = compare.TableSize
	if options.MemoryLimit > 0 {
		options.MemoryLimit += compare.TableSize
	}
	p, err := f.startProgram(options)
	if err != nil {
		return fmt.Errorf("the CmpLog build: %w", err)
	}
	f.cmpLog = &cmpLog{program: p, solver: compare.NewSolver(f.random, f.mutator.Learn)}
	return nil
}

// checkCmpLog says at the start whether the build's comparisons can be read.
func (f *fuzzer) checkCmpLog() error {
	c := f.cmpLog
	if c == nil {
		return nil
	}
	crashed := false
	for _, e := range f.queue.entries[:min(len(f.queue.entries), cmpLogProbes)] {
		outcome, err := f.logComparisons(e.input, &c.plain)
		if err != nil || c.unreadable {
			return err
		}
		if c.reader.Layout() != "" {
			f.notice("following the comparisons of %s, whose table is laid out as in AFL++ %s", c.Path(), c.reader.Layout())
			return nil
		}
		crashed = crashed || outcome != f.usual() && outcome == forkserver.Crashed
	}
	if crashed {
		f.notice("warning: %s crashes on seeds that the target survives, and logs no comparison; run it by hand, and if it works there, %v", c.Path(), compare.ErrUnknownLayout)
	} else {
		f.notice("warning: %s logs no comparison on the seeds; check that it was built with AFL_LLVM_CMPLOG=1", c.Path())
	}
	return nil
}

// logComparisons runs the CmpLog build. What it logs before a crash or a timeout is as good as any.
func (f *fuzzer) logComparisons(input []byte, into *compare.Log) (forkserver.Outcome, error) {
	c := f.cmpLog
	result, err := f.runOn(c.program, input, 2*f.patientTimeout())
	if err != nil || c.unreadable {
		return result.Outcome, err
	}
	if err := c.reader.Take(c.ComparisonTable(), into); err != nil {
		f.notice("warning: fuzzing without comparisons, because %s cannot be read: %v", c.Path(), err)
		c.unreadable = true
	}
	return result.Outcome, nil
}

// inquire follows an entry's comparisons, for as long as the round allows.
func (f *fuzzer) inquire(e *entry) (err error) {
	q := &e.inquiry
	if f.cmpLog == nil || f.cmpLog.unreadable || q.skip || q.input == nil && e.rounds < q.nextRound {
		return nil
	}
	if q.input == nil {
		q.input, q.text = e.input, mutate.IsText(e.input)
		q.colouring = compare.NewColouring(e.input, f.longest())
	}
	path := f.coverage.Steady(slices.Clone(e.trace))
	for err == nil && !f.turn.hasUsed(stepsShare) {
		switch {
		case q.colouring != nil && !q.colouring.Done():
			err = f.colour(e, path)
		case q.colouring != nil:
			err = f.planPatches(q)
		case len(q.patches) > 0:
			err = f.tryPatch(e)
		default:
			*q = inquiry{nextRound: inquiryGrowth * (e.rounds + 1)}
			return nil
		}
		if err == nil {
			err = f.takeOffers()
		}
	}
	return err
}

func (f *fuzzer) colour(e *entry, path dss.Trace) error {
	colouring := e.inquiry.colouring
	input := colouring.Next(f.random, e.inquiry.text)
	same, err := f.tryPath(input, origin{e, "colour"}, path)
	colouring.Settle(same)
	return err
}

func (f *fuzzer) planPatches(q *inquiry) error {
	plain := compare.Run{Input: q.input, Log: &f.cmpLog.plain}
	coloured := compare.Run{Input: q.colouring.Input(), Log: &f.cmpLog.coloured}
	q.colouring = nil
	for _, run := range []compare.Run{plain, coloured} {
		if _, err := f.logComparisons(run.Input, run.Log); err != nil || run.Log.Empty() {
			return err
		}
	}
	q.patches = f.cmpLog.solver.Plan(plain, coloured)
	return nil
}

func (f *fuzzer) tryPatch(e *entry) error {
	q := &e.inquiry
	patch := q.patches[0]
	q.patches = q.patches[1:]
	f.scratch = patch.Apply(f.scratch[:0], q.input)
	input := f.scratch[:min(len(f.scratch), f.longest())]
	if len(input) < max(f.MinLength, 1) {
		return nil
	}
	before := f.busy
	novelty, err := f.try(input, origin{e, "compare"}, f.timeout)
	cost := 1
	if f.RandomSeed == nil && novelty == coverage.Nothing {
		took := f.busy - before
		cost = max(int(took/max(e.cost, f.queue.meanCost(), 1)), 1)
		if took >= f.timeout { // it was the bound of a loop, and the others would take as long
			q.patches = slices.DeleteFunc(q.patches, patch.SameSite)
		}
	}
	f.cmpLog.solver.Record(patch, novelty == coverage.NewEdge, cost)
	return err
}
