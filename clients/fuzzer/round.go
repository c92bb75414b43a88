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

// Rounds are short, so that each choice knows the latest finds, but long enough
// to make choosing cheap.
const (
	roundTime      = 20 * time.Millisecond
	minRoundExecs  = 128
	maxRoundExecs  = 512
	maxShares      = 4 // of a round that keeps finding edges
	maxOvertime    = 2
	spliceEvery    = 7
	donorExecs     = 8 // with one donor, which spares a cache miss on each
	trimResolution = 64
	minTrimBlock   = 4
)

// round fuzzes one entry.
func (f *fuzzer) round(e *entry) error {
	if e.rounds == 0 {
		if err := f.trim(e); err != nil {
			return err
		}
	}
	// Entries get about equal time, not equal executions.
	meanCost := f.queue.meanCost()
	fairTime := min(max(roundTime, minRoundExecs*meanCost), maxRoundExecs*meanCost)
	share := max(int(fairTime/max(e.cost, meanCost/2)), minRoundExecs/16)

	started, shares, overtime := f.busy, 1, 0.0
	var donor []byte
	for done := 0; done < shares*share && overtime < maxOvertime; done++ {
		if done%donorExecs == 0 {
			donor = f.queue.any().input
		}
		derive, stage := f.mutator.Havoc, "havoc"
		if done%spliceEvery == spliceEvery-1 {
			derive, stage = f.mutator.Splice, "splice"
		}
		novelty, err := f.try(derive(e.input, donor, e.text), origin{e, stage}, f.timeout)
		if err == nil {
			err = f.takeOffers()
		}
		if err != nil {
			return err
		}
		if novelty == coverage.NewEdge && shares < maxShares && done >= (shares-1)*share {
			shares++ // one find makes another likelier
		}
		if f.RandomSeed == nil {
			overtime = float64(f.busy-started) / float64(fairTime) / float64(shares)
		}
	}
	// An entry whose mutants are slow or hang pays dearly for the time that they took.
	f.queue.charge(e, max(1, min(overtime*overtime, 64)))
	return nil
}

// trim removes the blocks of an entry that its trace does not depend on, so that
// mutations land on bytes that matter.
func (f *fuzzer) trim(e *entry) error {
	input := e.input
	want := f.coverage.Steady(slices.Clone(e.trace))
	var shorter []byte
	finest := max(len(input)/trimResolution, minTrimBlock)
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
