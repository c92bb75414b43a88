// Package sanitizer composes ASAN_OPTIONS and its like. Four layers decide a flag, each ahead of
// the one before it: our defaults, what the program has built in, what the user has set, and
// what we force so that a report shows.
package sanitizer

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/binary"
)

// The exit statuses that stand for a report. They are those that afl-fuzz knows.
const (
	ReportExit = 86
	LeakExit   = 23 // of AFL++'s __AFL_LEAK_CHECK
)

// Runtimes is in the order in which a program reads their variables.
var Runtimes = []binary.Runtime{binary.ASan, binary.MSan, binary.TSan, binary.LSan, binary.UBSan}

// Variable returns the name of a runtime's variable.
func Variable(runtime binary.Runtime) string { return string(runtime) + "_OPTIONS" }

// IsVariable reports whether a name, or a NAME=value setting, is that of a runtime's variable.
func IsVariable(setting string) bool {
	name, _, _ := strings.Cut(setting, "=")
	return slices.ContainsFunc(Runtimes, func(runtime binary.Runtime) bool { return Variable(runtime) == name })
}

// Options holds what a program and its user have chosen.
type Options struct {
	runtime binary.Runtime
	users   afl.Environment
	builtIn flags
	chosen  flags // built in or the user's, in the variables that the program reads

	suppressesLeaks, suppressesReports bool
}

// Read takes the choices from a program and from the environment that it would get by hand.
func Read(file *binary.File, runtime binary.Runtime, users afl.Environment) Options {
	o := Options{runtime: runtime, users: users, builtIn: flags{}, chosen: flags{}}
	if runtime != "" {
		if file.HasLibFuzzer() { // under which a request that no allocator could meet is a bug
			o.chosen["allocator_may_return_null"] = "0"
		}
		o.readBuiltIn(file)
	}
	for _, runtime := range o.reads() {
		own := flags{}
		own.parse(users.Get(Variable(runtime)))
		o.noteSuppressions(runtime, own["suppressions"] != "")
		o.chosen.parse(users.Get(Variable(runtime)))
	}
	return o
}

// reads lists the runtimes whose variables the program reads. They share most of their flags.
func (o *Options) reads() []binary.Runtime {
	switch o.runtime {
	case "": // behind a wrapper, or in a preloaded library, there may be any
		return Runtimes
	case binary.ASan:
		return []binary.Runtime{binary.ASan, binary.LSan, binary.UBSan}
	case binary.UBSan:
		return []binary.Runtime{binary.UBSan}
	}
	return []binary.Runtime{o.runtime, binary.UBSan}
}

func (o *Options) noteSuppressions(runtime binary.Runtime, has bool) {
	if runtime == binary.LSan {
		o.suppressesLeaks = o.suppressesLeaks || has
	} else {
		o.suppressesReports = o.suppressesReports || has
	}
}

var (
	hook     = regexp.MustCompile(`^__([almt]|ub)san_default_(options|suppressions)$`)
	flagList = regexp.MustCompile(`^[\s:,]*(?:[a-z][a-z0-9_]{3,}=(?:'[^']*'|"[^"]*"|[^\s:,%]+)(?:[\s:,]+|$))+$`)
)

// readBuiltIn reads the flags of a program that defines __asan_default_options or its like. That function
// returns a constant, so any string in the program that looks like a list of flags is taken for it.
func (o *Options) readBuiltIn(file *binary.File) {
	hasOptions := false
	isHook := func(name string) bool { return strings.Contains(name, "san_default_") && hook.MatchString(name) }
	for name := range file.Definitions(isHook) {
		runtime, kind, _ := strings.Cut(strings.TrimPrefix(name, "__"), "_default_")
		o.noteSuppressions(binary.Runtime(strings.ToUpper(runtime)), kind == "suppressions")
		hasOptions = hasOptions || kind == "options"
	}
	if !hasOptions {
		return
	}
	for text := range bytes.SplitSeq(file.Constants(), []byte{0}) {
		if bytes.IndexByte(text, '=') > 0 && flagList.Match(text) {
			o.builtIn.parse(string(text))
			o.chosen.parse(string(text))
		}
	}
	o.noteSuppressions("", o.builtIn["suppressions"] != "")
}

// Chosen returns the value that the program or the user has given a flag, or "".
func (o *Options) Chosen(name string) string { return o.chosen[name] }

// IsOn reports whether a switch is on, given what it is if nobody has chosen.
func (o *Options) IsOn(name string, otherwise bool) bool {
	if value, chosen := o.chosen[name]; chosen {
		return !slices.Contains([]string{"0", "no", "false"}, value)
	}
	return otherwise
}

// MayFindLeaks reports whether there may be a LeakSanitizer that has not been turned off.
func (o *Options) MayFindLeaks() bool {
	isTurnedOff := !o.IsOn("detect_leaks", true) || !o.IsOn("malloc_context_size", true)
	return slices.Contains(o.reads(), binary.LSan) && !isTurnedOff
}

// NeedsSymbols reports whether the runtime must name frames itself, to match them with suppressions.
func (o *Options) NeedsSymbols(checkingLeaks bool) bool {
	return o.suppressesReports || (checkingLeaks && o.suppressesLeaks)
}

// Variables returns a NAME=value setting for each runtime. Both lists hold name=value flags.
func (o *Options) Variables(defaults, forced []string) (settings []string) {
	for _, runtime := range Runtimes {
		settings = append(settings, Variable(runtime)+"="+o.value(runtime, defaults, forced))
	}
	return settings
}

