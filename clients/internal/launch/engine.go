package launch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/binary"
	"github.com/dsssched/dsssched/clients/internal/aflfuzz"
)

// An engine is the program that every fuzzer of a campaign runs, and the user's flags for it.
type engine struct {
	word    string // as it stands in a command
	version string // of AFL++, such as "4.21c"; "" for dssfuzz
	// userFlags are those of --fuzzer-flags but -x, whose files are in dictionaries.
	userFlags    []string
	dictionaries []string
	parsed       aflfuzz.Command
	// memoryLimit is their -m in bytes, or 0.
	memoryLimit int64
	// endsByItself is set if the user gave the fuzzers a reason to stop. Otherwise one that
	// exits with status 0 was told to by a stray signal.
	endsByItself bool
}

func (e *engine) isAFL() bool { return e.version != "" }

func (e *engine) canFuzz(b *build) bool {
	return b.instrumented && (!e.isAFL() || !b.isLibFuzzer)
}

func (e *engine) String() string {
	if e.isAFL() {
		return "AFL++ " + e.version
	}
	return filepath.Base(e.word)
}

func findEngine(o *Options) (*engine, error) {
	e := &engine{word: o.Fuzzer}
	libFuzzer := firstLibFuzzer(slices.Concat(o.Target[:1], o.Variants, []string{o.CmpLog}))
	if libFuzzer != "" && e.word == "afl-fuzz" {
		e.word = "dssfuzz"
	}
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
		return nil, errors.New("afl-fuzz is not on PATH; install the package afl++, or use --fuzzer dssfuzz")
	case program.Path == "" && e.word != o.Fuzzer:
		return nil, fmt.Errorf("%s is a libFuzzer binary, which needs dssfuzz; install that beside dsssched", libFuzzer)
	case libFuzzer != "" && e.isAFL():
		return nil, fmt.Errorf("%s is a libFuzzer binary, which only dssfuzz can fuzz; leave out --fuzzer", libFuzzer)
	case program.Path == "":
		return nil, fmt.Errorf("--fuzzer %s cannot be found; give afl-fuzz, dssfuzz or the path of either", e.word)
	case program.Kind() == aflfuzz.Unknown || !e.isAFL() && !program.Mentions("dssfuzz"):
		return nil, fmt.Errorf("%s is neither AFL++'s afl-fuzz nor dssfuzz; "+
			"`dsssched run` takes other fuzzers, and scripts", program.Path)
	}
	if err := e.readFlags(o.FuzzerFlags); err != nil {
		return nil, err
	}
	limits := []string{"AFL_BENCH_JUST_ONE", "AFL_BENCH_UNTIL_CRASH", "AFL_EXIT_ON_TIME", "AFL_EXIT_WHEN_DONE"}
	e.endsByItself = e.parsed.Has('V') || e.parsed.Has('E') || slices.Contains(e.userFlags, "--stop-at-crash") ||
		slices.ContainsFunc(limits, o.Environ.IsOn)
	return e, nil
}

// firstLibFuzzer returns the first of the programs that is a libFuzzer binary, or "".
func firstLibFuzzer(programs []string) string {
	for _, name := range programs {
		if program, _ := binary.Inspect(name); program.IsLibFuzzer() { // any fault shows when it is opened
			return name
		}
	}
	return ""
}

// flag returns one of afl-fuzz's flags with its value, unless the user has given that flag or
// the engine is dssfuzz.
func (e *engine) flag(words ...string) []string {
	if !e.isAFL() || e.parsed.Has(words[0][1]) {
		return nil
	}
	return words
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

func (e *engine) readFlags(words []string) error {
	e.parsed = aflfuzz.ParseCommand(slices.Concat([]string{e.word}, words))
	for _, reserved := range reservedFlags {
		for _, letter := range []byte(reserved.letters) {
			if e.parsed.Has(letter) {
				return fmt.Errorf("--fuzzer-flags cannot hold -%c: %s", letter, reserved.remedy)
			}
		}
	}
	if stray := e.parsed.Target; len(stray) > 0 {
		return fmt.Errorf("--fuzzer-flags holds %q, which belongs to no flag; the target's arguments go after --",
			stray[0])
	}
	if e.parsed.Has('m') {
		if err := (*afl.Megabytes)(&e.memoryLimit).Set(e.parsed.Value('m')); err != nil {
			return fmt.Errorf("-m in --fuzzer-flags: %w", err)
		}
	}
	for i := 0; i < len(words); i++ {
		switch path, isDictionary := strings.CutPrefix(words[i], "-x"); {
		case isDictionary && path != "":
			e.dictionaries = append(e.dictionaries, path)
		case isDictionary && i+1 < len(words):
			i++
			e.dictionaries = append(e.dictionaries, words[i])
		default:
			e.userFlags = append(e.userFlags, words[i])
		}
	}
	return nil
}
