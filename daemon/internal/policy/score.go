package policy

// A score writes a whole number for each seed into keys, and returns the divisor
// that makes scores of them.
type score func(seeds Seeds, keys []float64) (divisor float64)

var scores = map[string]score{"avg": average, "max": maximum}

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
