package fuzzer

import (
	"time"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/internal/mutate"
)

// A variant is an input that is made from an entry: a mutant, a patch, a colouring or a trimmed copy.
// Where one in a hundred turns a field into the bound of a loop, waiting for those would take nearly
// all the time. So slow variants get a share of it, and past that are abandoned early.
const (
	slowShare = 0.05
	// A variant is slow from about twice the patience on.
	leastPatience = 100 * time.Microsecond
)

// variants is the state of their execution.
type variants struct {
	batch
	mutants   []mutate.Saved // whose bytes are the batch's inputs, in havoc
	slowTime  time.Duration  // that slow variants have taken and need not have
	abandoned distinct
}

// A batch is variants that are made ahead, for a target that takes several at once.
type batch struct {
	inputs  [][]byte
	next    int
	results []forkserver.Result // of the inputs from next on, as far as they have been run
}

func (b *batch) reset() { *b = batch{inputs: b.inputs[:0]} }

// executeVariant is execute for a single variant.
func (f *fuzzer) executeVariant(e *entry, input []byte) (forkserver.Result, error) {
	b := &f.variants.batch
	b.reset()
	b.inputs = append(b.inputs, input)
	return f.executeNext(e)
}

// executeMutant is execute for a mutator's next mutant, which is its latest on return.
func (f *fuzzer) executeMutant(m *mutate.Mutator, e *entry, donor []byte) ([]byte, forkserver.Result, error) {
	v := &f.variants
	size := f.target.BatchSize()
	if size == 1 {
		mutant := m.Mutate(donor)
		result, err := f.executeVariant(e, mutant)
		return mutant, result, err
	}
	if v.next == len(v.inputs) {
		v.reset()
		if v.mutants == nil {
			v.mutants = make([]mutate.Saved, size)
		}
		for i := range v.mutants {
			m.Mutate(donor)
			m.Save(&v.mutants[i])
			v.inputs = append(v.inputs, v.mutants[i].Bytes)
		}
	}
	mutant := &v.mutants[v.next]
	m.Restore(mutant)
	result, err := f.executeNext(e)
	return mutant.Bytes, result, err
}

// executeNext is execute for the next input of the batch, which may have been run already.
func (f *fuzzer) executeNext(e *entry) (forkserver.Result, error) {
	v := &f.variants
	if err := f.admitRun(); err != nil {
		return forkserver.Result{}, err
	}
	patience := max(4*e.cost, 2*f.queue.meanCost(), leastPatience)
	impatient := f.RandomSeed == nil && float64(v.slowTime) > slowShare*float64(f.busy) && 4*patience < f.timeout
	if len(v.results) == 0 {
		if impatient {
			f.target.SetPatience(patience)
		}
		if err := f.runBatch(); err != nil {
			return forkserver.Result{}, err
		}
	}
	input, result := v.inputs[v.next], v.results[0]
	v.next++
	v.results = v.results[1:]
	f.target.Recall(result)
	f.crashed = f.crashed || result.Outcome == forkserver.Crashed

	var err error
	switch {
	case result.Outcome == forkserver.Abandoned && v.abandoned.add(f.steadyTrace(), result.Site):
		result, err = f.execute(input, f.timeout) // it is slow in a new way, and may be a find, a crash or a hang
		v.slowTime += result.Time
	case !impatient:
		v.slowTime += max(result.Time-2*patience, 0)
	}
	return result, err
}

func (f *fuzzer) runBatch() error {
	v := &f.variants
	results, err := f.target.RunBatch(v.inputs[v.next:], f.timeout)
	f.target.SetPatience(0)
	last := len(results) - 1
	for _, result := range results[:last] {
		f.busy += result.Time
	}
	results[last], err = f.settleRun(f.target, results[last], err)
	v.results = results
	return err
}
