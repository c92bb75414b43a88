package matrix

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
)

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

func TestEveryWayOfAddingGivesTheSameScores(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	seeds := family(rng, familySize())
	rows := rowsOf(seeds)
	oneByOne := func(m *Matrix) { addOneByOne(m, rows) }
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
			deepest := slices.MaxFunc(m.tree.nodes, func(a, b node) int { return cmp.Compare(a.depth, b.depth) })
			if deepest.depth != maxDepth {
				t.Errorf("the tree is %d deep, but its long runs should reach the limit of %d", deepest.depth, maxDepth)
			}
		})
	}
}

// Dense seeds are kept as bitmaps, of several lengths. Some have children, and sparse seeds lie between.
func TestDenseSeeds(t *testing.T) {
	rng := rand.New(rand.NewPCG(9, 9))
	var rows [][]uint32
	for i := range uint32(leastBatch) {
		dense := randomRow(rng, span(0, 4*leastDenseChanges+300*i), 0.3)
		rows = append(rows, dense, dense[i%7:], dense[:i])
	}
	half := len(rows) / 2
	for _, sparseSeeds := range []int{0, 2 * stripSeeds} { // with many, the index has lists
		rows := append(slices.Repeat([][]uint32{{1}}, sparseSeeds), rows...)
		half := sparseSeeds + half
		m := New(0)
		m.Add(rows[:half]...)
		addOneByOne(m, rows[half:half+10])
		addInRandomBatches(rng, m, rows[half+10:])
		check(t, m, rows, sparseSeeds, half+1, half+9, len(rows)-2)
		if m.tree.nodes[sparseSeeds].dense == nil || m.tree.stored >= 2*m.tree.changes {
			t.Errorf("%d ids take %d bytes", m.tree.changes, m.tree.stored)
		}
	}
}

func TestAddLeavesTheIndexToExtendIndex(t *testing.T) {
	seeds := family(rand.New(rand.NewPCG(10, 10)), stripSeeds+100)
	rows, m := rowsOf(seeds), New(1<<20)
	m.Add(rows[:len(rows)-2]...)
	if m.WantsIndex() {
		t.Error("a batch asks for an index")
	}
	m.Add(rows[len(rows)-2])
	if m.index.seeds != 0 {
		t.Errorf("an insert has indexed %d seeds", m.index.seeds)
	}
	steps := 0
	for ; m.WantsIndex(); steps++ {
		m.ExtendIndex()
	}
	m.Add(rows[len(rows)-1])
	if steps != 2 || m.index.seeds != len(rows) {
		t.Errorf("%d steps have indexed %d of %d seeds", steps, m.index.seeds, len(rows))
	}
	checkFamily(t, m, seeds)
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
		t.Errorf("the index has %d of %d seeds, %d lines of columns and %d changes in lists",
			x.seeds, len(rows), len(x.lines), x.listed)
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
