// Package explain says in which order a policy would pick a corpus's seeds, and why
// one input stands where it does.
package explain

import (
	"bufio"
	"context"
	"fmt"
	"io"

	"github.com/dsssched/dsssched/clients/internal/corpus"
	"github.com/dsssched/dsssched/daemon/matrix"
	"github.com/dsssched/dsssched/daemon/policy"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

// A Seed is a policy's verdict on one seed. Its JSON is part of the commands' interface.
type Seed struct {
	safetext.Name
	Length     int             `json:"length"`
	Score      float64         `json:"score"`
	Eligible   bool            `json:"eligible"`
	Duplicates []safetext.Name `json:"duplicates,omitempty"`

	edges int
}

// A Ranking lists the seeds in the order of their picks, ineligible ones last.
type Ranking []Seed

// Rank orders the seeds as a daemon would before it has seen any of them fuzzed.
func Rank(ctx context.Context, c *corpus.Corpus, p policy.Policy, bits policy.Bits) (Ranking, error) {
	var distances *matrix.Matrix
	if !p.IsAuto() {
		var err error
		distances, err = c.Compare(ctx, bits)
		if err != nil {
			return nil, err
		}
	}
	verdict := apply(p, c, distances)
	ranking := make(Ranking, len(c.Seeds))
	for place, i := range verdict.Order() {
		ranking[place] = newSeed(c, verdict, i)
	}
	return ranking, nil
}

// seedsOf describes a corpus to a policy, without its distances.
func seedsOf(c *corpus.Corpus) policy.Seeds {
	seeds := policy.Seeds{Lengths: make([]uint32, len(c.Seeds))}
	for i := range c.Seeds {
		seeds.Lengths[i] = uint32(c.Seeds[i].Length)
	}
	seeds.Traces = func(yield func([]uint32) bool) {
		for i := range c.Seeds {
			if !yield(c.Seeds[i].Trace) {
				return
			}
		}
	}
	return seeds
}

// apply ranks a corpus. The distances may be nil for auto, which does not use them.
func apply(p policy.Policy, c *corpus.Corpus, distances *matrix.Matrix) *policy.Ranking {
	seeds := seedsOf(c)
	if distances != nil {
		seeds.Sums = distances.Sums()
		seeds.Maxima = distances.Maxima()
	}
	var verdict policy.Ranking
	p.Rank(seeds, &verdict)
	return &verdict
}

func newSeed(c *corpus.Corpus, verdict *policy.Ranking, i int) Seed {
	seed := &c.Seeds[i]
	ranked := Seed{
		Name:     safetext.JSON(seed.Name),
		Length:   seed.Length,
		Score:    verdict.Score(i),
		Eligible: verdict.Eligible[i],
		edges:    len(seed.Trace),
	}
	for _, name := range seed.Duplicates {
		ranked.Duplicates = append(ranked.Duplicates, safetext.JSON(name))
	}
	return ranked
}

// Write prints the table. The name is last, because it may hold spaces.
func (r Ranking) Write(w io.Writer) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "%6s  %10s  %8s  %6s  %s\n", "RANK", "SCORE", "LENGTH", "EDGES", "NAME")
	for place, seed := range r {
		rank := any(place + 1)
		if !seed.Eligible {
			rank = "-"
		}
		fmt.Fprintf(out, "%6v  %10.6g  %8d  %6d  %s\n", rank, seed.Score, seed.Length, seed.edges, shown(seed.Name))
	}
	return out.Flush()
}

func shown(name safetext.Name) string { return safetext.Terminal(string(name.Name)) }
