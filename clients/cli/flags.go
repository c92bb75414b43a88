package cli

import (
	"github.com/spf13/cobra"

	"github.com/dsssched/dsssched/daemon/policy"
)

// Scoring holds the flags that decide how seeds are compared and ordered.
type Scoring struct {
	Policy policy.Policy
	Bits   policy.Bits
}

// AddFlags declares --policy and --bits, and sets their defaults.
func (s *Scoring) AddFlags(cmd *cobra.Command, usual policy.Policy) {
	*s = Scoring{Policy: usual, Bits: policy.Classes}
	flags := cmd.Flags()
	flags.Var(&s.Policy, "policy", "auto, which prefers little-fuzzed coverage, or SCORE/SELECTOR: "+
		"a score, avg or max, and a selector, norm, none or a number λ")
	flags.Var(&s.Bits, "bits", "compare seeds by edges and their hit-count classes, or by edges alone")
	flags.Var(new(Size), "matrix-memory", "")
	cobra.CheckErr(flags.MarkDeprecated("matrix-memory", "it is ignored, as --max-memory bounds the caches too"))
	Suggest(cmd, "policy", "auto", "avg/norm", "max/norm", "avg/none", "max/none", "avg/0.125", "max/0.125")
	Suggest(cmd, "bits", policy.Classes.String(), policy.Edges.String())
}

// Suggest gives shell completion the usual values of a declared flag.
func Suggest(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag,
		cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}
