package matrix

import (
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
	for seed := range rounds(60) {
		rng := rand.New(rand.NewPCG(seed, 1))
		pool := []uint32{0, maxPosition}
		for range rng.IntN(200) {
			pool = append(pool, rng.Uint32N(1<<rng.IntN(28)))
		}
		slices.Sort(pool)
		pool = slices.Compact(pool)
		rows := [][]uint32{nil, pool, pool}
		for range rng.IntN(30) {
			rows = append(rows, randomRow(rng, pool, rng.Float64()))
		}
		for _, memory := range []int64{0, 500, 1 << 30} {
			rng.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
			m, half := New(memory), rng.IntN(len(rows))
			addInRandomBatches(rng, m, rows[:half])
			check(t, m, rows[:half])
			addInRandomBatches(rng, m, rows[half:])
			check(t, m, rows)
			if m.triangle.bytes > memory {
				t.Fatalf("the triangle holds %d bytes, over the limit of %d", m.triangle.bytes, memory)
			}
		}
	}
}

// The rows drift through 192 positions, so blocks differ in their columns.
func TestAcrossStripsBlocksAndWorkers(t *testing.T) {
	n := 2*blockSeeds + stripSeeds + 3
	if testing.Short() { // enough for a base, and little under emulation
		n = 2*stripSeeds + 3
	}
	rng := rand.New(rand.NewPCG(2, 2))
	rows, masks := make([][]uint32, n), make([][3]uint64, n)
	for i := range rows {
		lo := uint32(32 * i / n)
		rows[i] = randomRow(rng, span(lo, lo+160), []float64{0.1, 0.9, 0.95}[i%3])
		for _, p := range rows[i] {
			masks[i][p/64] |= 1 << (p % 64)
		}
	}
	m := New(1 << 20)
	m.cores = 5
	addInRandomBatches(rng, m, rows)
	if len(m.workers) < 2 && !testing.Short() {
		t.Error("no batch was spread over several workers")
	}
	check(t, m, rows, 0, stripSeeds-1, stripSeeds, (blockSeeds-1)%n, blockSeeds%n, n-1)
	for i := 0; i < n; i += int(100 / rounds(100)) {
		a, sum, maximum := masks[i], 0, 0
		for _, b := range masks {
			d := bits.OnesCount64(a[0]^b[0]) + bits.OnesCount64(a[1]^b[1]) + bits.OnesCount64(a[2]^b[2])
			sum, maximum = sum+d, max(maximum, d)
		}
		if m.Sums()[i] != uint64(sum) || m.Maxima()[i] != uint32(maximum) {
			t.Fatalf("seed %d: sum %d and maximum %d, want %d and %d", i, m.Sums()[i], m.Maxima()[i], sum, maximum)
		}
	}
}

func TestDistancesBeyondSixteenBits(t *testing.T) {
	if testing.Short() {
		t.Skip("slow under emulation, and about no kernel")
	}
	rows := [][]uint32{nil, span(0, tooFar-1), span(0, tooFar), span(0, tooFar+1), span(60000, 70000)}
	m := New(1 << 20)
	m.Add(rows...)
	check(t, m, rows, 0, 3)
	for i, row := range rows {
		if d := m.Distance(0, i); d != uint32(len(row)) {
			t.Errorf("Distance(0, %d) = %d, want %d", i, d, len(row))
		}
	}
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
	m.Add([]uint32{0, 1 << 26, maxPosition})
	if m.Bytes() > 1<<20 {
		t.Errorf("three far-flung positions take %d bytes", m.Bytes())
	}

	const wide = 5000
	m.Add(make([][]uint32, blockSeeds-2)...)
	m.Add(span(1, wide))
	before := m.Bytes()
	m.Add([]uint32{wide})
	if grown := m.Bytes() - before; grown > newBlock().bytes()+32*wide {
		t.Errorf("a block with one column takes %d bytes after a seed with %d", grown, wide)
	}
}
