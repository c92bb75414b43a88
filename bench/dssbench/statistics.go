package main

import (
	"slices"

	"github.com/aclements/go-moremath/stats"
)

// A summary is a median with its 95% confidence interval, which assumes no
// distribution. Under six values it is their whole range, and less sure.
type summary struct{ median, low, high float64 }

func summarize(values []float64) summary {
	sample := stats.Sample{Xs: slices.Sorted(slices.Values(values)), Sorted: true}
	median, low, high := stats.QuantileCI(len(values), 0.5, 0.95).SampleCI(sample)
	least, greatest := sample.Bounds()
	return summary{median, max(low, least), min(high, greatest)}
}

// compare returns the two-sided p-value of the Mann-Whitney U test, and Vargha
// and Delaney's A12: the chance that a trial of the arm beats one of the
// baseline, with a tie as half a win.
func compare(arm, baseline []float64) (p, a12 float64) {
	// The library's own two-sided test takes U's distribution to be symmetric.
	// With ties it is not, and p would be too small, even 0.
	less, err := stats.MannWhitneyUTest(arm, baseline, stats.LocationLess)
	greater, swappedErr := stats.MannWhitneyUTest(baseline, arm, stats.LocationLess)
	if err != nil || swappedErr != nil { // every value is the same
		return 1, 0.5
	}
	return min(2*min(less.P, greater.P), 1), less.U / float64(len(arm)*len(baseline))
}
