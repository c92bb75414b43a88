// Command dssbench tells whether dsssched helps on a target, by repeated trials
// of fuzzers on equal CPU time. docs/benchmarking.md describes it.
//
// It is a module of its own so that the daemon does not depend on the plotting library.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/pflag"
)

// version is set by the linker in a packaged build.
var version string

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if errors.Is(err, context.Canceled) || errors.Is(err, errOutOfTime) {
		fmt.Fprintln(os.Stderr, "dssbench: stopped; the same command carries on from here")
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "dssbench:", err)
		os.Exit(1)
	}
}

// run prints the report to out, and its progress to notes.
func run(ctx context.Context, args []string, out, notes io.Writer) error {
	o, err := parseFlags(args)
	switch {
	case errors.Is(err, pflag.ErrHelp):
		_, err = io.WriteString(out, usage())
		return err
	case err != nil:
		return err
	case o.version:
		_, err = fmt.Fprintln(out, "dssbench version", programVersion())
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

func programVersion() string {
	if info, known := debug.ReadBuildInfo(); version == "" && known {
		return info.Main.Version
	}
	return version
}
