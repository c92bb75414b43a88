package main

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/fuzzer"
)

// longestTimeout is what -t none stands for. The fuzzer multiplies its timeout, which must not overflow.
const longestTimeout = math.MaxInt32 * time.Millisecond

// settings is the command line. Most flags go straight into the fuzzer's options.
type settings struct {
	fuzzer.Options
	flags *pflag.FlagSet

	inputs          []string
	main, secondary string
	seconds         uint32
	seed            uint64
	cpu             int
	failOnCrash     bool
}

func (s *settings) declare(flags *pflag.FlagSet) {
	s.flags = flags
	flags.SetInterspersed(false)
	flags.SortFlags = false
	flags.StringArrayVarP(&s.inputs, "input", "i", nil, "`folder` of seeds, or - to resume; may be repeated")
	flags.StringVarP(&s.Output, "output", "o", "", "`folder` for the queue, crashes and hangs")
	flags.StringArrayVarP(&s.Dictionaries, "dictionary", "x", nil, "`file` or folder of tokens; may be repeated")
	flags.StringVarP(&s.CmpLog, "cmplog", "c", "",
		"`program` that logs the target's comparisons, or 0 if the target does")
	flags.VarP((*afl.Timeout)(&s.Timeout), "timeout", "t",
		"limit of one execution in `ms` (default: from the seeds' times)")
	flags.VarP((*afl.Megabytes)(&s.Target.MemoryLimit), "address-space", "m",
		"limit of the target's address space in `MiB`")
	flags.IntVarP(&s.MinLength, "min-length", "g", 0, "fewest `bytes` in a mutated input (default 1)")
	flags.IntVarP(&s.MaxLength, "max-length", "G", 0, "most `bytes` in a mutated input (default 1 MiB)")
	flags.Uint32VarP(&s.seconds, "duration", "V", 0, "stop after this many `seconds`")
	flags.Int64VarP(&s.MaxExecs, "executions", "E", 0, "stop after this `number` of executions")
	flags.BoolVar(&s.StopAtCrash, "stop-at-crash", false, "stop when a crash has been saved")
	flags.BoolVar(&s.failOnCrash, "fail-on-crash", false, "exit with status 3 if any input crashed, a seed included")
	flags.BoolVarP(&s.ExploreCrashes, "explore-crashes", "C", false,
		"start from crashes, and keep only inputs that crash")
	flags.Uint64VarP(&s.seed, "seed", "s", 0, "`number` that makes the run repeatable")
	flags.StringVarP(&s.main, "main", "M", "", "`name` of this fuzzer, as the main one in the output folder")
	flags.StringVarP(&s.secondary, "secondary", "S", "", "`name` of this fuzzer, as one of several there")
	flags.StringArrayVarP(&s.Foreign, "foreign", "F", nil,
		"`folder` in which another fuzzer keeps inputs; may be repeated")
	flags.StringVarP(&s.Target.InputFile, "file", "f", "", "`path` from which the target reads its input")
	flags.StringVarP(&s.Target.InputExtension, "extension", "e", "", "`ending` of the name of the file behind @@")
	flags.IntVarP(&s.cpu, "cpu", "b", 0, "`number` of the CPU to run on (default: a free one)")
	declareLacking(flags)
}

func (s *settings) check(target []string) error {
	if err := refuseLacking(s.flags); err != nil {
		return err
	}
	switch {
	case !slices.ContainsFunc(s.inputs, func(input string) bool { return input != "" }):
		return errors.New("name a folder of seeds with -i, or resume with -i -")
	case s.Output == "":
		return errors.New("name an output folder with -o")
	case len(target) == 0:
		return errors.New("name the target after the flags: -- ./target @@")
	case s.flags.Changed("main") && s.flags.Changed("secondary"):
		return errors.New("a fuzzer is either main (-M) or secondary (-S)")
	case s.MaxExecs < 0 || s.cpu < 0:
		return errors.New("-E and -b must not be negative")
	}
	return nil
}

// options completes the fuzzer's options with the flags that need more than copying.
func (s *settings) options(target []string) fuzzer.Options {
	o := s.Options
	o.Target.Command = target
	o.AFLVariables = true
	o.SaveCrashingSeeds = s.failOnCrash
	o.Name = cmp.Or(s.main, s.secondary)
	o.Main = s.main != ""
	o.Resume = slices.Contains(s.inputs, "-")
	o.MoreSeeds = slices.DeleteFunc(s.inputs, func(input string) bool { return input == "-" })
	switch o.CmpLog {
	case "0":
		o.CmpLog = target[0]
	case "-":
		o.CmpLog = ""
	}
	if s.flags.Changed("seed") {
		o.RandomSeed = &s.seed
	}
	o.Timeout = min(o.Timeout, longestTimeout)
	if o.Timeout > time.Second {
		o.Target.StartTimeout = 10 * o.Timeout
	}
	return o
}

// ownVariables are those that the command obeys, and not a package that it uses.
var ownVariables = []string{"AFL_NO_AFFINITY", "AFL_NO_UI", "AFL_TRY_AFFINITY"}

// warnOfUnused names the settings that have no effect.
func (s *settings) warnOfUnused(warn func(message string)) {
	if ignored := forkserver.IgnoredVariables(append(fuzzer.Variables(), ownVariables...)...); len(ignored) > 0 {
		warn("ignoring " + strings.Join(ignored, ", ") + ": dssfuzz has no such setting")
	}
	if s.Target.InputExtension != "" && s.Target.InputFile != "" {
		warn("-e is ignored, because -f names the whole file")
	}
	if len(s.Foreign) > 0 && afl.IsOn("AFL_NO_SYNC") {
		warn("-F is ignored, because AFL_NO_SYNC is set")
	}
}
