package policy

import (
	"slices"
	"strings"
	"testing"
)

// figure1 holds the paper's example: s1 = s4 = 000000, s2 = 100000, s3 = 011000, s5 = 011111.
var figure1 = Seeds{
	Sums:    []uint64{8, 11, 10, 8, 19},
	Maxima:  []uint32{5, 6, 3, 5, 6},
	Lengths: []uint32{4, 3, 1, 1, 4},
}

func rank(t *testing.T, name string, seeds Seeds) *Ranking {
	t.Helper()
	p, err := Parse(name)
	if err != nil {
		t.Fatal(err)
	}
	var r Ranking
	p.Rank(seeds, &r)
	return &r
}

func TestFigure1(t *testing.T) {
	for _, c := range []struct {
		policy  string
		order   []int
		s1Score float64
	}{
		{"avg/none", []int{4, 1, 2, 0, 3}, 2},
		{"max/none", []int{1, 4, 0, 3, 2}, 5},
		{"avg/norm", []int{2, 3, 4, 1, 0}, 0.5},
		{"max/norm", []int{3, 2, 1, 4, 0}, 1.25},
		{"avg/0.125", []int{2, 3, 4, 1, 0}, 2},
		{"avg/0.5", []int{1, 2, 3, 4, 0}, 2},
	} {
		r := rank(t, c.policy, figure1)
		if got := r.Order(); !slices.Equal(got, c.order) || r.Score(0) != c.s1Score {
			t.Errorf("%s: order %v, s1 scores %v; want %v, %v", c.policy, got, r.Score(0), c.order, c.s1Score)
		}
	}
}

func TestLambdaEligibility(t *testing.T) {
	for _, c := range []struct {
		lambda  string
		lengths []uint32
		want    []bool
	}{
		{"0.125", []uint32{4, 3, 1, 1, 4}, []bool{false, false, true, true, false}},
		{"1", []uint32{1, 3}, []bool{true, false}}, // 3 is on the bound, not below it
		{"1.0001", []uint32{1, 3}, []bool{true, true}},
		{"0", []uint32{1, 2, 3}, []bool{true, false, false}},
		{"2", []uint32{1, 1, 1, 1, 8}, []bool{true, true, true, true, false}}, // 2.4 + 2·2.8 is exactly 8
		{"-0.5", []uint32{1, 5, 9}, []bool{true, false, false}},
		{"-3", []uint32{1, 5, 9}, []bool{true, true, true}}, // none is, so all are
		{"0.125", []uint32{7, 7, 7}, []bool{true, true, true}},
		{"1", []uint32{4e9, 4e9, 4e9 + 2, 4e9 + 2}, []bool{true, true, false, false}},
	} {
		n := len(c.lengths)
		r := rank(t, "avg/"+c.lambda, Seeds{make([]uint64, n), make([]uint32, n), c.lengths, nil})
		if !slices.Equal(r.Eligible, c.want) {
			t.Errorf("λ = %s on %v: eligible %v, want %v", c.lambda, c.lengths, r.Eligible, c.want)
		}
	}
}

func TestDegenerateCorporaYieldAPick(t *testing.T) {
	for _, name := range []string{"avg/norm", "avg/none", "avg/0.125", "max/norm", "max/none", "max/0.125"} {
		for _, lengths := range [][]uint32{{5}, {0}, {0, 0}, {3, 3, 3}} {
			n := len(lengths)
			r := rank(t, name, Seeds{make([]uint64, n), make([]uint32, n), lengths, nil})
			if first := r.Order()[0]; first != 0 || !r.Eligible[0] || r.Score(0) != 0 {
				t.Errorf("%s on %v: first %d, eligible %v, score %v", name, lengths, first, r.Eligible, r.Score(0))
			}
		}
		if order := rank(t, name, Seeds{}).Order(); len(order) != 0 {
			t.Errorf("%s orders an empty corpus as %v", name, order)
		}
	}
}

func TestEqualRatiosTie(t *testing.T) {
	var seeds Seeds
	for k := range uint32(200) {
		seeds.Sums, seeds.Lengths = append(seeds.Sums, uint64(7*(k+1))), append(seeds.Lengths, 3*(k+1))
	}
	if order := rank(t, "avg/norm", seeds).Order(); !slices.IsSorted(order) {
		t.Errorf("equal ratios are not in order of arrival: %v", order)
	}
}

func TestParseNamesTheFault(t *testing.T) {
	for name, want := range map[string]string{
		"avg": "SCORE/SELECTOR", "mean/norm": `score "mean"`, "avg/short": `selector "short"`,
		"avg/NaN": `selector "NaN"`, "avg/inf": `selector "inf"`, "avg/1/2": `selector "1/2"`, "avg/": `selector ""`,
	} {
		if _, err := Parse(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) = %v; want an error with %s", name, err, want)
		}
	}
}

func TestBits(t *testing.T) {
	trace := []uint32{1 << 3, 5<<3 | 2, 5<<3 | 3, 9<<3 | 7}
	if got := Edges.Positions(trace); !slices.Equal(got, []uint32{1, 5, 9}) {
		t.Errorf("edges: %v", got)
	}
	if got := Classes.Positions(trace); !slices.Equal(got, trace) {
		t.Errorf("classes: %v", got)
	}
}
