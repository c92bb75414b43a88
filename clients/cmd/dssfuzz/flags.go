package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/fuzzer"
)

// A command is a parsed command line.
type command struct {
	fuzzer.Options
	duration    time.Duration
	cpu         int
	version     bool
	failOnCrash bool
	warnings    []string
}

// rawFlags holds the flags that need more than copying.
type rawFlags struct {
	inputs                           []string
	main, secondary, timeout, memory string
	seconds                          uint32
	seed                             uint64
}

func newFlagSet(c *command, raw *rawFlags) *pflag.FlagSet {
	flags := pflag.NewFlagSet("dssfuzz", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.SetInterspersed(false)
	flags.SortFlags = false
	flags.StringArrayVarP(&raw.inputs, "input", "i", nil, "`folder` of seeds, or - to resume; may be repeated")
	flags.StringVarP(&c.Output, "output", "o", "", "`folder` for the queue, crashes and hangs")
	flags.StringArrayVarP(&c.Dictionaries, "dictionary", "x", nil, "`file` or folder of tokens; may be repeated")
	flags.StringVarP(&c.CmpLog, "cmplog", "c", "", "`program` that logs the target's comparisons, or 0 if the target does")
	flags.StringVarP(&raw.timeout, "timeout", "t", "", "limit of one execution in `ms` (default: from the seeds' times)")
	flags.StringVarP(&raw.memory, "memory", "m", "none", "limit of the target's address space in `MiB`")
	flags.IntVarP(&c.MinLength, "min-length", "g", 0, "fewest `bytes` in a mutated input (default 1)")
	flags.IntVarP(&c.MaxLength, "max-length", "G", 0, "most `bytes` in a mutated input (default 1 MiB)")
	flags.Uint32VarP(&raw.seconds, "duration", "V", 0, "stop after this many `seconds`")
	flags.Int64VarP(&c.MaxExecs, "executions", "E", 0, "stop after this `number` of executions")
	flags.BoolVar(&c.StopAtCrash, "stop-at-crash", false, "stop when a crash has been saved")
	flags.BoolVar(&c.failOnCrash, "fail-on-crash", false, "exit with status 3 if any input crashed, a seed included")
	flags.BoolVarP(&c.ExploreCrashes, "explore-crashes", "C", false, "start from crashes, and keep only inputs that crash")
	flags.Uint64VarP(&raw.seed, "seed", "s", 0, "`number` that makes the run repeatable")
	flags.StringVarP(&raw.main, "main", "M", "", "`name` of this fuzzer, as the main one in the output folder")
	flags.StringVarP(&raw.secondary, "secondary", "S", "", "`name` of this fuzzer, as one of several there")
	flags.StringArrayVarP(&c.Foreign, "foreign", "F", nil, "`folder` in which another fuzzer keeps inputs; may be repeated")
	flags.StringVarP(&c.Target.InputFile, "file", "f", "", "`path` from which the target reads its input")
	flags.StringVarP(&c.Target.InputExtension, "extension", "e", "", "`ending` of the name of the file behind @@")
	flags.IntVarP(&c.cpu, "cpu", "b", 0, "`number` of the CPU to run on (default: a free one)")
	flags.BoolVar(&c.version, "version", false, "print the version")
	declareLacking(flags)
	return flags
}

// usage has the layout of dsssched's help, from which the manual pages are made.
func usage() string {
	return `Fuzz a program that was built with one of AFL's compilers.

In its arguments @@ stands for a file with the input; without it the input is on
standard input. The daemon in DSSSCHED_SOCKET, if any, chooses the seeds.

Usage:
  dssfuzz -i SEEDS -o OUTPUT [flags] -- TARGET [ARG...]

Examples:
  dsssched run -- dssfuzz -i seeds -o out -- ./target @@
  dssfuzz -c ./target.cmplog -i seeds -o out -- ./target @@
  dssfuzz -i - -o out -V 3600 -- ./target @@

Flags:
` + newFlagSet(&command{}, &rawFlags{}).FlagUsages()
}

func parse(args []string) (c command, err error) {
	var raw rawFlags
	flags := newFlagSet(&c, &raw)
	err = flags.ParseAll(args, func(flag *pflag.Flag, value string) error { return c.set(flags, flag, value) })
	if err := cmp.Or(refuseLacking(flags), err); err != nil || c.version {
		return c, err
	}
	switch {
	case !slices.ContainsFunc(raw.inputs, func(input string) bool { return input != "" }):
		return c, errors.New("name a folder of seeds with -i, or resume with -i -")
	case c.Output == "":
		return c, errors.New("name an output folder with -o")
	case flags.NArg() == 0:
		return c, errors.New("name the target after the flags: -- ./target @@")
	case flags.Changed("main") && flags.Changed("secondary"):
		return c, errors.New("a fuzzer is either main (-M) or secondary (-S)")
	case c.MaxExecs < 0 || c.cpu < 0:
		return c, errors.New("-E and -b must not be negative")
	}
	c.Target.Command = flags.Args()
	c.takeFlags(flags, &raw)
	c.warnOfUnused()
	return c, c.takeLimits(flags, &raw)
}

// set is what parsing does with each flag, and warns if that loses an earlier value.
func (c *command) set(flags *pflag.FlagSet, flag *pflag.Flag, value string) error {
	_, repeatable := flag.Value.(pflag.SliceValue)
	given, earlier := flag.Changed, flag.Value.String()
	err := flags.Set(flag.Name, value)
	if given && !repeatable && flag.Value.String() != earlier {
		name := "--" + flag.Name
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand
		}
		c.warn("%s is given twice: %q is used, and %q is ignored", name, value, earlier)
	}
	return err
}

