package main

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const armHelp = `An arm is [2x]FUZZER[+POLICY], or [2x]NAME[+POLICY]=COMMAND:

    afl, afl-z                 afl-fuzz: stock, without its deterministic stage
    afl-Z, afl-fast            afl-fuzz: in queue order, with -p fast
    dssfuzz                    dssfuzz without a daemon
    afl-cmplog, afl-z-cmplog,
    dssfuzz-cmplog             with -c and the target's CmpLog build
    afl+auto                   any of those under dsssched run --policy auto
    afl+avg/norm --bits edges  another policy, and more of the daemon's flags
    2xafl, 2xafl+auto          a -M/-S pair on two CPUs, sharing one daemon if any
    old=/opt/afl-fuzz -d       any command that takes -i, -o and -- ./target
    raw=X=1 afl-fuzz           the same with variables, which a daemon gets too
    2xfuzz                     dsssched fuzz on two CPUs; more of its flags may follow
    2xmix                      the commands of its --dry-run, with no daemon
    libfuzzer, 2xlibfuzzer     a libFuzzer binary by itself; its flags may follow`

var knownFuzzers = map[string]string{
	"afl":      "afl-fuzz",
	"afl-z":    "afl-fuzz -z",
	"afl-Z":    "afl-fuzz -Z",
	"afl-fast": "afl-fuzz -p fast",
	"dssfuzz":  "dssfuzz",

	"afl-cmplog":     "afl-fuzz -c " + cmpLogMark,
	"afl-z-cmplog":   "afl-fuzz -z -c " + cmpLogMark,
	"dssfuzz-cmplog": "dssfuzz -c " + cmpLogMark,
}

// titles names, for a verdict, the arms that a user gets without asking for any.
var titles = map[string]string{
	"afl":      "afl-fuzz",
	"afl-z":    "afl-fuzz -z",
	"afl+auto": "dsssched",

	"libfuzzer": "libFuzzer",

	"afl-cmplog":      "afl-fuzz with CmpLog",
	"afl-z-cmplog":    "afl-fuzz -z with CmpLog",
	"afl-cmplog+auto": "dsssched with CmpLog",
}

// cmpLogMark stands for the target's CmpLog build in an arm's command.
const cmpLogMark = "{cmplog}"

type armKind int

const (
	commandArm   armKind = iota // a program with AFL's flags
	campaignArm                 // `dsssched fuzz`
	stockMixArm                 // the fuzzers of `dsssched fuzz`, without it
	libFuzzerArm                // the target by itself; the rest of the command is its flags
)

// An arm is one of the things being compared.
type arm struct {
	name     string
	kind     armKind
	env      []string
	command  []string
	daemon   []string // the policy, then other flags; empty for no daemon
	fuzzers  int
	custom   bool // its command came with its name
	baseline bool
}

var variableSetting = regexp.MustCompile(`^\w+=`)

// armName cuts the command off an arm's text.
func armName(text string) string {
	name, _, _ := strings.Cut(text, "=")
	if strings.Contains(name, " ") { // the "=" is in one of the daemon's flags
		return text
	}
	return name
}

func parseArms(texts []string) (arms []arm, err error) {
	for _, text := range texts {
		a, err := parseArm(text)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(arms, func(other arm) bool { return other.folder() == a.folder() }) {
			return nil, fmt.Errorf("two arms are called %s", a.name)
		}
		arms = append(arms, a)
	}
	return arms, nil
}

func parseArm(text string) (arm, error) {
	name := armName(text)
	command, custom := strings.CutPrefix(text, name+"=")
	a := arm{name: name, fuzzers: 1, custom: custom}
	rest, pair := strings.CutPrefix(name, "2x")
	if pair {
		a.fuzzers = 2
	}
	fuzzer, daemon, scheduled := strings.Cut(rest, "+")
	switch word, flags, _ := strings.Cut(fuzzer, " "); {
	case custom:
	case word == "fuzz" && !scheduled:
		a.kind, command = campaignArm, "dsssched fuzz "+flags
	case word == "mix" && !scheduled:
		a.kind, command = stockMixArm, "dsssched fuzz "+flags
	case word == "libfuzzer" && !scheduled:
		a.kind, command = libFuzzerArm, fuzzer
		if strings.Contains(flags, "-fork=") || strings.Contains(flags, "-jobs=") {
			return a, fmt.Errorf("arm %s would lose what its running jobs have found; use 2xlibfuzzer", name)
		}
	default:
		command = knownFuzzers[fuzzer]
	}
	a.daemon, a.command = strings.Fields(daemon), strings.Fields(command)
	for len(a.command) > 0 && variableSetting.MatchString(a.command[0]) {
		a.env, a.command = append(a.env, a.command[0]), a.command[1:]
	}
	if len(a.command) == 0 || fuzzer == "" || (scheduled && len(a.daemon) == 0) {
		return a, fmt.Errorf("unknown arm %q\n%s", text, armHelp)
	}
	a.command[0] = locate(a.command[0])
	return a, nil
}

func (a arm) launches() bool { return a.kind == campaignArm || a.kind == stockMixArm }

func (a arm) needsCmpLog() bool { return slices.Contains(a.command, cmpLogMark) }

func (a arm) needsZ() bool {
	return a.command[0] == locate("afl-fuzz") && slices.Contains(a.command, "-z")
}

func (a arm) steered() bool { return len(a.daemon) > 0 || a.kind == campaignArm }

// programs returns all that the arm runs on a target, but for the target, each by its role.
func (a arm) programs(t target) map[string]string {
	if a.kind == libFuzzerArm {
		return nil
	}
	programs := map[string]string{"program": a.command[0]}
	if a.launches() && !t.isLibFuzzer {
		programs["fuzzer"] = locate("afl-fuzz")
	}
	if len(a.daemon) > 0 {
		programs["daemon"] = locate("dsssched")
	}
	return programs
}

func (a arm) runsAFL(t target) bool {
	return slices.Contains(slices.Collect(maps.Values(a.programs(t))), locate("afl-fuzz"))
}

func (a arm) title() string {
	if a.custom {
		return a.name
	}
	return cmp.Or(titles[a.name], a.name)
}

func (a arm) folder() string {
	return strings.NewReplacer("/", "_", "..", "_", " ", "_").Replace(a.name)
}
