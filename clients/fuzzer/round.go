package fuzzer

import (
	"time"

	"github.com/dsssched/dsssched/clients/fuzzer/internal/coverage"
)

// fuzz is the main loop. It returns only with an error, such as errFinished.
func (f *fuzzer) fuzz() error {
	if err := f.begin(); err != nil {
		return err
	}
	for {
		if err := f.syncFolders(); err != nil {
			return err
		}
		if err := f.takeTurn(); err != nil {
			return err
		}
		f.countRound()
		if err := f.checkDone(); err != nil {
			return err
		}
	}
}

// begin is what comes between the dry run and the first round.
func (f *fuzzer) begin() error {
	f.announce()
	if err := f.writeStats(); err != nil {
		return err
	}
	if f.SaveCrashingSeeds {
		if err := f.saveCrashingSeeds(f.crashingSeeds); err != nil {
			return err
		}
	}
	f.crashingSeeds = nil
	if err := f.checkInputMatters(); err != nil {
		return err
	}
	if err := f.checkCmpLog(); err != nil {
		return err
	}
	f.awaitScoring()
	f.fuzzingSince = time.Now()
	f.lastFind = f.fuzzingSince
	f.report()
	return nil
}

// Rounds are short, so that each choice knows the latest finds, but long enough
// to make choosing cheap.
const (
	roundTime     = 20 * time.Millisecond
	minRoundExecs = 128
	maxRoundExecs = 512
	maxShares     = 4 // of a round that keeps finding edges
	maxOvertime   = 2
	spliceEvery   = 7
	donorExecs    = 8 // with one donor, which spares a cache miss on each
	// stepsShare is the part of a round's limit that comparisons and trimming may use.
	// They go on in the entry's next round.
	stepsShare = 0.5
)

// round fuzzes one entry.
func (f *fuzzer) round(e *entry) error {
	// Comparisons come first, because trimming removes a field that has no effect yet.
	if err := f.inquire(e); err != nil {
		return err
	}
	if err := f.trim(e); err != nil {
		return err
	}
	return f.havoc(e)
}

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
		if done%donorExecs == 0 {
			donor = f.donor().input
		}
		derive, stage := f.mutator.Havoc, "havoc"
		if f.random.IntN(spliceEvery) == 0 { // by chance, since a limit may leave a round one execution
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

// aim points the mutator at what sets an entry apart from the pick's partners.
func (f *fuzzer) aim(e *entry) {
	partners := make([][]byte, len(f.turn.partners))
	for i, partner := range f.turn.partners {
		partners[i] = f.queue.entries[partner].input
	}
	f.mutator.Aim(e.input, partners)
}

// donor returns an entry to cross with. A partner's bytes are likely to fit where they
// land. Any other entry may bring what the whole neighbourhood lacks, so each gets half.
func (f *fuzzer) donor() *entry {
	if partners := f.turn.partners; len(partners) > 0 && f.random.IntN(2) == 0 {
		return f.queue.entries[partners[f.random.IntN(len(partners))]]
	}
	return f.queue.any()
}
