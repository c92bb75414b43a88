package main

import (
	"bufio"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/dsssched/dsssched/daemon/internal/cli"
	"github.com/dsssched/dsssched/daemon/internal/corpus"
	"github.com/dsssched/dsssched/daemon/internal/policy"
	"github.com/dsssched/dsssched/daemon/internal/safetext"
)

func newRankCommand() *cobra.Command {
	var (
		source  corpusFlags
		scoring cli.Scoring
		asJSON  bool
	)
	cmd := &cobra.Command{
		Use:   "rank " + corpusUsage,
		Short: "List a folder's inputs in the order in which they would be picked",
		Long: `List a folder's inputs in the order in which they would be picked.

Traces come from running an instrumented target, or from afl-showmap's files.
Files with equal bytes are one seed. Every file that is left out is named on
standard error.`,
		Example: `  dsssched rank --inputs out -- ./target @@

  afl-showmap -r -i corpus -o maps -- ./target @@
  dsssched rank --inputs corpus --maps maps --policy max/norm --json`,
	}
	addCorpusScoring(cmd, &scoring)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print an array of {name, length, score, eligible}")
	source.attach(cmd, 0, func(ctx context.Context, _ []string) error {
		c, err := source.load(ctx)
		if err != nil {
			return err
		}
		m, err := c.Compare(ctx, scoring.Bits)
		if err != nil {
			return err
		}
		ranking := c.Rank(m, scoring.Policy)
		if !asJSON {
			return writeRanking(cmd.OutOrStdout(), c, ranking)
		}
		seeds := make([]rankedSeed, len(c.Seeds))
		for place, i := range ranking.Order() {
			seeds[place] = newRankedSeed(c, ranking, i)
		}
		return writeIndentedJSON(cmd.OutOrStdout(), seeds)
	})
	return cmd
}

// rankedSeed is an element of rank's JSON.
type rankedSeed struct {
	safetext.Name
	Length     uint32          `json:"length"`
	Score      float64         `json:"score"`
	Eligible   bool            `json:"eligible"`
	Duplicates []safetext.Name `json:"duplicates,omitempty"`
}

func newRankedSeed(c *corpus.Corpus, ranking *policy.Ranking, i int) rankedSeed {
	seed := &c.Seeds[i]
	ranked := rankedSeed{Name: safetext.JSON(seed.Name), Length: seed.Length, Score: ranking.Score(i), Eligible: ranking.Eligible[i]}
	for _, name := range seed.Duplicates {
		ranked.Duplicates = append(ranked.Duplicates, safetext.JSON(name))
	}
	return ranked
}

// writeRanking prints the table. The name is last, because it may hold spaces.
func writeRanking(w io.Writer, c *corpus.Corpus, ranking *policy.Ranking) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "%6s  %10s  %8s  %6s  %s\n", "RANK", "SCORE", "LENGTH", "EDGES", "NAME")
	for place, i := range ranking.Order() {
		seed, rank := &c.Seeds[i], any(place+1)
		if !ranking.Eligible[i] {
			rank = "-"
		}
		fmt.Fprintf(out, "%6v  %10.6g  %8d  %6d  %s\n", rank, ranking.Score(i), seed.Length, len(seed.Trace), safetext.Terminal(seed.Name))
	}
	return out.Flush()
}
