package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/dsssched/dsssched/clients/internal/explain"
	"github.com/dsssched/dsssched/daemon/policy"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

type explainFlags struct {
	source            corpusFlags
	scoring           Scoring
	neighbours, edges uint
	asJSON            bool
}

func newExplainCommand() *cobra.Command {
	var f explainFlags
	cmd := &cobra.Command{
		Use:   "explain FILE " + corpusUsage,
		Short: "Show one input's rank, its nearest neighbours and the edges that differ",
		Long: `Show one input's rank, its nearest neighbours and the edges that differ.

FILE is a path, or a name that rank printed. It need not be in the folder. If it
crashes or hangs the target, its neighbours are the nearest inputs that do not.
A crash is also given its kind and its place in the code.`,
		Example: `  dsssched explain corpus/big.png --inputs corpus --maps maps
  dsssched explain out/default/crashes/id:000000* --inputs out -- ./target @@`,
	}
	f.scoring.AddFlags(cmd, policy.Paper())
	flags := cmd.Flags()
	flags.StringVar(&f.source.SubjectMap, "map", "", "`PATH` of FILE's own trace file, if that is not in --maps")
	flags.UintVar(&f.neighbours, "neighbours", 5, "list the `N` nearest seeds")
	flags.UintVar(&f.edges, "edges", 20, "list at most `N` edges that differ; --json lists all")
	flags.BoolVar(&f.asJSON, "json", false, "print one JSON object")
	f.source.attach(cmd, 1, func(ctx context.Context, args []string) error {
		switch {
		case args[0] == "":
			return errors.New("FILE is an empty string")
		case f.neighbours == 0:
			return errors.New("--neighbours must be at least 1")
		case f.source.SubjectMap != "" && len(f.source.Maps) == 0:
			return errors.New("--map goes with --maps; a target traces FILE itself")
		}
		f.source.Subject = args[0]
		question := explain.Question{Policy: f.scoring.Policy, Bits: f.scoring.Bits, Neighbours: f.neighbours}
		e, err := explain.Explain(ctx, f.source.Source, question)
		if err != nil {
			return err
		}
		if f.asJSON {
			return safetext.WriteJSON(cmd.OutOrStdout(), e)
		}
		return e.Write(cmd.OutOrStdout(), f.edges)
	})
	return cmd
}
