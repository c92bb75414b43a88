package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/dsssched/dsssched/clients/fuzzer"
)

// A command is a parsed command line.
type command struct {
	fuzzer.Options
	duration time.Duration
	cpu      int
	version  bool
}

// rawFlags holds the flags that need more than copying.
type rawFlags struct {
	main, secondary, timeout, memory string
	seconds                          uint32
	seed                             uint64
}

func newFlagSet(c *command, raw *rawFlags) *pflag.FlagSet {
	flags := pflag.NewFlagSet("dssfuzz", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.SetInterspersed(false)
	flags.SortFlags = false
	flags.StringVarP(&c.Seeds, "input", "i", "", "`folder` of seeds, or - to resume")
	flags.StringVarP(&c.Output, "output", "o", "", "`folder` for the queue, crashes and hangs")
	flags.StringArrayVarP(&c.Dictionaries, "dictionary", "x", nil, "`file` or folder of tokens; may be repeated")
	flags.StringVarP(&raw.timeout, "timeout", "t", "", "limit of one execution in `ms` (default: from the seeds' times)")
	flags.StringVarP(&raw.memory, "memory", "m", "none", "limit of the target's address space in `MiB`")
	flags.IntVarP(&c.MaxLength, "max-length", "G", 0, "most `bytes` in a mutated input (default 1 MiB)")
	flags.Uint32VarP(&raw.seconds, "duration", "V", 0, "stop after this many `seconds`")
	flags.Int64VarP(&c.MaxExecs, "executions", "E", 0, "stop after this `number` of executions")
	flags.BoolVar(&c.StopAtCrash, "stop-at-crash", false, "stop when a crash has been saved")
	flags.Uint64VarP(&raw.seed, "seed", "s", 0, "`number` that makes the run repeatable")
	flags.StringVarP(&raw.main, "main", "M", "", "`name` of this fuzzer, as the main one in the output folder")
	flags.StringVarP(&raw.secondary, "secondary", "S", "", "`name` of this fuzzer, as one of several there")
	flags.StringVarP(&c.Target.InputFile, "file", "f", "", "`path` from which the target reads its input")
	flags.IntVarP(&c.cpu, "cpu", "b", 0, "`number` of the CPU to run on (default: a free one)")
	flags.BoolVar(&c.version, "version", false, "print the version")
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
  dssfuzz -i - -o out -V 3600 -- ./target @@

Flags:
` + newFlagSet(&command{}, &rawFlags{}).FlagUsages()
}

func parse(args []string) (c command, err error) {
	var raw rawFlags
	flags := newFlagSet(&c, &raw)
	if err := flags.Parse(args); err != nil || c.version {
		return c, err
	}
	switch {
	case c.Seeds == "":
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
	c.Name, c.Main = cmp.Or(raw.main, raw.secondary), raw.main != ""
	c.duration = time.Duration(raw.seconds) * time.Second
	if c.Seeds == "-" {
		c.Seeds, c.Resume = "", true
	}
	if flags.Changed("seed") {
		c.RandomSeed = &raw.seed
	}
	if !flags.Changed("cpu") {
		c.cpu = anyFreeCPU
	}
	if flags.Changed("timeout") {
		// afl-fuzz's "+" asks for slow seeds to be skipped, as they always are here.
		if c.Timeout, err = milliseconds("-t", strings.TrimSuffix(raw.timeout, "+")); err != nil {
			return c, err
		}
	}
	if raw.memory != "none" {
		mebibytes, err := strconv.ParseUint(strings.TrimSuffix(raw.memory, "M"), 10, 32)
		if err != nil {
			return c, fmt.Errorf("-m is %q but must be a number of MiB, or none", raw.memory)
		}
		c.Target.MemoryLimit = int64(mebibytes) << 20
	}
	return c, c.readEnvironment()
}

// readEnvironment honours the variables of afl-fuzz that scripts rely on.
func (c *command) readEnvironment() (err error) {
	c.Resume = c.Resume || isSet("AFL_AUTORESUME")
	c.StopAtCrash = c.StopAtCrash || isSet("AFL_BENCH_UNTIL_CRASH")
	if isSet("AFL_DEBUG_CHILD") {
		c.Target.Output = os.Stderr
	}
	if isSet("AFL_NO_AFFINITY") && c.cpu == anyFreeCPU {
		c.cpu = noCPU
	}
	if text := os.Getenv("AFL_FORKSRV_INIT_TMOUT"); text != "" {
		c.Target.StartTimeout, err = milliseconds("AFL_FORKSRV_INIT_TMOUT", text)
	} else if c.Timeout > time.Second {
		c.Target.StartTimeout = 10 * c.Timeout
	}
	return err
}

func isSet(variable string) bool {
	value := os.Getenv(variable)
	return value != "" && value != "0"
}

func milliseconds(name, text string) (time.Duration, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > math.MaxInt32 {
		return 0, fmt.Errorf("%s is %q but must be a positive number of milliseconds", name, text)
	}
	return time.Duration(n) * time.Millisecond, nil
}
