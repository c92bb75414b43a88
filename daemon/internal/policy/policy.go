// Package policy turns distances and lengths into an order of seeds. Scores and
// selectors are functions of numbers: they know no clock, lock or socket.
package policy

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
)

// Seeds is what a policy knows of a corpus. Each slice has one element a seed,
// in order of arrival.
type Seeds struct {
	Sums    []uint64 // of the distances to every other seed
	Maxima  []uint32 // of the same distances
	Lengths []uint32 // in bytes
	// Traces is read by Auto alone, which needs no distances.
	Traces iter.Seq[[]uint32]
}

// Policy is Auto, or a score and a selector, written SCORE/SELECTOR. A pointer to one
// is a command-line flag value.
type Policy struct {
	name     string
	score    score
	selector selector
}

// Paper returns the policy that the paper found best.
func Paper() Policy { return Policy{"avg/norm", average, perByte} }

// Parse reads SCORE/SELECTOR, or auto.
func Parse(name string) (Policy, error) {
	if name == Auto().name {
		return Auto(), nil
	}
	scoreName, selectorName, found := strings.Cut(name, "/")
	if !found {
		return Policy{}, fmt.Errorf("policy %q is not auto or SCORE/SELECTOR; try avg/norm, max/none or avg/0.125", name)
	}
	score, known := scores[scoreName]
	if !known {
		return Policy{}, fmt.Errorf("policy %q has the unknown score %q; use one of %s", name, scoreName, strings.Join(slices.Sorted(maps.Keys(scores)), ", "))
	}
	selector, known := parseSelector(selectorName)
	if !known {
		return Policy{}, fmt.Errorf("policy %q has the unknown selector %q; use norm, none or a number such as 0.125", name, selectorName)
	}
	return Policy{name, score, selector}, nil
}

// String returns the policy as Parse read it.
func (p Policy) String() string { return p.name }

// Set is Parse, for a flag.
func (p *Policy) Set(name string) error {
	parsed, err := Parse(name)
	if err == nil {
		*p = parsed
	}
	return err
}

// Type names the flag's value in help texts.
func (*Policy) Type() string { return "POLICY" }

// Rank scores every seed into r, reusing r's memory.
func (p Policy) Rank(seeds Seeds, r *Ranking) {
	n := len(seeds.Lengths)
	r.Keys = slices.Grow(r.Keys[:0], n)[:n]
	r.Eligible = slices.Grow(r.Eligible[:0], n)[:n]
	if p.score == nil {
		rankByPromise(seeds, r)
		return
	}
	r.divisor = p.score(seeds, r.Keys)
	p.selector(seeds.Lengths, r)
}

// Ranking is a policy's verdict on a corpus.
type Ranking struct {
	// Keys order the seeds: the highest is picked first, and of equal ones the
	// earliest. A key is the score before the division that all seeds share, so it
	// is rounded at most once and equal ratios compare equal.
	Keys     []float64
	Eligible []bool
	divisor  float64
}

// Score returns seed i's score under the policy, selector included.
func (r *Ranking) Score(i int) float64 { return r.Keys[i] / r.divisor }

// Order returns the seeds in the order of one cycle's picks, ineligible ones last.
func (r *Ranking) Order() []int {
	order := make([]int, len(r.Keys))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int {
		switch {
		case r.Eligible[a] == r.Eligible[b]:
			return cmp.Or(cmp.Compare(r.Keys[b], r.Keys[a]), a-b)
		case r.Eligible[a]:
			return -1
		}
		return 1
	})
	return order
}
