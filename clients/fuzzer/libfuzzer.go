package fuzzer

import (
	"cmp"
	"errors"
	"slices"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/fuzzer/internal/coverage"
)

const (
	// customDepth is how many mutants in a row are each made from the one before, as by libFuzzer.
	customDepth = 5
	// customLength is the room that a custom mutator gets by default, as from libFuzzer.
	customLength   = 4096
	crossOverEvery = 8
)

// custom is the state of a libFuzzer harness's own mutators.
type custom struct {
	mutant []byte
	parent *entry // of mutant
	depth  int
	warned bool
}

// adoptFlags takes the options that a libFuzzer binary's arguments give. A target that cannot be
// inspected is reported when it is started.
func (f *fuzzer) adoptFlags() {
	t, err := forkserver.Inspect(f.Target)
	if err != nil || !t.IsLibFuzzer() {
		return
	}
	f.isLibFuzzer = true
	if limit := t.Flags.MaxLength; limit > 0 {
		f.MaxLength = min(f.longest(), limit)
	}
	if t.Flags.Dictionary != "" {
		f.Dictionaries = append(slices.Clone(f.Dictionaries), t.Flags.Dictionary)
	}
	for _, note := range t.Flags.Notes {
		f.notice("warning: %s", note)
	}
}

// adoptHarness follows the start of a libFuzzer binary, which is its own CmpLog build. A harness
// with a mutator may rely on getting that mutator's inputs alone, so none is trimmed or patched.
func (f *fuzzer) adoptHarness() {
	switch {
	case f.target.Has(forkserver.CustomMutator):
		f.notice("all mutants come from the harness's LLVMFuzzerCustomMutator")
		f.noTrim = true
	case f.isLibFuzzer:
		f.CmpLog = cmp.Or(f.CmpLog, f.Target.Command[0])
	}
}

// tryEmptyInput runs the input with which libFuzzer begins, and which no mutation makes.
func (f *fuzzer) tryEmptyInput() error {
	if !f.isLibFuzzer {
		return nil
	}
	result, err := f.execute(nil, f.timeout)
	if err != nil {
		return err
	}
	return f.keepCrashOrHang(nil, origin{stage: "op:empty"}, result)
}

// chooseCustom returns the harness's mutator that is to make the next mutant, or 0.
func (f *fuzzer) chooseCustom() forkserver.Mutator {
	switch {
	case f.target.Has(forkserver.CustomCrossOver) && f.random.IntN(crossOverEvery) == 0:
		return forkserver.CustomCrossOver
	case f.target.Has(forkserver.CustomMutator):
		return forkserver.CustomMutator
	}
	return 0
}

// tryCustomMutant is tryMutant for a mutator of the harness's.
func (f *fuzzer) tryCustomMutant(e *entry, donor []byte, mutator forkserver.Mutator) (coverage.Novelty, error) {
	c := &f.custom
	if c.parent != e || c.depth == customDepth {
		c.mutant, c.parent, c.depth = append(c.mutant[:0], e.input...), e, 0
	}
	c.depth++
	if err := f.admitRun(); err != nil {
		return coverage.Nothing, err
	}
	mutant, result, err := f.target.RunMutant(c.mutant[:0], forkserver.Mutation{
		Mutator: mutator, Input: c.mutant, Donor: donor, Seed: f.random.Uint32(),
		MaxLength: cmp.Or(f.MaxLength, max(customLength, len(e.input))),
	}, f.timeout)
	c.mutant = mutant
	if err != nil || result.Outcome != f.usual() {
		c.parent = nil
	}
	if errors.Is(err, forkserver.ErrMutator) {
		if result.Outcome == forkserver.Crashed && !c.warned {
			c.warned = true
			f.notice("warning: the harness's custom mutator crashes on a mutant of %s; "+
				"run the binary by itself to see where", e.file.Name)
		}
		f.busy += result.Time
		return coverage.Nothing, nil
	}
	if result, err = f.settleRun(f.target, result, err); err != nil {
		return coverage.Nothing, err
	}
	f.crashed = f.crashed || result.Outcome == forkserver.Crashed
	return f.judge(mutant, origin{e, "custom"}, result)
}
