package setcover

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
)

// A toy is a corpus whose seeds are 64-bit strings.
type toy struct {
	seeds   []uint64
	lengths []uint32
}

func randomToy(random *rand.Rand) toy {
	var c toy
	for range 1 + random.IntN(40) {
		seed := random.Uint64()
		for range random.IntN(5) {
			seed &= random.Uint64()
		}
		c.seeds, c.lengths = append(c.seeds, seed), append(c.lengths, random.Uint32N(8))
	}
	return c
}

func (c toy) problem() *Problem {
	rows := make([][]uint32, len(c.seeds))
	for i, seed := range c.seeds {
		for ; seed != 0; seed &= seed - 1 {
			rows[i] = append(rows[i], uint32(bits.TrailingZeros64(seed))*1000)
		}
	}
	return New(rows, c.lengths)
}

func (c toy) union(chosen []int) (union uint64) {
	for _, i := range chosen {
		union |= c.seeds[i]
	}
	return union
}

func (c toy) Len() int { return len(c.seeds) }

func (c toy) Row(i int, _ []uint32) (row []uint32) {
	for _, other := range c.seeds {
		row = append(row, uint32(bits.OnesCount64(c.seeds[i]^other)))
	}
	return row
}

// plainGreedy is the textbook's; ties go to the first seed, or to the shortest.
func (c toy) plainGreedy(shortest bool) (chosen []int) {
	for {
		best, bestGain := 0, 0
		for i, seed := range c.seeds {
			gain := bits.OnesCount64(seed &^ c.union(chosen))
			if gain > bestGain || (gain == bestGain && shortest && c.lengths[i] < c.lengths[best]) {
				best, bestGain = i, gain
			}
		}
		if bestGain == 0 {
			return chosen
		}
		chosen = append(chosen, best)
	}
}

func TestMinimal(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		c := randomToy(random)
		p := c.problem()
		all, kept := c.union(p.all()), p.Minimal()
		if c.union(kept) != all || p.Covered(kept) != bits.OnesCount64(all) {
			t.Fatalf("%v: %v loses coverage", c, kept)
		}
		if got, want := p.greedy(nil, p.all(), p.shorter), c.plainGreedy(true); !slices.Equal(got, want) {
			t.Fatalf("%v: greedy chose %v, want %v", c, got, want)
		}
		if len(kept) > min(len(c.plainGreedy(true)), len(c.plainGreedy(false))) {
			t.Fatalf("%v: %v is larger than a plain greedy cover", c, kept)
		}
		for k, seed := range kept {
			rest := c.union(slices.Delete(slices.Clone(kept), k, k+1))
			for other := range c.seeds {
				if rest == all || (rest|c.seeds[other] == all && c.lengths[other] < c.lengths[seed]) {
					t.Fatalf("%v: in %v, %d is redundant or longer than %d", c, kept, seed, other)
				}
			}
		}
	}
}

func TestMinimalDropsGreedysFirstChoice(t *testing.T) {
	c := toy{[]uint64{0b011_110, 0b111_000, 0b000_111}, make([]uint32, 3)}
	if kept := c.problem().Minimal(); len(kept) != 2 || len(c.plainGreedy(true)) != 3 {
		t.Errorf("kept %v, greedy %v", kept, c.plainGreedy(true))
	}
}

func TestBudgetAndSpread(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 1000 {
		c, k := randomToy(random), 1+random.IntN(20)
		p, greedy := c.problem(), c.plainGreedy(true)
		budget := p.Budget(k)
		if p.Covered(budget) < p.Covered(greedy[:min(k, len(greedy))]) {
			t.Fatalf("%v: %v covers less than greedy's first %d", c, budget, k)
		}
		kept, farthest, radius := p.Spread(c, budget, k)
		distinct := slices.Compact(slices.Sorted(slices.Values(kept)))
		if len(kept) != min(k, c.Len()) || len(distinct) != len(kept) {
			t.Fatalf("%v: kept %v for k = %d", c, kept, k)
		}
		gap := func(seed int, kept []int) uint32 {
			nearest := uint32(65)
			for _, i := range kept {
				nearest = min(nearest, c.Row(seed, nil)[i])
			}
			return nearest
		}
		for n := len(budget); n <= len(kept); n++ {
			var widest uint32
			for seed := range c.seeds {
				widest = max(widest, gap(seed, kept[:n]))
			}
			if (n < len(kept) && gap(kept[n], kept[:n]) != widest) || (n == len(kept) && radius != widest) {
				t.Fatalf("%v: kept %v, radius %d; after %d seeds the widest gap is %d", c, kept, radius, n, widest)
			}
		}
		if (farthest < 0) != (len(kept) == c.Len()) ||
			(farthest >= 0 && (gap(farthest, kept) != radius || slices.Contains(kept, farthest))) {
			t.Fatalf("%v: kept %v, farthest %d at %d", c, kept, farthest, radius)
		}
	}
}
