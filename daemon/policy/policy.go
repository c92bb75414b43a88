// Package policy decides the order of seeds. Its decisions are functions of numbers:
// it knows no clock, lock or socket.
package policy

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
)

// Policy is Auto, or a score and a selector, written SCORE/SELECTOR. A pointer to one
// is a command-line flag value.
type Policy struct {
	name string
	rule
}

// rule is what each kind of policy provides.
type rule interface {
	// Rank scores every seed of a corpus at rest into r, reusing r's memory.
	Rank(seeds Seeds, r *Ranking)
	// NewScheduler returns the order of a campaign that has no seed yet.
	NewScheduler() Scheduler
}

// Auto returns the policy that learns from rounds.
func Auto() Policy { return Policy{"auto", autoRule{arms[:1]}} }

// IsAuto reports whether the policy is Auto or has its controls.
func (p Policy) IsAuto() bool {
	_, is := p.rule.(autoRule)
	return is
}

// Paper returns the policy that the paper found best.
func Paper() Policy { return Policy{"avg/norm", paperRule{average, perByte}} }

// Parse reads SCORE/SELECTOR, or auto and its controls, which take turns if there are several.
func Parse(name string) (Policy, error) {
	if chosen, err := parseArms(name); err != nil {
		return Policy{}, err
	} else if chosen != nil {
		return Policy{name, autoRule{chosen}}, nil
	}
	scoreName, selectorName, found := strings.Cut(name, "/")
	if !found {
		return Policy{}, fmt.Errorf("policy %q is not auto or SCORE/SELECTOR; try avg/norm, max/none or avg/0.125",
			name)
	}
	score, known := scores[scoreName]
	if !known {
		return Policy{}, fmt.Errorf("policy %q has the unknown score %q; use one of %s",
			name, scoreName, strings.Join(slices.Sorted(maps.Keys(scores)), ", "))
	}
	selector, known := parseSelector(selectorName)
	if !known {
		return Policy{}, fmt.Errorf("policy %q has the unknown selector %q; use norm, none or a number such as 0.125",
			name, selectorName)
	}
	return Policy{name, paperRule{score, selector}}, nil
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

// Seeds is a corpus at rest. Each slice has one element a seed, in order of arrival.
type Seeds struct {
	Sums    []uint64 // of the distances to every other seed
	Maxima  []uint32 // of the same distances
	Lengths []uint32 // in bytes
	// Traces is read by Auto alone, which needs no distances to rank.
	Traces iter.Seq[[]uint32]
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

func (r *Ranking) resize(n int) {
	r.Keys = slices.Grow(r.Keys[:0], n)[:n]
	r.Eligible = slices.Grow(r.Eligible[:0], n)[:n]
}

// Score returns seed i's score under the policy, selector included.
func (r *Ranking) Score(i int) float64 { return r.Keys[i] / r.divisor }

// compare is negative if seed a comes before seed b.
func (r *Ranking) compare(a, b int) int {
	switch {
	case r.Eligible[a] == r.Eligible[b]:
		return cmp.Or(cmp.Compare(r.Keys[b], r.Keys[a]), a-b)
	case r.Eligible[a]:
		return -1
	}
	return 1
}

// Order returns the seeds in the order of one cycle's picks, ineligible ones last.
func (r *Ranking) Order() []int {
	order := make([]int, len(r.Keys))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, r.compare)
	return order
}

// Place returns seed i's place in Order, counted from 1.
func (r *Ranking) Place(i int) int {
	place := 1
	for other := range r.Keys {
		if r.compare(other, i) < 0 {
			place++
		}
	}
	return place
}