// Unchosen returns the defaults for which neither the program nor the user has a value. It is not enough
// to put defaults ahead of the user's flags: they would still undo what is built in, or what is set in a
// variable that is read earlier.
func (o *Options) Unchosen(defaults []string) []string {
	return slices.DeleteFunc(slices.Clone(defaults), func(flag string) bool {
		name, _, _ := strings.Cut(flag, "=")
		if name == "halt_on_error" { // each runtime has its own
			return o.builtIn[name] != ""
		}
		return o.chosen[name] != ""
	})
}

// owners names the runtimes that know a flag, unless all do. A runtime that meets more than 20
// flags which it does not know crashes at its start, so ours go only where they belong.
var owners = map[string][]binary.Runtime{
	"halt_on_error":                 {binary.ASan, binary.MSan, binary.TSan, binary.UBSan},
	"detect_odr_violation":          {binary.ASan},
	"detect_stack_use_after_return": {binary.ASan},
	"print_legend":                  {binary.ASan},
	"sleep_before_dying":            {binary.ASan},
	"max_leaks":                     {binary.LSan},
	"use_registers":                 {binary.LSan},
	"use_stacks":                    {binary.LSan},
	"print_stacktrace":              {binary.UBSan},
	"report_error_type":             {binary.UBSan},
}

func knownTo(runtime binary.Runtime, all []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(flag string) bool {
		name, _, _ := strings.Cut(flag, "=")
		return owners[name] != nil && !slices.Contains(owners[name], runtime)
	})
}

func (o *Options) value(runtime binary.Runtime, defaults, forced []string) string {
	kept := knownTo(runtime, o.Unchosen(defaults))
	if own := o.users.Get(Variable(runtime)); own != "" {
		kept = append(kept, own)
	}
	if runtime == binary.MSan && slices.Contains(forced, reportExit) { // its old spelling, on which afl-fuzz insists
		kept = append(kept, fmt.Sprint("exit_code=", ReportExit))
	}
	return strings.Join(append(kept, knownTo(runtime, forced)...), ":")
}

// Overridden returns those of the forced flags to which the user has given another value.
func (o *Options) Overridden(forced []string) (names []string) {
	ours := flags{}
	ours.parse(strings.Join(forced, ":"))
	for _, runtime := range o.reads() {
		own := flags{}
		own.parse(o.users.Get(Variable(runtime)))
		for name, value := range own {
			if ourValue, isForced := ours[name]; isForced && value != ourValue {
				names = append(names, name+" in "+Variable(runtime))
			}
		}
	}
	slices.Sort(names)
	return names
}

var reportExit = fmt.Sprint("exitcode=", ReportExit)

// Lenient holds the defaults of every run. A run ends at its first report. A failed allocation and a
// violation of the one-definition rule are not reported, because a fuzzer could not get past them.
var Lenient = []string{"halt_on_error=1", "allocator_may_return_null=1", "detect_odr_violation=0"}

// Signals returns the flags that turn the runtime's reports of fatal signals on or off.
func Signals(on bool) (flags []string) {
	value := "=0"
	if on {
		value = "=1"
	}
	for _, name := range []string{"segv", "sigbus", "abort", "sigfpe", "sigill", "sigtrap"} {
		flags = append(flags, "handle_"+name+value)
	}
	return flags
}

// Fatal returns the flags under which a report ends the run at once, in a way that a fuzzer
// takes for a crash. afl-fuzz refuses a variable that lacks the first two, whatever follows them.
func (o *Options) Fatal(checkingLeaks bool) []string {
	forced := []string{"abort_on_error=1", "symbolize=0", reportExit, "sleep_before_dying=0"}
	if o.NeedsSymbols(checkingLeaks) {
		forced = append(forced, "symbolize=1")
	}
	return forced
}

// FuzzerChecksLeaks reports whether leaks are looked for under ForFuzzing.
func (o *Options) FuzzerChecksLeaks() bool {
	return o.MayFindLeaks() && o.IsOn("detect_leaks", o.runtime == binary.LSan)
}

// ForFuzzing returns the variables of a fuzzer's runs, which leave out the work that only
// serves a reader.
func (o *Options) ForFuzzing() []string {
	defaults := slices.Concat(Lenient, Signals(false), []string{"detect_stack_use_after_return=0"})
	if !o.FuzzerChecksLeaks() {
		// Recording where each block was allocated is slow, but a leak without it goes unreported.
		defaults = append(defaults, "detect_leaks=0", "malloc_context_size=0")
	}
	settings := o.Variables(defaults, o.Fatal(o.FuzzerChecksLeaks()))
	if o.users.Get("RUST_BACKTRACE") != "" { // a panic would take so long to print it that it passed for a hang
		settings = append(settings, "RUST_BACKTRACE=0")
	}
	return settings
}

// flags maps the names of a sanitizer's flags to their values. The last value counts.
type flags map[string]string

var flagSetting = regexp.MustCompile(`(\w+)=(?:'([^']*)'|"([^"]*)"|([^\s:,]*))`)

func (f flags) parse(options string) { f.parseNested(options, 0) }

func (f flags) parseNested(options string, depth int) {
	const deepest = 4
	for _, match := range flagSetting.FindAllStringSubmatch(options, -1) {
		name, value := match[1], match[2]+match[3]+match[4]
		f[name] = value
		if (name == "include" || name == "include_if_exists") && depth < deepest {
			included, _ := os.ReadFile(value) // the runtime complains of a file that it cannot read
			f.parseNested(string(included), depth+1)
		}
	}
}
