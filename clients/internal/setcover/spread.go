package setcover

import (
	"math"
	"slices"
)

// Distances is the part of a distance matrix that Spread needs.
type Distances interface {
	Len() int
	Row(i int, dst []uint32) []uint32
}

// Spread extends kept to k seeds, or to all, each time by the seed farthest from
// every kept one; of equals it takes the shortest. It also returns the seed that
// would be next, or -1, and that seed's distance to the nearest kept one.
func (p *Problem) Spread(distances Distances, kept []int, k int) (_ []int, farthest int, radius uint32) {
	const isKept = -1
	nearest := slices.Repeat([]int64{math.MaxUint32}, distances.Len())
	var row []uint32
	keep := func(seed int) {
		row = distances.Row(seed, row)
		for other, d := range row {
			nearest[other] = min(nearest[other], int64(d))
		}
		nearest[seed] = isKept
	}
	for _, seed := range kept {
		keep(seed)
	}
	for len(kept) < len(nearest) {
		farthest = 0
		for seed, d := range nearest {
			if d > nearest[farthest] || (d == nearest[farthest] && p.shorter(seed, farthest) < 0) {
				farthest = seed
			}
		}
		if len(kept) >= k {
			return kept, farthest, uint32(nearest[farthest])
		}
		kept = append(kept, farthest)
		keep(farthest)
	}
	return kept, -1, 0
}
