// Command dssbench tells whether dsssched helps on a target, by repeated trials
// of fuzzers on equal CPU time. docs/reference/dssbench.md describes it.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/dsssched/dsssched/clients/program"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := program.Execute(ctx, newCommand())
	stop()
	if errors.Is(err, context.Canceled) || errors.Is(err, errOutOfTime) {
		fmt.Fprintln(os.Stderr, "dssbench: stopped; the same command carries on from here")
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "dssbench:", safetext.Message(err.Error()))
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "dssbench --seeds DIR [flags] -- TARGET [ARG...]",
		Short: "Measure whether dsssched helps on your target",
		Long: `Measure whether dsssched helps on your target.

It grows a copy of the corpus, fuzzes from there with and without dsssched in
repeated trials on equal CPU time, and compares the new edges and the bugs. It
ends with a verdict and a plot. Ctrl-C stops it, and the same command carries on.

` + armHelp,
		Example: `  ` + exampleCommand + `
  dssbench --seeds corpus --cmplog ./target.cmplog --time 10m -- ./target @@
  dssbench --seeds corpus --baseline afl --baseline afl-z --arm dssfuzz -- ./target @@
  dssbench --seeds corpus -- ./libfuzzer_binary
  dssbench --targets json,demangle`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, target []string) error {
			program.NoteRepeats(cmd, os.Args[1:])
			o.own.command = target
			return benchmark(cmd.Context(), o, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	o.declare(cmd.Flags())
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return fmt.Errorf("%w (see dssbench --help)", err)
	})
	return cmd
}

// benchmark prints the report to out, and its progress to notes.
func benchmark(ctx context.Context, o options, out, notes io.Writer) error {
	if err := o.checkFlags(); err != nil {
		return err
	}
	e, err := newExperiment(ctx, o, notes)
	if err != nil {
		return err
	}
	if o.onlyReport {
		_, err = e.merge(e.timing())
	} else {
		err = e.runTrials(ctx)
	}
	if err != nil || o.noReport {
		return err
	}
	return e.report(ctx, out)
}
