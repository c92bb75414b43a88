package seeds

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// target is a program whose inputs each hit the first third of its edges and a random
// fifth of the rest.
type target struct {
	edges    uint32
	insertAt uint32 // a rebuild has put one more edge here, which no input hits; 0 for none
	unstable uint32 // this many of its last edges are hit at random
}

func (p target) run(input uint64, luck *rand.Rand) (trace []uint32) {
	random := rand.New(rand.NewPCG(input, 0))
	for edge := range p.edges {
		hit := random.IntN(5) == 0 || edge < p.edges/3 && edge%3 != 0
		if edge >= p.edges-p.unstable {
			hit = luck.IntN(2) == 0
		}
		if number := edge; hit {
			if p.insertAt != 0 && edge >= p.insertAt {
				number++
			}
			trace = append(trace, number<<3|luck.Uint32N(8))
		}
	}
	return trace
}

func TestEvidenceTellsAChangedProgramFromAnUnstableOne(t *testing.T) {
	for name, c := range map[string]struct {
		earlier, now target
		inputs       uint64
		steady, want bool
	}{
		"the same":                      {target{edges: 3000}, target{edges: 3000}, 64, true, false},
		"rebuilt, by one input":         {target{edges: 3000}, target{edges: 3000, insertAt: 500}, 1, true, true},
		"rebuilt near its end":          {target{edges: 3000}, target{edges: 3000, insertAt: 2800}, 64, true, true},
		"rebuilt, by an earlier client": {target{edges: 300}, target{edges: 300, insertAt: 1}, 64, false, true},
		"another program":               {target{edges: 20}, target{edges: 60}, 1, true, true},
		"small and mostly unstable": {target{edges: 50, unstable: 40}, target{edges: 50, unstable: 40}, 64, false,
			false},
		"large with 1000 unstable edges": {target{edges: 3000, unstable: 1000}, target{edges: 3000, unstable: 1000}, 64,
			false, false},
	} {
		for trial := range uint64(10) {
			luck, changed := rand.New(rand.NewPCG(trial, 1)), false
			var e Evidence
			for input := range c.inputs {
				e.Add(c.earlier.run(100*trial+input, luck), c.now.run(100*trial+input, luck), c.steady)
				changed = changed || e.Changed(input == c.inputs-1)
			}
			if changed != c.want {
				t.Errorf("%s, trial %d: changed is %v", name, trial, changed)
			}
		}
	}
}

func TestAnotherWayToReadTheInputIsNoChange(t *testing.T) {
	var e Evidence
	for input := range uint64(64) {
		trace := target{edges: 1000}.run(input, rand.New(rand.NewPCG(1, 1)))
		e.Add(slices.Concat(trace, []uint32{2000 << 3, 2001 << 3}), slices.Concat(trace, []uint32{2005 << 3}), true)
		if e.Changed(true) {
			t.Fatalf("changed after %d inputs", input+1)
		}
	}
}
