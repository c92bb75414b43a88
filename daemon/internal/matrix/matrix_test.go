package matrix

import (
	"cmp"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync"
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
			t.Fatalf("seed %d: sum %d and maximum %d, want %d and %d", i, m.Sums()[i], m.Maxima()[i], sum, slices.Max(want))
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
	}
}

// rounds is how often a property is tried: less often under emulation.
func rounds(n uint64) uint64 {
	if testing.Short() {
		return max(1, n/10)
	}
	return n
}

func TestRandomOrderMatchesAlgorithm1(t *testing.T) {
	for seed := range rounds(30) {
		rng := rand.New(rand.NewPCG(seed, 1))
		pool := []uint32{0, maxPosition}
		for range rng.IntN(200) {
			pool = append(pool, rng.Uint32N(1<<rng.IntN(28)))
		}
		slices.Sort(pool)
		pool = slices.Compact(pool)
		rows := [][]uint32{nil, pool, pool}
		for range rng.IntN(80) {
			rows = append(rows, randomRow(rng, pool, rng.Float64()))
		}
		for _, memory := range []int64{0, 500, 1 << 30} {
			rng.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
			m, half := New(memory), rng.IntN(len(rows))
			addInRandomBatches(rng, m, rows[:half])
			check(t, m, rows[:half])
			addInRandomBatches(rng, m, rows[half:])
			check(t, m, rows)
			if kept := m.recent.kept(); kept > memory {
				t.Fatalf("single distances take %d bytes, over the limit of %d", kept, memory)
			}
		}
	}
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

func TestEveryWayOfAddingGivesTheSameScores(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	seeds := family(rng, familySize())
	rows := rowsOf(seeds)
	oneByOne := func(m *Matrix) {
		for _, row := range rows {
			m.Add(row)
		}
	}
	for name, add := range map[string]func(*Matrix){
		"all at once":                   func(m *Matrix) { m.AddSeeds(seeds) },
		"in random batches":             func(m *Matrix) { addInRandomBatches(rng, m, rows) },
		"one by one":                    oneByOne,
		"one by one, with lists":        func(m *Matrix) { m.plainLimit = 0; oneByOne(m) },
		"in random batches, with lists": func(m *Matrix) { m.plainLimit = 0; addInRandomBatches(rng, m, rows) },
		"without an index":              func(m *Matrix) { m.Shrink(0); oneByOne(m) },
	} {
		t.Run(name, func(t *testing.T) {
			m := New(1 << 20)
			add(m)
			checkFamily(t, m, seeds)
			if n := uint64(len(seeds)); m.Pairs() != n*(n-1)/2 {
				t.Errorf("%d pairs of %d seeds", m.Pairs(), n)
			}
			if deepest := slices.MaxFunc(m.tree.nodes, func(a, b node) int { return cmp.Compare(a.depth, b.depth) }); deepest.depth != maxDepth {
				t.Errorf("the tree is %d deep, but its long runs should reach the limit of %d", deepest.depth, maxDepth)
			}
		})
	}
}

// Each worker starts in the middle of the tree.
func TestWorkersShareASweep(t *testing.T) {
	seeds := family(rand.New(rand.NewPCG(3, 3)), familySize())
	old, batch := rowsOf(seeds[:len(seeds)-100]), rowsOf(seeds[len(seeds)-100:])
	m, s := New(0), new(sweeper)
	m.Add(old...)
	s.batch.fill(m, batch)
	m.scores.grow(len(batch))
	s.compareWithOld(m, 7)
	s.compareAndStore(m)
	checkFamily(t, m, seeds)
}

func TestRestoreComputesNoPairAgain(t *testing.T) {
	seeds := family(rand.New(rand.NewPCG(4, 4)), familySize())
	saved := len(seeds) - 50
	before := New(0)
	before.AddSeeds(seeds[:saved])

	m := Restore(0, before.Scores())
	m.AddSeeds(seeds[:100])
	m.Add(rowsOf(seeds[100:saved])...)
	if renewed := m.Renewed(); m.Pairs() != 0 || len(renewed) != 0 {
		t.Errorf("restoring computed %d pairs and renewed %v", m.Pairs(), renewed)
	}
	m.AddSeeds(seeds[saved:])
	checkFamily(t, m, seeds)

	// One call may hold the last known seeds and the first new ones.
	m = Restore(0, before.Scores())
	m.AddSeeds(seeds)
	checkFamily(t, m, seeds)
	if n := uint64(len(seeds)); before.Pairs()+m.Pairs() != n*(n-1)/2 {
		t.Errorf("%d pairs before and %d after, of %d seeds", before.Pairs(), m.Pairs(), n)
	}
}

func TestRenewedNamesExactlyTheChangedLists(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 5))
	m := New(0)
	for rows := rowsOf(family(rng, 600)); len(rows) > 0; {
		n := min(len(rows), 1+rng.IntN(2*leastBatch))
		before := append(m.Scores().Neighbours, make([][NeighbourCount]Neighbour, n)...)
		m.Add(rows[:n]...)
		rows = rows[n:]
		var want []uint32
		for seed, list := range m.Scores().Neighbours {
			if list != before[seed] {
				want = append(want, uint32(seed))
			}
		}
		if got := m.Renewed(); !slices.Equal(got, want) {
			t.Fatalf("at %d seeds, Renewed() = %v, want %v", m.Len(), got, want)
		}
	}
}

