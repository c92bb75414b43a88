package main

import (
	"testing"

	"github.com/dsssched/dsssched/shmproto/status"
)

func TestTrialsThatDoNotCountAsSteered(t *testing.T) {
	steered := func(seconds float64, fuzzers ...status.Fuzzer) status.Campaign {
		return status.Campaign{Activity: status.Activity{FuzzingSeconds: 8, SteeredSeconds: seconds}, Fuzzers: fuzzers}
	}
	faulty := status.Fuzzer{Name: "main", Fault: "ignores picks"}
	for want, campaigns := range map[steering][]status.Campaign{
		{75, ""}: {steered(8), steered(4)},
		{12.5, "only 12.5% of the fuzzing time went to its picks"}: {steered(1)},
		{100, "main ignores picks"}:                                {steered(8, faulty)},
		{0, "the fuzzer never attached"}:                           nil,
	} {
		if got := judgeSteering(campaigns); *got != want {
			t.Errorf("got %v, want %v", *got, want)
		}
	}
}
