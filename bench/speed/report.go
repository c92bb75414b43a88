package main

import (
	"fmt"
	"math"
	"slices"
)

// A series is one measurement from each round. Times are in nanoseconds.
type series []float64

func (s series) quantile(q float64) float64 {
	return slices.Sorted(slices.Values(s))[int(math.Ceil(q*float64(len(s))))-1]
}

func (s series) median() float64 { return s.quantile(0.5) }

func (s series) sum() (total float64) {
	for _, v := range s {
		total += v
	}
	return total
}

func (s series) times(factor float64) series {
	scaled := make(series, len(s))
	for i, v := range s {
		scaled[i] = v * factor
	}
	return scaled
}

// over divides round by round, so that a disturbance that hit both cancels.
func (s series) over(divisors series) series {
	ratios := make(series, len(s))
	for i, v := range s {
		ratios[i] = v / divisors[i]
	}
	return ratios
}

// rate turns the times that so many bytes took into GB/s.
func (s series) rate(bytes int) series {
	return slices.Repeat(series{float64(bytes)}, len(s)).over(s)
}

func (s series) format(unit string) string {
	text := significant(s.median()) + unit
	if len(s) > 1 {
		text += fmt.Sprintf(" (%s-%s)", significant(s.quantile(0.1)), significant(s.quantile(0.9)))
	}
	return text
}

func significant(v float64) string {
	decimals := 0
	if v > 0 && !math.IsInf(v, 1) {
		decimals = max(0, 2-int(math.Floor(math.Log10(v))))
	}
	return fmt.Sprintf("%.*f", decimals, v)
}

const (
	milliseconds = 1e-6
	seconds      = 1e-9
	mebibytes    = 1.0 / (1 << 20)
)

func show(label string, s series, unit string) {
	fmt.Printf("  %-52s %s\n", label, s.format(unit))
}

func showAtLeast(label string, s series, unit string, target float64) {
	showTarget(label, s, unit, fmt.Sprint("at least ", target), s.median() >= target)
}

func showAtMost(label string, s series, unit string, target float64) {
	showTarget(label, s, unit, fmt.Sprint("at most ", target), s.median() <= target)
}

func showTarget(label string, s series, unit, target string, met bool) {
	verdict := "MISSED"
	if met {
		verdict = "met"
	}
	fmt.Printf("  %-52s %-28s %s: %s%s\n", label, s.format(unit), verdict, target, unit)
}
