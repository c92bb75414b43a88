package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/internal/launch"
)

func newFuzzCommand(daemonFlags DaemonFlags) *cobra.Command {
	var (
		o           launch.Options
		daemon      func() (Daemon, []string, error)
		fuzzerFlags []string
		skipFrames  []string
	)
	cmd := &cobra.Command{
		Use:   "fuzz --corpus DIR --output DIR [flags] -- TARGET [its arguments]",
		Short: "Fuzz a target on every core, and end with a list of bugs",
		Long: `Fuzz starts a daemon and a fuzzer for each core, and sorts their crashes into bugs as they come.
It ends at --time or on Ctrl-C, with a report in the output folder and the useful finds added to the corpus.
The same command again resumes. In the target's arguments @@ stands for a file with the input.`,
		Example: "  " + launch.Example + `
  dsssched fuzz --corpus corpus --output out --sanitizer ./target.asan --cmplog ./target.cmplog -- ./target @@
  dsssched fuzz --corpus corpus --output out --time 10m --known known.json --fail-on-new -- ./target @@
  dsssched fuzz --corpus corpus --output out --diff origin/main --deadline 5m --fail-on-unreached -- ./target @@
  dsssched fuzz --targets build/fuzzers --corpus corpus --output out --time 1h`,
		RunE: func(cmd *cobra.Command, target []string) (err error) {
			if err := refuseFlagsAfterTarget(cmd, target); err != nil {
				return err
			}
			o.Target = target
			if o.SkipFrames, err = compileSkipFrames(skipFrames); err != nil {
				return err
			}
			o.FuzzerFlags = strings.Fields(strings.Join(fuzzerFlags, " "))
			if o.Daemon, o.Environ, err = daemon(); err != nil {
				return err
			}
			return launch.Run(cmd.Context(), o)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.SortFlags = false
	flags.StringVar(&o.Corpus, "corpus", "", "start from the inputs in `DIR`, and add the finds to it at the end")
	flags.StringVarP(&o.Output, "output", "o", "", "keep the fuzzers' work and the report in `DIR`")
	flags.StringVar(&o.Targets, "targets", "",
		"fuzz every harness in `DIR` by turns; the corpus and the other builds are then folders of the same names")
	flags.VarP((*Jobs)(&o.Jobs), "jobs", "j", "run `N` fuzzers (default: one for each core)")
	flags.DurationVar(&o.Time, "time", 0, "stop after `TIME`, such as 10m or 8h (default: at Ctrl-C)")
	flags.DurationVar(&o.Deadline, "deadline", 0, "have exited after `TIME`, start-up and report included")
	flags.StringArrayVar(&o.Sanitizers, "sanitizer", nil,
		"also run every find on this sanitizer `BUILD`; may be repeated")
	flags.StringVar(&o.CmpLog, "cmplog", "", "solve comparisons with this CmpLog `BUILD`")
	flags.StringArrayVar(&o.Variants, "variant", nil,
		"also fuzz this `BUILD`, such as a laf-intel one; may be repeated")
	flags.StringArrayVar(&o.Dictionaries, "dict", nil,
		"mutate with the tokens of this dictionary `FILE`; may be repeated")
	flags.VarP((*afl.Timeout)(&o.Timeout), "timeout", "t",
		"`MS` after which a run of the target is a hang (default: from the seeds, at most 1000)")
	flags.StringVar(&o.Known, "known", "", "count the bugs in `FILE`, an earlier report.json, as known")
	flags.BoolVar(&o.FailOnNew, "fail-on-new", false, "exit with status 3 if a bug is new")
	flags.StringArrayVar(&skipFrames, "skip-frame", nil,
		"blame the caller of a function or file that matches `REGEXP`; may be repeated")
	flags.StringVar(&o.Diff, "diff", "",
		"aim at the lines changed since a git `REVISION`, or by a patch file, and report them")
	flags.BoolVar(&o.FailOnUnreached, "fail-on-unreached", false, "exit with status 4 if none of the changed code ran")
	flags.BoolVar(&o.Prune, "prune", false, "at the end, remove the files of the corpus that add no coverage")
	flags.StringVar(&o.Fuzzer, "fuzzer", "afl-fuzz", "the fuzzer's `NAME`, afl-fuzz or dssfuzz, or the path of either")
	flags.StringArrayVar(&fuzzerFlags, "fuzzer-flags", nil,
		"pass these `WORDS` to every fuzzer, such as '-G 4096'; may be repeated")
	flags.BoolVar(&o.DryRun, "dry-run", false, "print the fuzzers' commands, and start nothing")
	flags.BoolVar(&o.JSON, "json", false, "with --dry-run, print the commands as JSON")
	daemon = daemonFlags(cmd, ".dsssched in the output folder")
	Suggest(cmd, "fuzzer", "afl-fuzz", "dssfuzz")
	return cmd
}

// refuseFlagsAfterTarget keeps a misplaced --time or --dry-run from going to the target unnoticed.
func refuseFlagsAfterTarget(cmd *cobra.Command, target []string) error {
	if cmd.ArgsLenAtDash() >= 0 {
		return nil
	}
	for _, word := range target {
		flag, _, _ := strings.Cut(word, "=")
		if name, isLong := strings.CutPrefix(flag, "--"); isLong && cmd.Flags().Lookup(name) != nil {
			return fmt.Errorf("%s comes after the target; move it in front, "+
				"or put -- before the target if it is the target's own", flag)
		}
	}
	return nil
}
