package fuzzer

import (
	"bytes"
	"slices"
	"time"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/fuzzer/internal/coverage"
	"github.com/dsssched/dsssched/clients/fuzzer/internal/mutate"
)

// fuzz is the main loop. It returns only with an error, such as errFinished.
func (f *fuzzer) fuzz() error {
	f.announce()
	if err := f.writeStats(); err != nil {
		return err
	}
	if err := f.checkInputMatters(); err != nil {
		return err
	}
	for {
		if err := f.syncFolders(); err != nil {
			return err
		}
		pick := f.pick()
		execs, found, started := f.execs, f.history.Found, time.Now()
		err := f.round(f.current)
		// An error here only repeats that the context has ended.
		_ = f.daemon.Done(f.ctx, pick, dss.Round{
			Execs: uint64(f.execs - execs), Time: time.Since(started), Finds: uint64(f.history.Found - found),
		})
		if err != nil {
			return err
		}
		f.countRound()
	}
}

// roundLength returns the executions that a round gives an entry of mean cost.
// Rounds are short, so that the next choice knows the latest finds, but long
// enough to make choosing cheap.
func (f *fuzzer) roundLength() float64 {
	return min(max(float64(time.Duration(20)*time.Millisecond)/float64(f.queue.meanCost()), float64(128)), float64(512))
}

// round fuzzes one entry.
func (f *fuzzer) round(e *entry) error {
	if e.rounds == 0 {
		if err := f.trim(e); err != nil {
			return err
		}
	}
	// Entries get about equal time, not equal executions.
	length, meanCost := f.roundLength(), float64(f.queue.meanCost())
	share := int(length * min(max(meanCost/float64(e.cost), 1.0/16), 2))
	fairTime := time.Duration(length * meanCost)
	started := time.Now()
	overtime := func() float64 {
		if f.RandomSeed != nil {
			return 0
		}
		return float64(time.Since(started)) / float64(fairTime)
	}

	shares := 1
	for done := 0; done < shares*share && overtime() < float64(4*shares); done++ {
		novelty, err := f.tryMutant(e)
		if err != nil {
			return err
		}
		if novelty == coverage.NewEdge && shares < 4 && done >= (shares-1)*share {
			shares++ // one find makes another likelier
		}
		if err := f.takeOffers(); err != nil {
			return err
		}
	}
	// An entry whose mutants are slow or hang pays for the time that they took.
	f.queue.charge(e, max(1, overtime()/float64(shares)))
	return nil
}

func (f *fuzzer) tryMutant(e *entry) (coverage.Novelty, error) {
	donor := f.queue.any().input
	if f.queue.random.IntN(100) < 15 {
		return f.try(f.mutator.Splice(e.input, donor, e.text), origin{e, "splice"}, f.timeout)
	}
	return f.try(f.mutator.Havoc(e.input, donor, e.text), origin{e, "havoc"}, f.timeout)
}

// trim removes the blocks of an entry that its trace does not depend on, so that
// mutations land on bytes that matter.
func (f *fuzzer) trim(e *entry) error {
	input := e.input
	want := f.coverage.Steady(slices.Clone(e.trace))
	var shorter []byte
	finest := max(len(input)/64, 4)
	for block := max(len(input)/4, finest); block >= finest; block /= 2 {
		for end := len(input); end > 0 && block < len(input); end -= block {
			shorter = append(append(shorter[:0], input[:max(end-block, 0)]...), input[end:]...)
			result, err := f.execute(shorter, f.timeout)
			if err != nil {
				return err
			}
			if result.Outcome != forkserver.Finished || f.coverage.Promising(f.server.Map()) {
				_, err = f.judge(shorter, origin{e, "trim"}, result)
			} else if slices.Equal(f.steadyTrace(), want) {
				input = bytes.Clone(shorter)
			}
			if err == nil {
				err = f.takeOffers()
			}
			if err != nil {
				return err
			}
		}
	}
	if len(input) == len(e.input) {
		return nil
	}
	e.input, e.text = input, mutate.IsText(input)
	f.queue.contend(e)
	f.publish(e, false)
	return f.dir.Replace(e.file, input)
}
