package main

import (
	"context"
	"fmt"

	"github.com/dsssched/dsssched/shmproto/status"
)

// leastSteered is the percentage below which a trial measures the fuzzer's own order more than ours.
const leastSteered = 50

// steering is what the daemon's status says of a trial as it ends.
type steering struct {
	Percent float64 // of the fuzzing time that went to the daemon's picks
	Failure string  // why the trial does not count as steered, if so
}

func askSteering(ctx context.Context, socket string) *steering {
	document, _, err := status.Query(ctx, socket)
	if err != nil {
		return &steering{Failure: "its status could not be read: " + err.Error()}
	}
	return judgeSteering(document.Campaigns)
}

func judgeSteering(campaigns []status.Campaign) *steering {
	var all status.Activity
	var fault string
	for _, c := range campaigns {
		all.Add(c.Activity)
		for _, f := range c.Fuzzers {
			if f.Fault != "" {
				fault = fmt.Sprintf("%s %s", f.Name, f.Fault)
			}
		}
	}
	s := &steering{Percent: 100 * all.SteeredShare, Failure: fault}
	switch {
	case fault != "":
	case len(campaigns) == 0:
		s.Failure = "the fuzzer never attached"
	case s.Percent < leastSteered:
		s.Failure = fmt.Sprintf("only %.1f%% of the fuzzing time went to its picks", s.Percent)
	}
	return s
}
