package fuzzer

import (
	"bytes"
	"testing"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// A repeatable run has no batches, so this one is not.
func TestACrashInABatchIsBlamedOnItsOwnMutant(t *testing.T) {
	options := repeatable(t, maze(t, persistent), 0, "FUZ?")
	options.RandomSeed = nil
	f := opened(t, options)
	e := f.queue.entries[0]
	f.aim(e)
	for crashes := 0; crashes < 5; {
		mutant, result, err := f.executeMutant(f.mutator, e, []byte("FUZ!"))
		testenv.Must(t, err)
		crashed := result.Outcome == forkserver.Crashed
		if crashed != bytes.HasPrefix(mutant, []byte("FUZ!")) {
			t.Fatalf("%q has %v", mutant, result.Outcome)
		}
		if crashed {
			crashes++
		}
	}
	if f.target.BatchSize() == 1 {
		t.Error("the target takes no batches")
	}
}