// Rows extend the index, so this matters under the race detector.
func TestReadersRunTogether(t *testing.T) {
	rows := rowsOf(family(rand.New(rand.NewPCG(6, 6)), familySize()))
	m := New(0)
	m.Add(rows...)
	var readers sync.WaitGroup
	for i := range 20 {
		readers.Go(func() {
			want := naiveDistance(rows[i], rows[500])
			if m.Row(i, nil)[500] != want || m.Distance(i, 500) != want || m.Bytes() == 0 {
				t.Errorf("wrong distance from %d to 500", i)
			}
		})
	}
	readers.Wait()
	if x := &m.index; x.seeds != len(rows) || len(x.lines) == 0 || x.listed == 0 {
		t.Errorf("the index has %d of %d seeds, %d lines of columns and %d changes in lists", x.seeds, len(rows), len(x.lines), x.listed)
	}
}

func TestDistancesAndGapsBeyondSixteenBits(t *testing.T) {
	if testing.Short() {
		t.Skip("slow under emulation, and about no kernel")
	}
	rows := [][]uint32{nil, span(0, 3*stride), span(0, stride), span(60000, 70000)}
	for i := range uint32(leastBatch) {
		rows = append(rows, []uint32{i % 3, stride - 2 + i%7, 2*stride + i}, []uint32{2*stride - 2 + i})
	}
	m := New(1 << 20)
	m.Add(rows[:leastBatch]...)
	m.Add(rows[leastBatch : 2*leastBatch]...)
	m.Add(rows[2*leastBatch:]...)
	check(t, m, rows, 0, 1, 6, 9, len(rows)-1)
}

func TestRowsAreNotRetained(t *testing.T) {
	m, row := New(0), []uint32{1, 2, 3}
	m.Add(row)
	row[2] = 9
	m.Add(row)
	check(t, m, [][]uint32{{1, 2, 3}, {1, 2, 9}})
}

func TestMemoryFollowsWhatWasHit(t *testing.T) {
	m := New(0)
	m.Shrink(0)
	m.Add([]uint32{0, 1 << 26, maxPosition})
	if m.Bytes() > 64<<10 {
		t.Errorf("three far-flung positions take %d bytes", m.Bytes())
	}

	scattered := span(1, 1000)
	for i := range scattered {
		scattered[i] <<= leafBits
	}
	before := m.Bytes()
	m.Add(scattered)
	if grown, most := m.Bytes()-before, MostGrowth(len(scattered)); grown > most || grown < most/2 {
		t.Errorf("the worst seed takes %d bytes, and MostGrowth says %d", grown, most)
	}
}

// No hint is given, and a third of the seeds are equal to an earlier one.
func TestMemoryFollowsTheDifference(t *testing.T) {
	const length, seeds = 3000, 300
	rng := rand.New(rand.NewPCG(7, 7))
	rows := [][]uint32{span(0, length)}
	for i := uint32(1); i < seeds; i++ {
		row := slices.Clone(rows[rng.IntN(len(rows))])
		if i%3 > 0 {
			row = append(row[1:], length+i)
		}
		rows = append(rows, row)
	}
	m := New(0)
	addInRandomBatches(rng, m, rows)
	restored := Restore(0, m.Scores())
	restored.Add(rows...)
	if m.tree.gaps > length+4*seeds || restored.tree.gaps > length+8*seeds {
		t.Errorf("%d ids stored, and %d after restoring, for one seed of %d and %d small changes", m.tree.gaps, restored.tree.gaps, length, seeds)
	}
}

func TestShrinkGivesUpRowsAndThenTheIndex(t *testing.T) {
	rows := rowsOf(family(rand.New(rand.NewPCG(8, 8)), stripSeeds+leastBatch))
	m := New(1 << 20)
	m.Add(rows[:stripSeeds]...)
	for _, row := range rows[stripSeeds:] {
		m.Add(row)
	}
	full, recent, index := m.Bytes(), m.recent.kept(), m.index.bytes()
	if recent == 0 || index == 0 {
		t.Fatalf("rows take %d bytes and the index %d", recent, index)
	}
	m.Shrink(index)
	if m.recent.kept() != 0 || m.index.bytes() != index {
		t.Errorf("with room for the index, rows take %d bytes and it %d of %d", m.recent.kept(), m.index.bytes(), index)
	}
	m.Shrink(0)
	m.Row(0, nil)
	if freed := full - m.Bytes(); freed < index+recent*9/10 {
		t.Errorf("%d bytes freed of %d", freed, index+recent)
	}
	m.Shrink(1 << 20)
	m.Row(0, nil)
	if m.index.seeds == 0 {
		t.Error("the index did not come back with the memory")
	}
}
