package fuzzer

import (
	"time"

	"github.com/dsssched/dsssched/clients/fuzzer/internal/coverage"
	"github.com/dsssched/dsssched/clients/internal/mutate"
)

// Rounds are short, so that each choice knows the latest finds, but long enough
// to make choosing cheap.
const (
	roundTime     = 20 * time.Millisecond
	minRoundExecs = 128
	maxRoundExecs = 512
	maxShares     = 4 // of a round that keeps finding edges
	maxOvertime   = 2
)

// havoc runs random mutants of an entry, at least one.
func (f *fuzzer) havoc(e *entry) error {
	// Entries get about equal time, not equal executions.
	meanCost := f.queue.meanCost()
	fairTime := min(max(roundTime, minRoundExecs*meanCost), maxRoundExecs*meanCost)
	share := max(int(fairTime/max(e.cost, meanCost/2)), minRoundExecs/16)

	f.aim(e)
	started := f.busy - f.turn.leftOut.busy
	shares := 1
	overtime := 0.0
	var donor []byte
	for done := 0; f.turn.fillsLimit() || done < shares*share && overtime < maxOvertime; done++ {
		if done%mutate.StepsPerDonor == 0 {
			donor = f.donor().input
		}
		novelty, err := f.tryMutant(e, donor)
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
			overtime = float64(f.busy-f.turn.leftOut.busy-started) / float64(fairTime) / float64(shares)
		}
		if f.turn.hasUsed(1) {
			break
		}
	}
	// An entry whose mutants are slow or hang pays dearly for the time that they took.
	f.queue.charge(e, max(1, min(overtime*overtime, 64)))
	return nil
}

// tryMutant runs one mutant of the entry that the mutator is aimed at, and tells it what came of that.
func (f *fuzzer) tryMutant(e *entry, donor []byte) (coverage.Novelty, error) {
	if mutator := f.chooseCustom(); mutator != 0 {
		return f.tryCustomMutant(e, donor, mutator)
	}
	mutant, result, err := f.executeMutant(f.mutator, e, donor)
	if err != nil {
		return coverage.Nothing, err
	}
	f.mutator.NoteRun(f.costOf(result.Time))
	novelty, err := f.judge(mutant, origin{e, "havoc"}, result)
	if err == nil && novelty != coverage.Nothing {
		f.mutator.NoteFind(len(f.queue.entries)-1, novelty == coverage.NewEdge)
	}
	return novelty, err
}

// aim gives the mutator an entry, and the pick's partners.
func (f *fuzzer) aim(e *entry) {
	f.variants.reset()
	f.shareNotes()
	partners := make([]mutate.Input, len(f.turn.partners))
	for i, partner := range f.turn.partners {
		partners[i] = mutate.Input{Entry: int(partner), Bytes: f.queue.entries[partner].input}
	}
	f.mutator.Aim(mutate.Input{Entry: e.index, Bytes: e.input}, partners)
}

// donor returns an entry to cross with, of the kind that the mutator wants.
func (f *fuzzer) donor() *entry {
	if named := f.turn.donors; f.mutator.DrawDonor(len(named) > 0) == mutate.NamedDonor {
		return f.queue.entries[named[f.random.IntN(len(named))]]
	}
	return f.queue.any()
}
