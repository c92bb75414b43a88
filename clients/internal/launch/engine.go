package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/dsssched/dsssched/clients/internal/aflfuzz"
)

// An engine is the program that every fuzzer of a campaign runs, and the user's flags for it.
type engine struct {
	word    string // as it stands in a command
	version string // of AFL++, such as "4.21c"; "" for dssfuzz
	flags   aflfuzz.Command
}

func (e *engine) isAFL() bool { return e.version != "" }

func (e *engine) String() string {
	if e.isAFL() {
		return "AFL++ " + e.version
	}
	return filepath.Base(e.word)
}

func findEngine(o *Options) (*engine, error) {
	e := &engine{word: o.Fuzzer}
	if self, err := os.Executable(); err == nil && e.word == "dssfuzz" {
		// The one that came with this program speaks the same protocol.
		if beside := aflfuzz.Inspect(filepath.Join(filepath.Dir(self), e.word)); beside.Path != "" {
			e.word = beside.Path
		}
	}
	program := aflfuzz.Inspect(e.word)
	e.version = program.Version()
	switch {
	case program.Path == "" && e.word == "afl-fuzz":
		return nil, fmt.Errorf("%s is not on PATH; install it (Debian and Ubuntu have afl++), or use --fuzzer dssfuzz", e.word)
	case program.Path == "":
		return nil, fmt.Errorf("--fuzzer %s cannot be found; it must be afl-fuzz, dssfuzz or the path of either", e.word)
	case program.Kind() == aflfuzz.Unknown || !e.isAFL() && !program.Mentions("dssfuzz"):
		return nil, fmt.Errorf("%s is neither AFL++'s afl-fuzz nor dssfuzz; `dsssched run` takes other fuzzers, and scripts", program.Path)
	}
	e.flags = aflfuzz.ParseCommand(slices.Concat([]string{e.word}, o.FuzzerFlags))
	return e, e.checkFlags()
}

// reservedFlags are the fuzzers' options that a user cannot pass on, with what to do instead.
var reservedFlags = []struct{ letters, remedy string }{
	{"i", "name the seeds with --corpus"},
	{"o", "name the folder with --output"},
	{"MS", "each fuzzer is given a name of its own"},
	{"b", "choose the cores with taskset, in front of dsssched"},
	{"c", "name the build with --cmplog"},
	{"t", "give the limit with --timeout, which triage obeys too"},
	{"fe", "triage could not run the target in the same way; use `dsssched run`"},
	{"nOQUWXY", "the builds must be instrumented by a compiler; use `dsssched run`"},
	{"C", "a queue of crashes would not grow the corpus; use `dsssched run`"},
}

func (e *engine) checkFlags() error {
	for _, reserved := range reservedFlags {
		for _, letter := range []byte(reserved.letters) {
			if e.flags.Has(letter) {
				return fmt.Errorf("--fuzzer-flags cannot hold -%c: %s", letter, reserved.remedy)
			}
		}
	}
	if len(e.flags.Target) > 0 {
		return fmt.Errorf("--fuzzer-flags holds %q, which belongs to no flag; the target's arguments go after --", e.flags.Target[0])
	}
	return nil
}

// endsByItself reports whether the user gave the fuzzers a reason to stop. Otherwise one
// that exits with status 0 was told to by a stray signal.
func (e *engine) endsByItself(o *Options) bool {
	variables := []string{"AFL_BENCH_JUST_ONE", "AFL_BENCH_UNTIL_CRASH", "AFL_EXIT_ON_TIME", "AFL_EXIT_WHEN_DONE"}
	return e.flags.Has('V') || e.flags.Has('E') || slices.Contains(o.FuzzerFlags, "--stop-at-crash") || slices.ContainsFunc(variables, o.isSet)
}
