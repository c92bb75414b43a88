package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dsssched/dsssched/clients/internal/corpus"
	"github.com/dsssched/dsssched/clients/internal/explain"
	"github.com/dsssched/dsssched/daemon/policy"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

func newRankCommand() *cobra.Command {
	var (
		source  corpusFlags
		scoring Scoring
		asJSON  bool
	)
	cmd := &cobra.Command{
		Use:   "rank " + corpusUsage,
		Short: "List a folder's inputs in the order in which they would be picked",
		Long: `List a folder's inputs in the order in which they would be picked.

Traces come from running an instrumented target, or from afl-showmap's files.
Files with equal bytes are one seed. Every file that is left out is named on
standard error.`,
		Example: `  dsssched rank --inputs out --policy auto -- ./target @@

  afl-showmap -r -i corpus -o maps -- ./target @@
  dsssched rank --inputs corpus --maps maps --policy max/norm --json`,
	}
	scoring.AddFlags(cmd, policy.Paper())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print an array of {name, length, score, eligible}")
	source.attach(cmd, 0, func(ctx context.Context, _ []string) error {
		c, err := corpus.Load(ctx, source.Source)
		if err != nil {
			return err
		}
		ranking, err := explain.Rank(ctx, c, scoring.Policy, scoring.Bits)
		if err != nil {
			return err
		}
		if asJSON {
			return safetext.WriteJSON(cmd.OutOrStdout(), ranking)
		}
		return ranking.Write(cmd.OutOrStdout())
	})
	return cmd
}
