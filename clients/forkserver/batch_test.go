package forkserver

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/dsssched/dsssched/testdata/testenv"
)

// The installed runtime stops itself after each run, and sid's uses a futex.
func TestABatchGivesWhatSingleRunsGive(t *testing.T) {
	t.Parallel()
	for _, afl := range []testenv.AFL{testenv.InstalledAFL, testenv.SidAFL} {
		target := afl.Target(t, "testdata/targets/maze.c", "-DPERSISTENT")
		launch := func(batches bool) *Server {
			options := Options{Command: []string{target}, Batches: batches, StartTimeout: time.Minute}
			s, err := Start(t.Context(), options)
			testenv.Must(t, err)
			t.Cleanup(func() { s.Close() })
			return s
		}
		batched, single := launch(true), launch(false)
		inputs := bytes.Fields([]byte("hello FUxx FUZ! F FUZ! FUZ! FUxx"))
		inputs = append(inputs, slices.Repeat(bytes.Fields([]byte("hello FUxx F")), 400)...) // past the end of its loop
		longest := 0
		for len(inputs) > 0 {
			results, err := batched.RunBatch(inputs, time.Minute)
			testenv.Must(t, err)
			longest = max(longest, len(results))
			for i, result := range results {
				want, err := single.Run(inputs[i], time.Minute)
				testenv.Must(t, err)
				batched.Recall(result)
				if result.Outcome != want.Outcome || !slices.Equal(batched.Map(), single.Map()) {
					t.Fatalf("%s: %q gives %v, and alone %v; or the maps differ", afl, inputs[i], result, want)
				}
			}
			inputs = inputs[len(results):]
		}
		if longest < 2 || single.BatchSize() != 1 {
			t.Errorf("%s: the longest batch had %d inputs, and %d are run unasked", afl, longest, single.BatchSize())
		}
	}
}