func (c *command) warn(format string, args ...any) {
	c.warnings = append(c.warnings, "warning: "+fmt.Sprintf(format, args...))
}

func (c *command) takeFlags(flags *pflag.FlagSet, raw *rawFlags) {
	c.AFLVariables = true
	c.SaveCrashingSeeds = c.failOnCrash
	c.Name = cmp.Or(raw.main, raw.secondary)
	c.Main = raw.main != ""
	c.Resume = slices.Contains(raw.inputs, "-")
	c.MoreSeeds = slices.DeleteFunc(raw.inputs, func(input string) bool { return input == "-" })
	switch c.CmpLog {
	case "0":
		c.CmpLog = c.Target.Command[0]
	case "-":
		c.CmpLog = ""
	}
	if flags.Changed("seed") {
		c.RandomSeed = &raw.seed
	}
	if !flags.Changed("cpu") {
		c.cpu = anyFreeCPU
		if isSet("AFL_NO_AFFINITY") {
			c.cpu = noCPU
		}
	}
}

func (c *command) takeLimits(flags *pflag.FlagSet, raw *rawFlags) error {
	c.duration = time.Duration(raw.seconds) * time.Second
	if flags.Changed("timeout") {
		// afl-fuzz's "+" asks for slow seeds to be skipped, as they always are here.
		milliseconds, err := strconv.ParseUint(strings.TrimSuffix(raw.timeout, "+"), 10, 31)
		if err != nil || milliseconds == 0 {
			return fmt.Errorf("-t is %q but must be a positive number of milliseconds", raw.timeout)
		}
		c.Timeout = time.Duration(milliseconds) * time.Millisecond
	}
	if c.Timeout > time.Second {
		c.Target.StartTimeout = 10 * c.Timeout
	}
	if raw.memory == "none" {
		return nil
	}
	size := raw.memory
	if strings.Trim(size, "0123456789") == "" {
		size += "M"
	}
	limit, err := humanize.ParseBytes(size + "iB") // afl-fuzz's k, M, G and T are powers of two
	if err != nil || limit > math.MaxInt64/2 {
		return fmt.Errorf("-m is %q but must be a number of MiB, or none", raw.memory)
	}
	c.Target.MemoryLimit = int64(limit)
	return nil
}

// ownVariables are those that the command obeys, and not a package that it uses.
var ownVariables = []string{"AFL_NO_AFFINITY", "AFL_NO_UI", "AFL_TRY_AFFINITY"}

// warnOfUnused names the settings that have no effect.
func (c *command) warnOfUnused() {
	if ignored := forkserver.IgnoredVariables(append(fuzzer.Variables(), ownVariables...)...); len(ignored) > 0 {
		c.warn("ignoring %s: dssfuzz has no such setting", strings.Join(ignored, ", "))
	}
	if c.Target.InputExtension != "" && c.Target.InputFile != "" {
		c.warn("-e is ignored, because -f names the whole file")
	}
	if len(c.Foreign) > 0 && isSet("AFL_NO_SYNC") {
		c.warn("-F is ignored, because AFL_NO_SYNC is set")
	}
}

func isSet(variable string) bool {
	value := os.Getenv(variable)
	return value != "" && value != "0"
}
