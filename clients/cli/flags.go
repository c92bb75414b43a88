package cli

import (
	"fmt"
	"math"
	"strconv"

	"github.com/dustin/go-humanize"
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

// Size is a flag value in bytes, such as 512MiB.
type Size int64

// String returns the size in a form that Set reads back exactly.
func (s Size) String() string {
	rounded := humanize.IBytes(uint64(s))
	if bytes, err := humanize.ParseBytes(rounded); err == nil && bytes == uint64(s) {
		return rounded
	}
	return strconv.FormatInt(int64(s), 10)
}

// Set reads the flag's value.
func (s *Size) Set(text string) error {
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes > math.MaxInt64 {
		return fmt.Errorf("%q is not a size; try 0, 512MiB or 2GiB", text)
	}
	*s = Size(bytes)
	return nil
}

// Type names the flag's value in help texts.
func (*Size) Type() string { return "SIZE" }
