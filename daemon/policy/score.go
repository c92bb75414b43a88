package policy

import "math/rand/v2"

// A score writes a whole number for each seed into keys, and returns the divisor
// that makes scores of them.
type score func(seeds Seeds, keys []float64) (divisor float64)

var scores = map[string]score{"avg": average, "max": maximum, "flat": flat, "random": shuffled}

// average is equation 1 of the paper; a lone seed scores 0.
func average(seeds Seeds, keys []float64) float64 {
	for i, sum := range seeds.Sums[:len(keys)] {
		keys[i] = float64(int64(sum)) // exact below 2^53; the signed conversion is one instruction
	}
	return float64(max(len(keys)-1, 1))
}

// maximum is equation 2 of the paper.
func maximum(seeds Seeds, keys []float64) float64 {
	for i, farthest := range seeds.Maxima[:len(keys)] {
		keys[i] = float64(farthest)
	}
	return 1
}

// flat is a control that ignores coverage: flat/norm is shortest first, and flat/none
// the order of arrival.
func flat(_ Seeds, keys []float64) float64 {
	for i := range keys {
		keys[i] = 1
	}
	return 1
}

// shuffled is a control too: a score below 1 that depends only on the seed's number.
func shuffled(_ Seeds, keys []float64) float64 {
	const bits = 53
	var source rand.PCG
	for i := range keys {
		source.Seed(uint64(i), 0)
		keys[i] = float64(source.Uint64() >> (64 - bits))
	}
	return 1 << bits
}
