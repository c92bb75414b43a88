package policy

import (
	"math"
	"math/big"
	"math/bits"
	"sort"
	"strconv"
)

// A selector brings length into a scored ranking, and sets every seed's eligibility.
type selector func(lengths []uint32, r *Ranking)

func parseSelector(name string) (selector, bool) {
	switch name {
	case "norm":
		return perByte, true
	case "none":
		return everySeed, true
	}
	// The float only vets the spelling and the size; λ itself is the decimal as typed.
	if rough, err := strconv.ParseFloat(name, 64); err != nil || math.IsInf(rough, 0) || math.IsNaN(rough) {
		return nil, false
	}
	lambda, ok := new(big.Rat).SetString(name)
	return func(lengths []uint32, r *Ranking) { shortSeeds(lambda, lengths, r) }, ok
}

func everySeed(_ []uint32, r *Ranking) {
	if len(r.Eligible) == 0 {
		return
	}
	r.Eligible[0] = true
	for filled := 1; filled < len(r.Eligible); filled *= 2 { // runs at every insert: copy is many times a byte loop
		copy(r.Eligible[filled:], r.Eligible[:filled])
	}
}

// perByte is the paper's norm selector. An empty input counts as one byte.
func perByte(lengths []uint32, r *Ranking) {
	keys := r.Keys[:len(lengths)]
	for i, length := range lengths {
		keys[i] /= float64(max(length, 1))
	}
	everySeed(lengths, r)
}

// shortSeeds is the paper's λ selector: only seeds shorter than μ + λσ are
// eligible. The paper does not say what happens if none is; then all are.
func shortSeeds(lambda *big.Rat, lengths []uint32, r *Ranking) {
	bound, some := lengthBound(lambda, lengths), false
	for i, length := range lengths {
		r.Eligible[i] = int(length) < bound
		some = some || r.Eligible[i]
	}
	if !some {
		everySeed(lengths, r)
	}
}

// lengthBound returns the least length that is not below μ + λσ. It works in whole
// numbers, because small corpora often have a length exactly on the bound.
func lengthBound(lambda *big.Rat, lengths []uint32) int {
	var sum, squaresHigh, squaresLow uint64
	for _, length := range lengths {
		var carry uint64
		sum += uint64(length)
		squaresLow, carry = bits.Add64(squaresLow, uint64(length)*uint64(length), 0)
		squaresHigh += carry
	}
	n, total := big.NewInt(int64(len(lengths))), new(big.Int).SetUint64(sum)
	spread := new(big.Int).SetUint64(squaresHigh) // becomes (nσ)² = nΣx² − (Σx)²
	spread.Lsh(spread, 64).Add(spread, new(big.Int).SetUint64(squaresLow)).Mul(spread, n)
	spread.Sub(spread, new(big.Int).Mul(total, total))

	// With λ = p/q, x ≥ μ + λσ is q(nx − Σx) ≥ p·nσ; x·|x| removes the root and keeps the order.
	right := new(big.Int).Mul(signedSquare(lambda.Num()), spread)
	return sort.Search(math.MaxUint32+1, func(x int) bool {
		left := big.NewInt(int64(x))
		left.Mul(left, n).Sub(left, total).Mul(left, lambda.Denom())
		return signedSquare(left).Cmp(right) >= 0
	})
}

func signedSquare(x *big.Int) *big.Int {
	square := new(big.Int).Abs(x)
	return square.Mul(square, x)
}
