package main

import (
	"math"
	"math/rand/v2"
	"testing"
)

// The margins are from a table of Student's t: 4.302653, 2.776445 and 2.306004 at 2, 4 and 8 degrees of freedom.
func TestRatioAgreesWithTheTTable(t *testing.T) {
	counts := func(logs ...float64) (values []float64) {
		for _, log := range logs {
			values = append(values, math.Exp(10+log))
		}
		return values
	}
	alike := pairing{counts(1, 2, 3), counts(0, 1, 2)}
	further := pairing{counts(5, 6, 7), counts(1, 2, 3)}
	for name, c := range map[string]struct {
		pairings    []pairing
		log, margin float64
	}{
		"equal spreads":     {[]pairing{alike}, 1, 2.776445 * math.Sqrt(2.0/3)},
		"a steady baseline": {[]pairing{{counts(1, 2, 3), counts(5, 5, 5)}}, -3, 4.302653 * math.Sqrt(1.0/3)},
		"two targets":       {[]pairing{alike, further}, 2.5, 2.306004 * math.Sqrt(4.0/3) / 2},
	} {
		r := estimateRatio(c.pairings...)
		for _, pair := range [][2]float64{
			{r.Value, c.log}, {r.Interval.Low, c.log - c.margin}, {r.Interval.High, c.log + c.margin},
		} {
			if math.Abs(math.Log(pair[0])-pair[1]) > 1e-4 {
				t.Errorf("%s: got %v, want %v", name, pair[0], math.Exp(pair[1]))
			}
		}
	}
}

func TestZeroCountsAsAHalf(t *testing.T) {
	none := []float64{0, 0, 0}
	r := estimateRatio(pairing{[]float64{8, 8, 8}, none}, pairing{none, none})
	if math.Abs(r.Value-4) > 1e-9 || !(r.Interval.Low < 4 && r.Interval.High < 100) {
		t.Errorf("16 and 1 gave %v, %v", r.Value, r.Interval)
	}
	if r := estimateRatio(pairing{[]float64{1, 1, 1}, none}); r.outcome() != unclear {
		t.Errorf("one edge in each of three trials gave %v, %v", r.Value, r.Interval)
	}
}

func TestIntervalsHoldTheTruthInSimulation(t *testing.T) {
	const rounds = 2000
	random := rand.New(rand.NewPCG(1, 2))
	logNormal := func(median, spread float64) func() float64 {
		return func() float64 { return math.Round(median * math.Exp(spread*random.NormFloat64())) }
	}
	jumping := func() float64 { return float64(20 + random.IntN(5) + 300*random.IntN(2)) }
	mostlyNone := func() float64 { return math.Floor(random.ExpFloat64()) }
	for name, c := range map[string]struct {
		arm, baseline   func() float64
		trials, targets int
		truth, most     float64
	}{
		"log-normal":      {logNormal(230, 0.6), logNormal(100, 0.6), 5, 1, 2.3, 0.975},
		"unequal spreads": {logNormal(230, 0.9), logNormal(100, 0.2), 5, 1, 2.3, 0.975},
		"four targets":    {logNormal(230, 0.9), logNormal(100, 0.4), 5, 4, 2.3, 0.975},
		"three trials":    {logNormal(230, 0.6), logNormal(100, 0.6), 3, 1, 2.3, 0.985},
		"breakthroughs":   {jumping, jumping, 5, 1, 1, 1},
		"mostly none":     {mostlyNone, mostlyNone, 5, 1, 1, 1},
	} {
		random = rand.New(rand.NewPCG(1, 2))
		held := 0.0
		for range rounds {
			pairings := make([]pairing, c.targets)
			for i := range pairings {
				for range c.trials {
					pairings[i].arm = append(pairings[i].arm, c.arm())
					pairings[i].baseline = append(pairings[i].baseline, c.baseline())
				}
			}
			if r := estimateRatio(pairings...); r.Interval.Low <= c.truth && c.truth <= r.Interval.High {
				held++
			}
		}
		if share := held / rounds; share < 0.93 || share > c.most {
			t.Errorf("%s: the interval held the truth in %.1f%% of the rounds", name, 100*share)
		}
	}
}
