package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
)

// A lackingFlag is one that some afl-fuzz from 4.04c to 5.02c has, and dssfuzz has not.
type lackingFlag struct {
	letter     string
	takesValue bool
	meaning    string
	instead    string
}

const (
	useAFL       = "run afl-fuzz under `dsssched run`"
	daemonOrders = "leave it out, and choose the order of seeds with `dsssched run --policy`"
	noStages     = "leave it out, as dssfuzz has no deterministic stage; -c gets past magic values"
	ownMix       = "leave it out, as dssfuzz has one mix of mutations"
)

var lackingFlags = []lackingFlag{
	{"a", true, "the input's format", "leave it out, as dssfuzz tells text from binary for each input"},
	{"A", false, "CoreSight mode", useAFL},
	{"B", true, "a map of known coverage", "leave it out, and add the inputs that reach that coverage with another -i"},
	{"d", false, "no deterministic stage", noStages},
	{"D", false, "the deterministic stage", noStages},
	{"I", true, "a command to run on a crash", "use --stop-at-crash --fail-on-crash, and run the command on status 3"},
	{"K", true, "GUI mode", useAFL},
	{"l", true, "CmpLog's options", "leave it out, as -c follows comparisons in inputs of any size"},
	{"L", false, "MOpt", ownMix}, // its value is optional from 5.01c on
	{"n", false, "fuzzing without instrumentation", "rebuild the target with afl-clang-fast, or run afl-fuzz"},
	{"N", false, "keeping the input file", "leave it out, as dssfuzz rewrites the file in place"},
	{"O", false, "FRIDA mode", useAFL},
	{"p", true, "a power schedule", daemonOrders},
	{"P", true, "a mutation strategy", ownMix},
	{"Q", false, "QEMU mode", useAFL},
	{"R", false, "Radamsa", "run afl-fuzz with its custom mutator under `dsssched run`"},
	{"T", true, "a banner", "leave it out, and name the fuzzer with -M or -S"},
	{"u", false, "splicing", "leave it out, as dssfuzz always splices"},
	{"U", false, "Unicorn mode", useAFL},
	{"w", true, "a sanitizer build", "use `dsssched fuzz --sanitizer`, or `dsssched triage --queue` afterwards"},
	{"W", false, "Wine mode", useAFL},
	{"X", false, "Nyx mode", useAFL},
	{"Y", false, "Nyx mode", useAFL},
	{"z", false, "no deterministic stage", noStages},
	{"Z", false, "the queue in order", daemonOrders},
}

func (l lackingFlag) name() string { return "afl-" + l.letter }

// declareLacking lets parsing go on past these flags, so that all are answered at once.
func declareLacking(flags *pflag.FlagSet) {
	for _, l := range lackingFlags {
		flags.StringP(l.name(), l.letter, "", l.meaning)
		flag := flags.Lookup(l.name())
		flag.Hidden = true
		if !l.takesValue {
			flag.NoOptDefVal = "set"
		}
	}
}

func refuseLacking(flags *pflag.FlagSet) error {
	var answers []string
	for _, l := range lackingFlags {
		if flags.Changed(l.name()) {
			answers = append(answers,
				fmt.Sprintf("afl-fuzz's -%s (%s) is not supported: %s", l.letter, l.meaning, l.instead))
		}
	}
	if len(answers) == 0 {
		return nil
	}
	return errors.New(strings.Join(answers, ". "))
}
