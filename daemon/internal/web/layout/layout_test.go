package layout

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
)

// table is a matrix that counts the rows read from it.
type table struct {
	n, read  int
	distance func(i, j int) uint32
}

func (t *table) Row(id int, dst []uint32) []uint32 {
	t.read, dst = t.read+1, dst[:0]
	for other := range t.n {
		dst = append(dst, t.distance(id, other))
	}
	return dst
}

// plane returns the distances of random points in a rectangle, which a perfect
// layout would reproduce.
func plane(n int) *table {
	rng, points := rand.New(rand.NewPCG(1, 2)), make([]Point, n)
	for i := range points {
		points[i] = Point{2000 * rng.Float32(), 1000 * rng.Float32()}
	}
	return &table{n: n, distance: func(i, j int) uint32 { return uint32(points[i].distance(points[j]) + 0.5) }}
}

func laidOut(rows *table, sizes ...int) (l Layout) {
	for _, n := range sizes {
		l.Extend(rows, n)
	}
	return l
}

func TestPlanarDistancesAreReproduced(t *testing.T) {
	rows := plane(600)
	l := laidOut(rows, rows.n)
	for i, p := range l.Points {
		for j, q := range l.Points[:i] {
			if drawn, want := float64(p.distance(q)), float64(rows.distance(i, j)); math.Abs(drawn-want) > 10 {
				t.Fatalf("seeds %d and %d are drawn %.0f apart, want %.0f", i, j, drawn, want)
			}
		}
	}
	if !(l.Fidelity > 0.999) {
		t.Errorf("fidelity %v of a near-perfect layout", l.Fidelity)
	}
}

func TestFamiliesOfBitStringsStayApart(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	parents := []uint64{rng.Uint64(), rng.Uint64(), rng.Uint64(), rng.Uint64(), rng.Uint64()}
	family, words := make([]int, 1000), make([]uint64, 1000)
	for i := range words {
		if family[i] = i % 4; i == 501 || i == 503 { // too few for the evenly spread landmarks to hit
			family[i] = 4
		}
		words[i] = parents[family[i]] ^ 1<<rng.IntN(64) ^ 1<<rng.IntN(64)
	}
	rows := &table{n: len(words), distance: func(i, j int) uint32 {
		return uint32(bits.OnesCount64(words[i] ^ words[j]))
	}}
	l := laidOut(rows, rows.n)

	var count, x, y, xx, yy, xy float64
	for i, p := range l.Points {
		nearest := (i + 1) % rows.n
		for j, q := range l.Points {
			if j == i {
				continue
			}
			if p.distance(q) < p.distance(l.Points[nearest]) {
				nearest = j
			}
			if words[i] == words[j] && p != q {
				t.Fatalf("equal strings %d and %d are at %v and %v", i, j, p, q)
			}
			a, b := float64(p.distance(q)), float64(rows.distance(i, j))
			count, x, y, xx, yy, xy = count+1, x+a, y+b, xx+a*a, yy+b*b, xy+a*b
		}
		if family[nearest] != family[i] {
			t.Fatalf("seed %d of family %d is drawn next to one of family %d", i, family[i], family[nearest])
		}
	}
	if all := (count*xy - x*y) / math.Sqrt((count*xx-x*x)*(count*yy-y*y)); !(math.Abs(l.Fidelity-all) < 0.03) {
		t.Errorf("fidelity is %.3f, but all pairs correlate %.3f", l.Fidelity, all)
	}
}

func TestDegenerateCorporaGetFinitePlaces(t *testing.T) {
	for name, distance := range map[string]func(i, j int) uint32{
		"identical":   func(_, _ int) uint32 { return 0 },
		"two kinds":   func(i, j int) uint32 { return uint32((i ^ j) & 1) },
		"equidistant": func(i, j int) uint32 { return uint32(min(i^j, 1)) * 2 },
		"on a line":   func(i, j int) uint32 { return uint32(max(i-j, j-i)) },
		"vast":        func(i, j int) uint32 { return uint32(bits.OnesCount(uint(i^j))) << 18 },
	} {
		var l Layout
		for _, n := range []int{0, 1, 2, 3, 4, 5, 6, 120, 121} {
			if l.Extend(&table{n: n, distance: distance}, n); len(l.Points) != n {
				t.Fatalf("%s: %d places for %d seeds", name, len(l.Points), n)
			}
			for i, p := range l.Points {
				if sum := float64(p.X + p.Y); math.IsNaN(sum) || math.IsInf(sum, 0) {
					t.Fatalf("%s: seed %d of %d is at %v", name, i, n, p)
				}
			}
		}
	}
}

func TestSmallGrowthMovesNothingHoweverItComes(t *testing.T) {
	rows := plane(1200)
	before := laidOut(rows, 1000).Points
	atOnce, inSteps := laidOut(rows, 1000, 1200).Points, laidOut(rows, 1000, 1001, 1070, 1140, 1200).Points
	if !slices.Equal(atOnce[:1000], before) {
		t.Error("placed seeds moved")
	}
	if !slices.Equal(atOnce, inSteps) {
		t.Error("reading the landmarks' rows and reading the new seeds' give different places")
	}
}

func TestRefitDoesNotTurnThePicture(t *testing.T) {
	rows := plane(800)
	before, after := laidOut(rows, 200).Points, laidOut(rows, 200, 400, 800).Points
	for i, p := range before {
		if moved := p.distance(after[i]); moved > 30 {
			t.Fatalf("seed %d moved by %.0f in a picture 2,000 wide", i, moved)
		}
	}
}

func TestOnlyAPictureThatStandsOnEndIsTurned(t *testing.T) {
	if got := room(level([]Point{{0, 0}, {10, 50}, {0, 100}})); got > 101 {
		t.Errorf("a picture 100 high and 10 wide needs a window %v wide", got)
	}
	if tilted := []Point{{0, 0}, {100, 60}}; !slices.Equal(level(tilted), tilted) {
		t.Error("a picture was turned for little gain")
	}
}

func TestRowsReadDoNotGrowWithTheCorpus(t *testing.T) {
	rows := plane(6000)
	var l Layout
	for _, step := range []struct{ n, most int }{{5000, landmarkCount + probeCount}, {5000, 0}, {5003, 3},
		{6000, landmarkCount}} {
		rows.read = 0
		if l.Extend(rows, step.n); rows.read > step.most {
			t.Errorf("growing to %d read %d rows, want at most %d", step.n, rows.read, step.most)
		}
	}
}
