package main

import (
	"regexp"
	"testing"
	"time"

	"github.com/dsssched/dsssched/testdata/testenv"
)

// found makes a series with the given new edges, beyond a start of 1000.
func found(a arm, newEdges ...int) series {
	s := series{arm: a}
	for _, n := range newEdges {
		s.trials = append(s.trials, result{
			Edges: 1000 + n, NewEdgeTimes: make([]float64, n), ExecsPerSecond: 500, Crashes: 3, Bugs: []sighting{{}},
		})
	}
	return s
}

var (
	stock  = arm{name: "afl", baseline: true}
	stockZ = arm{name: "afl-z", baseline: true}
	ours   = arm{name: "afl+auto"}
)

func TestVerdicts(t *testing.T) {
	adrift := found(ours, 200, 210, 220)
	adrift.trials[1].Steering = &steering{Failure: "the fuzzer never attached"}
	late := found(ours, 200, 210, 220)
	late.trials[0] = result{}
	baseline := found(stockZ, 80, 100, 125)
	for _, test := range []struct {
		arm, baseline series
		outcome       outcome
		text          string
	}{
		{found(ours, 320, 400, 500), baseline, helps,
			"On ./target, dsssched found 4.0 times the new edges of afl-fuzz -z (95% interval 2.4 to 6.6), " +
				"in 3 trials of 2m0s: it helps. The medians were 400 and 100 new edges."},
		{found(ours, 16, 20, 25), baseline, hurts,
			"On ./target, dsssched found 0.20 times the new edges of afl-fuzz -z (95% interval 0.12 to 0.33), " +
				"in 3 trials of 2m0s: it hurts. The medians were 20 and 100 new edges."},
		{found(ours, 96, 120, 150), baseline, unclear,
			"On ./target, dsssched found 1.20 times the new edges of afl-fuzz -z (95% interval 0.72 to 2.0), " +
				"in 3 trials of 2m0s: no difference could be shown: run more trials. " +
				"The medians were 120 and 100 new edges."},
		{found(ours, 900, 900), baseline, tooFewTrials,
			"On ./target, dsssched found 9.0 times the new edges of afl-fuzz -z, in 2 trials of 2m0s: " +
				"that is too few to judge: run at least 3 trials. The medians were 900 and 100 new edges."},
		{found(ours, 0), found(stock, 0), nothingFound,
			"On ./target, neither dsssched nor afl-fuzz found anything new, in 1 trial of 2m0s: try a longer --time."},
		{adrift, baseline, notSteered,
			"On ./target there is no verdict on dsssched: the daemon did not steer in 1 of 3 trials of afl+auto " +
				"(the fuzzer never attached)."},
		{late, baseline, notStarted,
			"On ./target there is no verdict on dsssched: 1 of 3 trials of afl+auto ended with no fuzzer_stats " +
				"or no coverage; if the fuzzer was still starting up, try a longer --time."},
	} {
		c, want := contest{arm: test.arm, baseline: test.baseline}, verdict{test.outcome, test.text}
		c.target.title = "./target"
		if got := c.verdict(2 * time.Minute); got != want {
			t.Errorf(" got %v\nwant %v", got, want)
		}
		if got := overallVerdict([]contest{c, c}); got.Outcome != want.Outcome {
			t.Errorf("over two such targets: %v, want %s", got, want.Outcome)
		}
	}
}

func TestEachTargetHasItsBetterBaseline(t *testing.T) {
	e := experiment{options: options{length: time.Minute, grow: time.Hour}, arms: []arm{stock, stockZ, ours}}
	on := func(name string, all ...series) measurements {
		return measurements{target{name: name, title: name}, start{Inputs: 7}, all}
	}
	f := e.analyse([]measurements{
		on("one", found(stock, 80, 100, 125), found(stockZ, 16, 20, 25), found(ours, 320, 400, 500)),
		on("two", found(stock, 0, 0, 0), found(stockZ, 16, 20, 25), found(ours, 16, 20, 25)),
		on("three", found(ours, 5)),
	})
	testenv.ExpectText(t, regexp.MustCompile(` +`).ReplaceAllString(f.text(), " "),
		"Trials of 1m0s from a corpus grown for 1h0m0s.",
		"one starts with 7 inputs and 0 edges; its baseline is afl, the better of afl and afl-z.",
		"two starts with 7 inputs and 0 edges; its baseline is afl-z,",
		"three starts with 7 inputs and 0 edges; no trial of its baseline is complete yet.",
		"one afl 3 100 [80, 125] 1100 [1080, 1125]\n",
		"one afl+auto 3 400 [320, 500] 4.00 [2.41, 6.63] 0.100 1.00 1400 [1320, 1500] 1.275 [",
		"one afl+auto 500 [500, 500] 1.00 [1.00, 1.00] 3.0 1.0 1.00 [",
		"geometric mean afl+auto 2.00 [1.49, 2.69] 1.129 [",
		"Over the 2 targets, dsssched found 2.0 times the new edges of the better baseline "+
			"(95% interval 1.49 to 2.7), as a geometric mean: it helps.",
	)
	if loser := f.Targets[0].Arms[1]; loser.Verdict != nil || len(f.Means) != 1 {
		t.Errorf("a baseline was judged: %+v, %+v", loser.Verdict, f.Means)
	}
}
