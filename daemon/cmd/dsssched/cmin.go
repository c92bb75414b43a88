package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/dsssched/dsssched/daemon/internal/cli"
	"github.com/dsssched/dsssched/daemon/internal/corpus"
	"github.com/dsssched/dsssched/daemon/internal/cover"
	"github.com/dsssched/dsssched/daemon/internal/policy"
	"github.com/dsssched/dsssched/daemon/internal/safetext"
)

type cminFlags struct {
	source  corpusFlags
	output  string
	isolate bool
	keep    int // 0 for a full cover
	bits    policy.Bits
}

func newCminCommand() *cobra.Command {
	f := cminFlags{bits: policy.Classes}
	cmd := &cobra.Command{
		Use:   "cmin --output DIR [--keep K] " + corpusUsage,
		Short: "Copy a few small inputs that keep all of a folder's coverage",
		Long: `Copy a few small inputs that keep all of a folder's coverage.

Every (edge, hit-count class) pair is kept, in no more files than a plain greedy
cover needs. With --keep, K seeds are chosen: first for coverage, and
once that is complete, each as far as possible from those before it.`,
		Example: `  dsssched cmin --inputs out --output small -- ./target @@
  dsssched cmin --inputs corpus --maps maps --output ci-seeds --keep 50`,
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.output, "output", "o", "", "new or empty `DIR` for the inputs that are kept")
	flags.IntVar(&f.keep, "keep", 0, "keep `K` seeds, even if that loses coverage")
	flags.BoolVar(&f.isolate, "isolate", false, "give every input a fresh process, even if a persistent target seems to keep no state")
	flags.Var(&f.bits, "bits", "keep every edge in each of its hit-count classes, or only every edge")
	cli.Suggest(cmd, "bits", policy.Classes.String(), policy.Edges.String())
	cobra.CheckErr(cmd.MarkFlagDirname("output"))
	f.source.attach(cmd, 0, func(ctx context.Context, _ []string) error {
		if f.output == "" {
			return errors.New("--output is missing; name a new or an empty folder")
		}
		if flags.Changed("keep") && f.keep < 1 {
			return fmt.Errorf("--keep is %d, but must be at least 1", f.keep)
		}
		f.source.Shortcut = !f.isolate
		return f.minimize(ctx, cmd.OutOrStdout())
	})
	return cmd
}

func (f *cminFlags) minimize(ctx context.Context, out io.Writer) error {
	if err := corpus.CheckOutput(f.output); err != nil { // before the wait for the traces
		return err
	}
	c, err := f.source.load(ctx)
	if err != nil {
		return err
	}
	rows := make([][]uint32, len(c.Seeds))
	var bytes uint64
	for i, seed := range c.Seeds {
		rows[i], bytes = f.bits.Positions(seed.Trace), bytes+uint64(seed.Length)
	}
	problem := cover.New(rows, c.Lengths())
	if problem.Bits() == 0 {
		return errors.New("every trace is empty, so there is no coverage to keep; check that the target is instrumented")
	}
	kept, dropped, err := f.choose(ctx, c, problem)
	if err != nil {
		return err
	}
	slices.Sort(kept)
	if err := c.Copy(ctx, kept, f.output, f.source.Note); err != nil {
		return err
	}

	unit := "(edge, class) pair"
	if f.bits == policy.Edges {
		unit = "edge"
	}
	covered := problem.Covered(kept)
	percent := math.Floor(1000*float64(covered)/float64(problem.Bits())) / 10 // 100.0 means all
	var summary strings.Builder
	fmt.Fprintf(&summary, "kept      %s of %s, %s of %s, in %s\n", humanize.Comma(int64(len(kept))), counted(len(c.Seeds), "seed"),
		humanize.IBytes(problem.Bytes(kept)), humanize.IBytes(bytes), safetext.Terminal(f.output))
	fmt.Fprintf(&summary, "coverage  %s of %s (%.1f%%)\n", humanize.Comma(int64(covered)), counted(problem.Bits(), unit), percent)
	if dropped != "" {
		fmt.Fprintf(&summary, "distance  %s\n", dropped)
	}
	_, err = io.WriteString(out, summary.String())
	return err
}

// choose returns the seeds to keep and, under --keep, how far the others are from them.
func (f *cminFlags) choose(ctx context.Context, c *corpus.Corpus, problem *cover.Problem) (kept []int, dropped string, err error) {
	if f.keep == 0 {
		return problem.Minimal(), "", nil
	}
	m, err := c.Compare(ctx, f.bits)
	if err != nil {
		return nil, "", err
	}
	kept, farthest, radius := problem.Spread(m, problem.Budget(f.keep), f.keep)
	if farthest < 0 {
		return kept, "0: no seed is dropped", nil
	}
	return kept, fmt.Sprintf("%d at most from a dropped seed to the nearest kept one (%s)", radius, safetext.Terminal(c.Seeds[farthest].Name)), nil
}
