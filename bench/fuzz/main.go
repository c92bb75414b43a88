// Command bench-fuzz compares fuzzers by repeated trials on equal CPU time.
// docs/benchmarking.md describes it.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"
)

// An experiment is every arm on every target, several times. Its folder holds
// <target>/<arm>/<trial>/ for each trial.
type experiment struct {
	folder  string
	targets []target
	arms    []arm // the first is the baseline
	trials  int
	length  time.Duration
	grow    time.Duration // 0 starts from the tiny seeds
	cpus    []int
	limit   time.Duration

	skipTrials, skipReport bool
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if errors.Is(err, context.Canceled) || errors.Is(err, errOutOfTime) {
		fmt.Fprintln(os.Stderr, "bench-fuzz: stopped; the same command carries on from here")
	} else if err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench-fuzz:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	e, err := parse(ctx, args, out)
	if err != nil {
		return err
	}
	if e.skipTrials {
		_, err = e.merge(e.timing())
	} else {
		err = e.runTrials(ctx)
	}
	if err != nil || e.skipReport {
		return err
	}
	return e.report(ctx, out)
}

func parse(ctx context.Context, args []string, help io.Writer) (e *experiment, err error) {
	e = &experiment{}
	flags := pflag.NewFlagSet("bench-fuzz", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.Usage = func() {
		fmt.Fprint(help, "Usage: bench-fuzz [flags] [--seeds DIR -- ./target @@]\n\n", flags.FlagUsages(), armHelp)
	}
	names := flags.StringSlice("targets", defaultTargets, "`names` from bench/targets; NAME-fork is the forking build")
	seeds := flags.String("seeds", "", "seed `folder` for a target of your own, which follows --")
	cmpLog := flags.String("cmplog", "", "the CmpLog `build` of a target of your own")
	sanitizer := flags.String("sanitizer", "", "its sanitizer `build`")
	suite := flags.String("suite", "", "use the AFL++ that .ci/debian-afl has unpacked from this Debian `suite`")
	armTexts := flags.StringArray("arm", defaultArms, "a `fuzzer` to try, repeated for each; the first is the baseline")
	flags.IntVar(&e.trials, "trials", 5, "trials of each arm on each target")
	flags.DurationVar(&e.length, "time", 20*time.Second, "length of a trial")
	flags.DurationVar(&e.grow, "grow", 0, "start from the queue that afl-fuzz grows in this time")
	flags.IntSliceVar(&e.cpus, "cpus", allowedCPUs(), "CPUs to use, one for each fuzzer")
	flags.DurationVar(&e.limit, "limit", 0, "start no trial that would end after this time")
	flags.StringVar(&e.folder, "out", "build/bench-fuzz", "`folder` for trials, the report and the plots")
	flags.BoolVar(&e.skipTrials, "report", false, "run nothing, and report on the trials that are complete")
	flags.BoolVar(&e.skipReport, "no-report", false, "run the trials, and leave their replay for --report")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if err := useSuite(*suite); err != nil {
		return nil, err
	}
	if e.arms, err = parseArms(*armTexts); err != nil {
		return nil, err
	}
	if err := e.check(); err != nil {
		return nil, err
	}
	if e.folder, err = filepath.Abs(e.folder); err != nil {
		return nil, err
	}
	if own := (target{seeds: *seeds, command: flags.Args(), cmpLog: *cmpLog, sanitizer: *sanitizer}); flags.NArg() > 0 || *seeds+*cmpLog+*sanitizer != "" {
		e.targets, err = ownTarget(own, e.arms)
	} else {
		e.targets, err = builtInTargets(ctx, *names, *suite, e.arms)
	}
	return e, err
}

func (e *experiment) check() error {
	switch {
	case e.trials < 1 || e.length <= 0 || e.grow < 0:
		return errors.New("--trials, --time and --grow must be positive")
	case e.limit > 0 && e.limit <= max(e.length, e.grow):
		return fmt.Errorf("--limit %v leaves no room for a run of %v", e.limit, max(e.length, e.grow))
	case e.skipTrials && e.skipReport:
		return errors.New("--report and --no-report leave nothing to do")
	case len(slices.Compact(slices.Sorted(slices.Values(e.cpus)))) < len(e.cpus):
		return errors.New("--cpus names a CPU twice")
	}
	for _, a := range e.arms {
		if a.fuzzers > len(e.cpus) && !e.skipTrials {
			return fmt.Errorf("arm %s needs %d CPUs, and there are %d", a.name, a.fuzzers, len(e.cpus))
		}
	}
	return nil
}

func allowedCPUs() (cpus []int) {
	var allowed unix.CPUSet
	_ = unix.SchedGetaffinity(0, &allowed) // none, if it fails: --cpus is then needed
	for cpu := 0; len(cpus) < allowed.Count(); cpu++ {
		if allowed.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}
