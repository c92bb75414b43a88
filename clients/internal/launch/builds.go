package launch

import (
	"fmt"
	"slices"
	"time"

	"github.com/dsssched/dsssched/clients/binary"
	"github.com/dsssched/dsssched/clients/forkserver"
)

// A build is one executable of the target, with the target's arguments.
type build struct {
	name         string // of its first fuzzer, and of its folder of seeds
	command      []string
	instrumented bool
	// slowest is the time of its slowest seed, once they have been tried.
	slowest time.Duration
}

func (b *build) program() string { return b.command[0] }

// builds are all the executables of a campaign.
type builds struct {
	plain                *build
	cmpLog               *build // nil if there is none
	variants, sanitizers []*build
}

// inspectBuilds refuses what no fuzzer could run, without running anything.
func inspectBuilds(o *Options, say func(string)) (all builds, err error) {
	inspect := func(flag, name, program string) *build {
		b, problem := inspectBuild(flag, name, slices.Concat([]string{program}, o.Target[1:]), say)
		if err == nil {
			err = problem
		}
		return b
	}
	all.plain = inspect("", mainFuzzer, o.Target[0])
	if o.CmpLog != "" {
		all.cmpLog = inspect("--cmplog", "cmplog", o.CmpLog)
	}
	for i, program := range o.Variants {
		all.variants = append(all.variants, inspect("--variant", fmt.Sprint("variant", i+1), program))
	}
	for i, program := range o.Sanitizers {
		all.sanitizers = append(all.sanitizers, inspect(sanitizerFlag, fmt.Sprint("sanitizer", i+1), program))
	}
	return all, err
}

const sanitizerFlag = "--sanitizer"

func inspectBuild(flag, name string, command []string, say func(string)) (*build, error) {
	target, err := forkserver.Inspect(forkserver.Options{Command: command})
	if err != nil && flag != "" {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	if err != nil {
		return nil, err
	}
	switch {
	case target.Harness == binary.LibFuzzer && !target.Instrumented:
		return nil, fmt.Errorf("%s is a libFuzzer binary, which has no fork server; "+
			"build the same harness with `afl-clang-fast -fsanitize=fuzzer`, or afl-clang-fast++ for C++", command[0])
	case flag == sanitizerFlag:
		if target.Runtime == "" && !target.Traps && !target.Script {
			say(fmt.Sprintf("warning: --sanitizer %s has no sanitizer in it; build it with AFL_USE_ASAN=1", command[0]))
		}
	case !target.Instrumented && !target.Script:
		return nil, fmt.Errorf("%s is not instrumented; rebuild it with afl-clang-fast or another of AFL's compilers", command[0])
	}
	return &build{name: name, command: command, instrumented: target.Instrumented}, nil
}

// forTriage lists the sanitizer builds first, because their reports say the most. A
// variant comes last, for the crashes that only it has.
func (all *builds) forTriage() (commands [][]string) {
	for _, b := range slices.Concat(all.sanitizers, []*build{all.plain}, all.variants) {
		commands = append(commands, b.command)
	}
	return commands
}
