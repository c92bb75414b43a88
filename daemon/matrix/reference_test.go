package matrix

import (
	"cmp"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
)

const maxPosition = 1<<27 - 1

// naiveDistance merges two ascending rows.
func naiveDistance(a, b []uint32) uint32 {
	d := len(a) + len(b)
	for len(a) > 0 && len(b) > 0 {
		switch {
		case a[0] < b[0]:
			a = a[1:]
		case a[0] > b[0]:
			b = b[1:]
		default:
			a, b, d = a[1:], b[1:], d-2
		}
	}
	return uint32(d)
}

// nearest picks the neighbours out of a row of distances.
func nearest(row []uint32) []Neighbour {
	var all []Neighbour
	for seed, d := range row {
		if d > 0 && (len(all) < NeighbourCount || d < all[NeighbourCount-1].Distance) {
			all = append(all, Neighbour{uint32(seed), d})
			slices.SortStableFunc(all, func(a, b Neighbour) int { return cmp.Compare(a.Distance, b.Distance) })
		}
	}
	return all[:min(len(all), NeighbourCount)]
}

// check compares m with the paper's Algorithm 1 done from scratch, for the
// given seeds or else for all.
func check(t *testing.T, m *Matrix, rows [][]uint32, seeds ...int) {
	t.Helper()
	if m.Len() != len(rows) || len(m.Sums()) != len(rows) || len(m.Maxima()) != len(rows) {
		t.Fatalf("%d seeds, %d sums and %d maxima, want %d", m.Len(), len(m.Sums()), len(m.Maxima()), len(rows))
	}
	all := slices.Concat(rows...)
	slices.Sort(all)
	if want := len(slices.Compact(all)); m.Positions() != want {
		t.Fatalf("Positions() = %d, want %d", m.Positions(), want)
	}
	if seeds == nil {
		for i := range rows {
			seeds = append(seeds, i)
		}
	}
	var got []uint32
	for _, i := range seeds {
		want, sum := make([]uint32, len(rows)), uint64(0)
		for j := range rows {
			want[j] = naiveDistance(rows[i], rows[j])
			sum += uint64(want[j])
		}
		if m.Sums()[i] != sum || m.Maxima()[i] != slices.Max(want) {
			t.Fatalf("seed %d: sum %d and maximum %d, want %d and %d",
				i, m.Sums()[i], m.Maxima()[i], sum, slices.Max(want))
		}
		if got, want := m.Neighbours(i), nearest(want); !slices.Equal(got, want) {
			t.Fatalf("Neighbours(%d) = %v, want %v", i, got, want)
		}
		if got = m.Row(i, got); !slices.Equal(got, want) {
			t.Fatalf("Row(%d) = %v, want %v", i, got, want)
		}
		if !slices.Equal(m.Bits(i), rows[i]) {
			t.Fatalf("Bits(%d) = %v, want %v", i, m.Bits(i), rows[i])
		}
		for _, j := range seeds {
			if d := m.Distance(i, j); d != want[j] {
				t.Fatalf("Distance(%d, %d) = %d, want %d", i, j, d, want[j])
			}
		}
	}
}

// randomRow draws each position of pool with probability p.
func randomRow(rng *rand.Rand, pool []uint32, p float64) []uint32 {
	var row []uint32
	for _, position := range pool {
		if rng.Float64() < p {
			row = append(row, position)
		}
	}
	return row
}

func span(lo, hi uint32) []uint32 {
	row := make([]uint32, hi-lo)
	for i := range row {
		row[i] = lo + uint32(i)
	}
	return row
}

func addInRandomBatches(rng *rand.Rand, m *Matrix, rows [][]uint32) {
	for len(rows) > 0 {
		n := min(len(rows), rng.IntN(1<<rng.IntN(11)+1))
		m.Add(rows[:n]...)
		rows = rows[n:]
		for range rng.IntN(3) {
			m.ExtendIndex()
		}
	}
}

func addOneByOne(m *Matrix, rows [][]uint32) {
	for _, row := range rows {
		m.Add(row)
		if m.WantsIndex() {
			m.ExtendIndex()
		}
	}
}

// rounds is how often a property is tried: less often under emulation.
func rounds(n uint64) uint64 {
	if testing.Short() {
		return max(1, n/10)
	}
	return n
}

const familyPositions = 256

// family returns seeds that each differ from a parent in a few positions, or in
// none. Low positions change often and high ones seldom, so that the index has
// both columns and lists. Runs of children make the tree deep.
func family(rng *rand.Rand, n int) []Seed {
	seeds := []Seed{{randomRow(rng, span(0, familyPositions), 0.5), -1}}
	for i := 1; i < n; i++ {
		parent := i - 1
		if i/200%2 == 0 {
			parent = rng.IntN(i)
		}
		row := slices.Clone(seeds[parent].Positions)
		for range rng.IntN(6) {
			position := rng.Uint32N(1 + rng.Uint32N(familyPositions))
			if at, found := slices.BinarySearch(row, position); found {
				row = slices.Delete(row, at, at+1)
			} else {
				row = slices.Insert(row, at, position)
			}
		}
		if rng.IntN(500) == 0 {
			row = randomRow(rng, span(0, familyPositions), 0.1)
		}
		seeds = append(seeds, Seed{row, parent})
	}
	return seeds
}

func rowsOf(seeds []Seed) (rows [][]uint32) {
	for _, seed := range seeds {
		rows = append(rows, seed.Positions)
	}
	return rows
}

// checkFamily checks the scores of every seed, and the rows of a few.
func checkFamily(t *testing.T, m *Matrix, seeds []Seed) {
	t.Helper()
	n := len(seeds)
	check(t, m, rowsOf(seeds), 0, n/2, n-1)
	masks := make([][familyPositions / 64]uint64, n)
	for i, seed := range seeds {
		for _, p := range seed.Positions {
			masks[i][p/64] |= 1 << (p % 64)
		}
	}
	row := make([]uint32, n)
	for i := 0; i < n; i += int(100 / rounds(100)) {
		sum := uint64(0)
		for j := range masks {
			row[j] = 0
			for w, word := range &masks[j] {
				row[j] += uint32(bits.OnesCount64(word ^ masks[i][w]))
			}
			sum += uint64(row[j])
		}
		if m.Sums()[i] != sum || m.Maxima()[i] != slices.Max(row) || !slices.Equal(m.Neighbours(i), nearest(row)) {
			t.Fatalf("seed %d: sum %d, maximum %d and neighbours %v, want %d, %d and %v",
				i, m.Sums()[i], m.Maxima()[i], m.Neighbours(i), sum, slices.Max(row), nearest(row))
		}
	}
}

// familySize is enough for several batches, or little for emulation.
func familySize() int {
	if testing.Short() {
		return stripSeeds + 100
	}
	return 2*batchSeeds + 2*stripSeeds + 3
}
