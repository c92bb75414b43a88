package main

import (
	"errors"
	"slices"
	"time"

	"github.com/spf13/pflag"
)

const exampleCommand = "dssbench --seeds corpus -- ./target @@"

// options is the command line. newExperiment fills in the defaults that depend on the rest.
type options struct {
	own           target // with no command for the checkout's targets
	targetNames   []string
	corpora       string
	suite         string
	armTexts      []string
	baselineTexts []string
	trials        int
	length        time.Duration
	grow          time.Duration // 0 starts from the seeds as they are
	cpus          []int
	limit         time.Duration
	folder        string

	onlyReport, noReport, json bool

	given func(flag string) bool
}

func (o *options) declare(flags *pflag.FlagSet) {
	o.given = flags.Changed
	flags.SortFlags = false
	flags.StringVar(&o.own.seeds, "seeds", "", "the `DIR` of your target's corpus, which is only read")
	flags.StringVar(&o.own.cmpLog, "cmplog", "", "its CmpLog `BUILD`, which the default arms then use")
	flags.StringVar(&o.own.sanitizer, "sanitizer", "", "its sanitizer `BUILD`, on which bugs are counted")
	flags.StringArrayVar(&o.own.dictionaries, "dict", nil, "a dictionary `FILE` for every fuzzer; may be repeated")
	flags.UintVar(&o.own.timeout, "timeout", 0,
		"`MS` after which a run of the target is a hang (default: each fuzzer's own choice)")
	flags.IntVar(&o.trials, "trials", 5, "`N` trials of each arm on each target")
	flags.DurationVar(&o.length, "time", 2*time.Minute, "the `TIME` that a trial takes")
	flags.DurationVar(&o.grow, "grow", 0,
		"grow the corpus for `TIME` before the trials; 0 takes it as it is (default: twice --time)")
	flags.StringArrayVar(&o.armTexts, "arm", nil,
		"an `ARM` to try, repeated for each; without --baseline the first is the baseline "+
			"(default afl+auto, or for a libFuzzer binary dssfuzz+auto)")
	flags.StringArrayVar(&o.baselineTexts, "baseline", nil,
		"an `ARM` to compare with; of several, the better on each target "+
			"(default: without --arm, afl and afl-z, or libfuzzer)")
	flags.IntSliceVar(&o.cpus, "cpus", nil, "the `LIST` of CPUs to use, one for each fuzzer (default: all)")
	flags.DurationVar(&o.limit, "limit", 0, "start no trial that would end after `TIME`")
	flags.StringVar(&o.folder, "out", "",
		"the `DIR` for trials, reports and plots (default dssbench-TARGET; for --targets, "+checkoutFolder+")")
	flags.BoolVar(&o.json, "json", false, "print the report as JSON")
	flags.BoolVar(&o.onlyReport, "report", false, "run nothing, and report on the trials that are complete")
	flags.BoolVar(&o.noReport, "no-report", false, "run the trials, and leave their replay for --report")
	flags.StringSliceVar(&o.targetNames, "targets", setAsideTargets,
		"in a checkout, the `NAMES` from bench/targets; NAME-fork and NAME-libfuzzer are other builds")
	flags.StringVar(&o.corpora, "corpora", "", "start each of --targets from the grown corpus in `DIR`/NAME")
	flags.StringVar(&o.suite, "suite", "",
		"in a checkout, use the AFL++ that .ci/debian-afl has unpacked from this Debian `SUITE`")
}

func (o *options) hasOwnTarget() bool {
	return len(o.own.command) > 0 || o.own.seeds+o.own.cmpLog+o.own.sanitizer != ""
}

func (o *options) checkFlags() error {
	switch {
	case o.trials < 1 || o.length <= 0 || o.grow < 0 || o.limit < 0:
		return errors.New("--trials, --time, --grow and --limit must be positive")
	case o.onlyReport && o.noReport:
		return errors.New("--report and --no-report leave nothing to do")
	case o.json && o.noReport:
		return errors.New("--json prints the report, which --no-report leaves out; give one of them")
	case len(slices.Compact(slices.Sorted(slices.Values(o.cpus)))) < len(o.cpus):
		return errors.New("--cpus names a CPU twice")
	case !o.hasOwnTarget():
		return nil
	case o.given("targets"):
		return errors.New("--targets names the checkout's targets, " +
			"so it goes with none of --seeds, --cmplog, --sanitizer and -- ./target")
	case o.corpora != "":
		return errors.New("--corpora is for --targets; " +
			"give your own target its grown corpus with --seeds DIR --grow 0")
	case o.own.seeds == "" || len(o.own.command) == 0:
		return errors.New("a target of your own needs both --seeds DIR and -- ./target, as in: " + exampleCommand)
	}
	return nil
}
