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
	// cmpLogGrowth times as many rounds. Each time other doubtful patches get their chance.
	cmpLogGrowth = 8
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
	patched         []byte // memory for a batch of inputs
}

// A cmpLogStage is how far following an entry's comparisons has come. It colours the
// input, logs both versions, and then tries the patches that the logs suggest.
type cmpLogStage struct {
	skip      bool
	nextRound int    // of the entry, in which the next one begins
	input     []byte // as it was then; nil between stages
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
	if c == nil || f.isLibFuzzer { // whose table our own driver writes
		return nil
	}
	crashed := false
	for _, e := range f.queue.entries[:min(len(f.queue.entries), cmpLogProbes)] {
		outcome, err := f.logComparisons(e.input, &c.plain)
		if err != nil || c.unreadable {
			return err
		}
		if c.reader.Layout() != "" {
			f.notice("following the comparisons of %s, whose table is laid out as in AFL++ %s",
				c.Path(), c.reader.Layout())
			return nil
		}
		crashed = crashed || outcome != f.usual() && outcome == forkserver.Crashed
	}
	if crashed {
		f.notice("warning: %s crashes on seeds that the target survives, and logs no comparison; "+
			"run it by hand, and if it works there, %v", c.Path(), compare.ErrUnknownLayout)
	} else {
		f.notice("warning: %s logs no comparison on the seeds; "+
			"check that it was built with AFL_LLVM_CMPLOG=1", c.Path())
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

// followComparisons follows an entry's comparisons, for as long as the round allows.
func (f *fuzzer) followComparisons(e *entry) (err error) {
	stage := &e.cmpLog
	if f.cmpLog == nil || f.cmpLog.unreadable || stage.skip || stage.input == nil && e.rounds < stage.nextRound {
		return nil
	}
	if stage.input == nil {
		stage.input, stage.text = e.input, mutate.IsText(e.input)
		stage.colouring = compare.NewColouring(e.input, f.longest())
	}
	path := f.coverage.Steady(slices.Clone(e.trace))
	for err == nil && !f.turn.hasUsed(stepsShare) {
		switch {
		case stage.colouring != nil && !stage.colouring.Done():
			err = f.colour(e, path)
		case stage.colouring != nil:
			err = f.planPatches(stage)
		case len(stage.patches) > 0:
			err = f.tryPatches(e)
		default:
			*stage = cmpLogStage{nextRound: cmpLogGrowth * (e.rounds + 1)}
			return nil
		}
		if err == nil {
			err = f.takeOffers()
		}
	}
	return err
}

func (f *fuzzer) colour(e *entry, path dss.Trace) error {
	colouring := e.cmpLog.colouring
	input := colouring.Next(f.random, e.cmpLog.text)
	same, err := f.tryPath(input, origin{e, "colour"}, path)
	colouring.Settle(same)
	return err
}

func (f *fuzzer) planPatches(stage *cmpLogStage) error {
	plain := compare.Run{Input: stage.input, Log: &f.cmpLog.plain}
	coloured := compare.Run{Input: stage.colouring.Input(), Log: &f.cmpLog.coloured}
	stage.colouring = nil
	for _, run := range []compare.Run{plain, coloured} {
		if _, err := f.logComparisons(run.Input, run.Log); err != nil || run.Log.Empty() {
			return err
		}
	}
	stage.patches = slices.DeleteFunc(f.cmpLog.solver.Plan(plain, coloured), func(patch compare.Patch) bool {
		return patch.Length(stage.input) < max(f.MinLength, 1)
	})
	return nil
}

// tryPatches tries the next patch, and as many more as the target runs at once.
func (f *fuzzer) tryPatches(e *entry) error {
	stage, c, b := &e.cmpLog, f.cmpLog, &f.variants.batch
	b.reset()
	c.patched = c.patched[:0]
	for _, patch := range stage.patches[:min(len(stage.patches), f.target.BatchSize())] {
		start := len(c.patched)
		c.patched = patch.Apply(c.patched, stage.input)
		b.inputs = append(b.inputs, c.patched[start:min(len(c.patched), start+f.longest())])
	}
	for b.next == 0 || len(b.results) > 0 {
		if err := f.tryPatch(e, b.inputs[b.next]); err != nil {
			return err
		}
	}
	return nil
}

func (f *fuzzer) tryPatch(e *entry, input []byte) error {
	stage := &e.cmpLog
	patch := stage.patches[0]
	stage.patches = stage.patches[1:]
	result, err := f.executeNext(e)
	if err != nil {
		return err
	}
	novelty, err := f.judge(input, origin{e, "compare"}, result)
	cost := 1
	if f.RandomSeed == nil && novelty == coverage.Nothing {
		cost = max(int(result.Time/max(e.cost, f.queue.meanCost(), 1)), 1)
		// It was the bound of a loop, and the others would take as long.
		if result.Outcome == forkserver.TimedOut || result.Outcome == forkserver.Abandoned {
			stage.patches = slices.DeleteFunc(stage.patches, patch.SameSite)
		}
	}
	f.cmpLog.solver.Record(patch, novelty == coverage.NewEdge, cost)
	return err
}
