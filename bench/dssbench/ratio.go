package main

import (
	"math"

	"github.com/aclements/go-moremath/stats"
)

const (
	// leastCount stands for a count of 0, which has no logarithm.
	leastCount = 0.5
	// leastTrials is the fewest that give an interval. Two trials agree too often by chance.
	leastTrials = 3
)

// A ratio compares the geometric means of an arm's trials and of the baseline's.
type ratio struct {
	Value float64 `json:"value"`
	// Interval is the 95% one, or nil if there are too few trials.
	Interval *interval `json:"interval"`
}

type interval struct {
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// A pairing holds one count for each trial of an arm and of its baseline, on one target.
type pairing struct{ arm, baseline []float64 }

// logMoments returns the mean of the counts' logarithms, and the variance of that mean.
func logMoments(counts []float64) (mean, variance float64) {
	logs := make([]float64, len(counts))
	for i, count := range counts {
		logs[i] = math.Log(max(count, leastCount))
	}
	mean = stats.Mean(logs)
	// Counts that all agree are still known only to the nearest whole number.
	rounding := math.Exp(-2*mean) / 12
	return mean, max(stats.Variance(logs), rounding) / float64(len(counts))
}

// estimateRatio returns the geometric mean of the pairings' ratios. The interval is Welch's on
// the logarithms, with Satterthwaite's degrees of freedom. A bootstrap of five trials would be too narrow.
func estimateRatio(pairings ...pairing) ratio {
	var difference, variance, spread float64
	fewest := math.MaxInt
	add := func(counts []float64, sign float64) {
		mean, meanVariance := logMoments(counts)
		difference += sign * mean
		variance += meanVariance
		spread += meanVariance * meanVariance / float64(len(counts)-1)
		fewest = min(fewest, len(counts))
	}
	for _, p := range pairings {
		add(p.arm, 1)
		add(p.baseline, -1)
	}
	targets := float64(len(pairings))
	r := ratio{Value: math.Exp(difference / targets)}
	if fewest >= leastTrials {
		margin := stats.InvCDF(stats.TDist{V: variance * variance / spread})(0.975) * math.Sqrt(variance)
		r.Interval = &interval{math.Exp((difference - margin) / targets), math.Exp((difference + margin) / targets)}
	}
	return r
}
