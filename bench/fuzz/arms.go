package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const armHelp = `
An arm is [2x]FUZZER[+POLICY], or [2x]NAME[+POLICY]=COMMAND:
  afl, afl-Z, afl-fast       afl-fuzz: stock, in queue order, with -p fast
  dssfuzz                    dssfuzz without a daemon
  afl-cmplog, dssfuzz-cmplog either with -c and the target's CmpLog build
  afl+avg/norm               any of those under dsssched run --policy avg/norm
  afl+avg/norm --bits edges  the same with more of the daemon's flags
  2xafl, 2xafl+avg/norm      a -M/-S pair on two CPUs, sharing one daemon if any
  old=/opt/afl-fuzz -d       any command that takes -i, -o and -- ./target
  raw=X=1 afl-fuzz           the same with variables, which a daemon gets too
  2xfuzz                     dsssched fuzz on two CPUs; more of its flags may follow
  2xmix                      the commands of its --dry-run, with no daemon
`

var defaultArms = []string{"afl", "afl+auto", "afl+avg/norm", "dssfuzz+auto"}

var knownFuzzers = map[string]string{
	"afl":      "afl-fuzz",
	"afl-Z":    "afl-fuzz -Z",
	"afl-fast": "afl-fuzz -p fast",
	"dssfuzz":  "dssfuzz",

	"afl-cmplog":     "afl-fuzz -c " + cmpLogMark,
	"dssfuzz-cmplog": "dssfuzz -c " + cmpLogMark,
}

// cmpLogMark stands for the target's CmpLog build in an arm's command.
const cmpLogMark = "{cmplog}"

// An arm is one of the things being compared.
type arm struct {
	name    string
	env     []string
	command []string
	daemon  []string // the policy, then other flags; empty for no daemon
	fuzzers int
	// launches is set if command is `dsssched fuzz`, and stock if only its fuzzers are run.
	launches, stock bool
}

var variableSetting = regexp.MustCompile(`^\w+=`)

func parseArms(texts []string) (arms []arm, err error) {
	for _, text := range texts {
		name, command, custom := strings.Cut(text, "=")
		if strings.Contains(name, " ") { // the "=" is in one of the daemon's flags
			name, custom = text, false
		}
		a := arm{name: name, fuzzers: 1}
		rest, pair := strings.CutPrefix(name, "2x")
		if pair {
			a.fuzzers = 2
		}
		fuzzer, daemon, scheduled := strings.Cut(rest, "+")
		switch kind, flags, _ := strings.Cut(fuzzer, " "); {
		case custom:
		case (kind == "fuzz" || kind == "mix") && !scheduled:
			a.launches = true
			a.stock = kind == "mix"
			command = "dsssched fuzz " + flags
		default:
			command = knownFuzzers[fuzzer]
		}
		a.daemon, a.command = strings.Fields(daemon), strings.Fields(command)
		for len(a.command) > 0 && variableSetting.MatchString(a.command[0]) {
			a.env, a.command = append(a.env, a.command[0]), a.command[1:]
		}
		if len(a.command) == 0 || fuzzer == "" || scheduled && len(a.daemon) == 0 {
			return nil, fmt.Errorf("unknown arm %q\n%s", text, armHelp)
		}
		if slices.ContainsFunc(arms, func(other arm) bool { return other.folder() == a.folder() }) {
			return nil, fmt.Errorf("two arms are called %s", name)
		}
		a.command[0] = locate(a.command[0])
		arms = append(arms, a)
	}
	return arms, nil
}

func (a arm) needsCmpLog() bool { return slices.Contains(a.command, cmpLogMark) }

func (a arm) folder() string {
	return strings.NewReplacer("/", "_", "..", "_", " ", "_").Replace(a.name)
}

// locate prefers the checkout's own build of a program to an installed one.
func locate(program string) string {
	if own := filepath.Join("bin", program); !strings.Contains(program, "/") {
		if _, err := os.Stat(own); err == nil {
			return own
		}
	}
	if path, err := exec.LookPath(program); err == nil {
		return path
	}
	return program
}
