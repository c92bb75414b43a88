package fuzzer

import "time"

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
		if err := f.retryTimeouts(); err != nil {
			return err
		}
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
	if err := f.tryEmptyInput(); err != nil {
		return err
	}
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

// stepsShare is the part of a round's limit that comparisons and trimming may use.
// They go on in the entry's next round.
const stepsShare = 0.5

// round fuzzes one entry, unless the daemon has given its time to the explorer.
func (f *fuzzer) round(e *entry) error {
	if f.turn.Explore {
		return f.explore(e)
	}
	// Comparisons come first, because trimming removes a field that has no effect yet.
	if err := f.followComparisons(e); err != nil {
		return err
	}
	if err := f.trim(e); err != nil {
		return err
	}
	return f.havoc(e)
}
