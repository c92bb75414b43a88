package fuzzer

import (
	"os"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/internal/mutate"
)

const explorerStage = "explorer"

// canExplore is false for a harness with a mutator, which may rely on getting that one's inputs alone.
func (f *fuzzer) canExplore() bool {
	return !f.target.Has(forkserver.CustomMutator) && os.Getenv("DSSSCHED_NO_EXPLORERS") == ""
}

// explore gives a round to the explorer, which goes on from where its last round ended. Its finds
// count as the pick's.
func (f *fuzzer) explore(pick *entry) error {
	f.variants.reset()
	for {
		if f.explorer == nil || f.explorer.IsSpent() {
			f.startExplorer()
		}
		var err error
		if f.explorer.NeedsSeed() {
			err = f.seedExplorer(pick, f.queue.any().input)
		} else {
			err = f.tryExplorersMutant(pick)
		}
		if err == nil {
			err = f.takeOffers()
		}
		if err != nil || !f.turn.fillsLimit() || f.turn.hasUsed(1) {
			return err
		}
	}
}

func (f *fuzzer) startExplorer() {
	mutator := f.mutator.Anew(f.random.Uint64())
	f.explorer = mutate.NewExplorer(mutator, f.target.mapSize, len(f.queue.entries), f.explorers)
	f.explorers++
}

func (f *fuzzer) seedExplorer(pick *entry, seed []byte) error {
	result, err := f.execute(seed, f.timeout)
	if err != nil {
		return err
	}
	f.explorer.AddSeed(seed, f.countsOf(result), f.costOf(result.Time))
	_, err = f.judge(seed, origin{pick, explorerStage}, result) // it may crash this time
	return err
}

func (f *fuzzer) tryExplorersMutant(pick *entry) error {
	if f.explorer.Advance() {
		f.variants.reset()
	}
	mutant, result, err := f.executeMutant(f.explorer.Mutator, pick, f.explorer.Donor())
	if err != nil {
		return err
	}
	f.explorer.Judge(f.countsOf(result), f.costOf(result.Time))
	_, err = f.judge(mutant, origin{pick, explorerStage}, result)
	return err
}

// countsOf returns the map of the run that has just ended, or nil if its input does not belong in a queue.
func (f *fuzzer) countsOf(result forkserver.Result) []byte {
	if result.Outcome != f.usual() {
		return nil
	}
	return f.target.Map()
}
