package main

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSummaryIsTheMedianAndItsOrderStatistics(t *testing.T) {
	upTo := func(n int) (values []float64) {
		for i := n; i > 0; i-- {
			values = append(values, float64(i))
		}
		return values
	}
	for n, want := range map[int]summary{
		1: {1, 1, 1}, 2: {1.5, 1, 2}, 5: {3, 1, 5}, 6: {3.5, 1, 6}, 10: {5.5, 2, 9}, 20: {10.5, 6, 15},
	} {
		got := summarize(upTo(n))
		if math.Abs(got.median-want.median) > 1e-9 || got.low != want.low || got.high != want.high {
			t.Errorf("1 to %d: got %#v, want %#v", n, got, want)
		}
	}
}

func wins(arm, baseline []float64) (u float64) {
	for _, a := range arm {
		for _, b := range baseline {
			if a > b {
				u++
			} else if a == b {
				u += 0.5
			}
		}
	}
	return u
}

// permutationP deals the values out in every possible way, and doubles the smaller tail.
func permutationP(arm, baseline []float64) float64 {
	all, observed := slices.Concat(arm, baseline), wins(arm, baseline)
	var below, above, total float64
	for deal := range uint(1) << len(all) {
		if bits.OnesCount(deal) != len(arm) {
			continue
		}
		var sides [2][]float64
		for i, value := range all {
			sides[deal>>i&1] = append(sides[deal>>i&1], value)
		}
		u := wins(sides[1], sides[0])
		if total++; u <= observed {
			below++
		}
		if u >= observed {
			above++
		}
	}
	return min(2*min(below, above)/total, 1)
}

func TestCompareAgreesWithCounting(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 300 {
		spread := []int{1, 3, 8, 1000}[round%4] // from all ties to none
		draw := func() (values []float64) {
			for range 1 + random.IntN(6) {
				values = append(values, float64(random.IntN(spread)))
			}
			return values
		}
		arm, baseline := draw(), draw()
		p, a12 := compare(arm, baseline)
		wantP, wantA12 := permutationP(arm, baseline), wins(arm, baseline)/float64(len(arm)*len(baseline))
		if math.Abs(p-wantP) > 1e-9 || math.Abs(a12-wantA12) > 1e-9 {
			t.Errorf("%v against %v: p %v and A12 %v, want %v and %v", arm, baseline, p, a12, wantP, wantA12)
		}
	}
}
