package matrix

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
)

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
	if m.tree.changes > length+4*seeds || restored.tree.changes > length+8*seeds {
		t.Errorf("%d ids stored, and %d after restoring, for one seed of %d and %d small changes",
			m.tree.changes, restored.tree.changes, length, seeds)
	}
}

func TestShrinkGivesUpRowsAndThenTheIndex(t *testing.T) {
	rows := rowsOf(family(rand.New(rand.NewPCG(8, 8)), stripSeeds+leastBatch))
	m := New(1 << 20)
	m.Add(rows[:stripSeeds]...)
	addOneByOne(m, rows[stripSeeds:])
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

func TestAnIndexThatCannotFitIsNeverBuilt(t *testing.T) {
	const positions, limit = 50_000, 1 << 20
	m := New(0)
	m.Shrink(limit)
	m.Add(span(0, positions))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	row := m.Row(0, nil)
	runtime.ReadMemStats(&after)
	if taken := after.TotalAlloc - before.TotalAlloc; taken > limit || !slices.Equal(row, []uint32{0}) {
		t.Errorf("the row %v took %d bytes, under a limit of %d", row, taken, limit)
	}
}

// The seeds share no position, so their columns outgrow one batch.
func TestWideSeedsMakeSmallerBatches(t *testing.T) {
	if testing.Short() {
		t.Skip("slow under emulation, and about no kernel")
	}
	const length, seeds = 16_000, 100
	var rows [][]uint32
	for i := range uint32(seeds) {
		rows = append(rows, span(i*length, i*length+length-i))
	}
	m := New(0)
	m.SetCores(3)
	taken := m.sweep(rows)
	if taken < leastBatch || taken > seeds-leastBatch {
		t.Fatalf("a batch took %d of %d seeds", taken, seeds)
	}
	m.Add(rows[taken:]...)
	check(t, m, rows, 0, taken-1, taken, seeds-1)
}

// After the first seed, each of the others touches every tile.
func TestShortOfMemoryWideSeedsComeSingly(t *testing.T) {
	if testing.Short() {
		t.Skip("slow under emulation, and about no kernel")
	}
	const tiles = batchBytes/(tileColumns*lineBytes) + 1
	rows := [][]uint32{span(0, tiles*tileColumns)}
	for k := range uint32(leastBatch + 1) {
		row := span(0, tiles)
		for i := range row {
			row[i] = row[i]*tileColumns + k
		}
		rows = append(rows, row)
	}
	m := New(0)
	m.Shrink(0)
	m.Add(rows[0])
	if taken := m.sweep(rows[1:]); taken != 0 {
		t.Fatalf("a batch took %d seeds", taken)
	}
	m.Add(rows[1:]...)
	check(t, m, rows, 0, 1, leastBatch+1)
}
