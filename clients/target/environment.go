package target

import (
	"cmp"
	"os/exec"
	"slices"
	"strings"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/internal/sanitizer"
	"github.com/dsssched/dsssched/clients/target/crash"
)

// replayDefaults ask for a report with a stack on every fault.
var replayDefaults = slices.Concat(sanitizer.Lenient, sanitizer.Signals(true), []string{"malloc_context_size=30"})

// reportFormat is what the parser relies on. None of it changes which runs fail.
var reportFormat = []string{
	"print_stacktrace=1", "print_summary=1", "report_error_type=1", "color=never", "stack_trace_format=DEFAULT",
	"strip_path_prefix=''", "log_exe_name=0", "log_suffix=''", "print_legend=0", "max_leaks=0",
}

// checks says what a sanitizer looks for beside the faults that it always does. Where the user or
// the program has chosen, that holds.
type checks struct {
	leaks          bool // which LeakSanitizer cannot look for in a process that is traced
	strict         bool // in the search for leaks
	useAfterReturn bool // which moves local variables off the stack, and so can hide another crash
	fullStacks     bool // of allocations, through code without frame pointers; slow
	goOn           bool // after a report, if the build can
}

// sanitizerVariables returns those of a run whose reports are read from log, which may be "stderr".
func (b *Build) sanitizerVariables(c checks, log string, forced ...string) []string {
	useAfterReturn := "detect_stack_use_after_return=0"
	if c.useAfterReturn {
		useAfterReturn = "detect_stack_use_after_return=1"
	}
	defaults := append(slices.Clone(replayDefaults), useAfterReturn)
	// The watchdog sees to the limit on memory, and unlike the sanitizer it can give a stack.
	forced = slices.Concat(b.sanitizers.Fatal(c.leaks), reportFormat, forced,
		[]string{`log_path="` + log + `"`, "hard_rss_limit_mb=0"})
	if b.sanitizers.NeedsSymbols(c.leaks) {
		forced = append(forced, "stack_trace_format="+crash.SymbolizedFormat)
	}
	if c.fullStacks {
		forced = append(forced, "fast_unwind_on_malloc=0")
	}
	if c.goOn {
		defaults = append(defaults, "halt_on_error=0")
	}
	if c.strict {
		defaults = append(defaults, strictFlags...)
	}
	if c.leaks {
		return b.sanitizers.Variables(append(defaults, "detect_leaks=1"), forced)
	}
	return b.sanitizers.Variables(defaults, append(forced, "detect_leaks=0"))
}

// noteOverrides names those of the user's settings that a replay does not follow.
func (b *Build) noteOverrides() {
	for _, name := range []string{"AFL_KILL_SIGNAL", "AFL_DEBUG_CHILD", "AFL_ALLOW_CORES"} {
		if b.users.IsOn(name) {
			b.note(name + " has no effect on the replay of a crash")
		}
	}
	if !b.mayHaveRuntime() {
		return
	}
	forced := slices.Concat(b.sanitizers.Fatal(true), reportFormat, []string{"log_path=ours"})
	for _, flag := range b.sanitizers.Overridden(forced) {
		b.note(flag + " is ignored: dsssched collects and symbolizes the reports itself")
	}
	if !b.sanitizers.IsOn("malloc_context_size", true) {
		b.note("malloc_context_size=0 is obeyed, so there are no stacks of allocations, and leaks go unseen")
	}
}

// environment returns the whole environment of a fresh process: that of a run by hand, and then
// the given settings.
func (b *Build) environment(settings []string) []string {
	env := slices.DeleteFunc(slices.Clone(b.users), func(setting string) bool {
		return strings.HasPrefix(setting, "__AFL_") // by which a fuzzer above us would claim the target
	})
	if preload := b.users.Get("AFL_PRELOAD"); preload != "" {
		env = append(env, "LD_PRELOAD="+preload)
	}
	cmd := exec.Cmd{Env: slices.Concat(env, b.pinnedSettings(), settings)}
	return cmd.Environ() // which keeps only the last setting of each name
}

func (b *Build) pinnedSettings() []string {
	if folders := b.libraryPath(); folders != "" {
		return []string{"LD_LIBRARY_PATH=" + folders}
	}
	return nil
}

// FuzzerCommand returns the words that follow a fuzzer's "--".
func (b *Build) FuzzerCommand() []string { return slices.Concat([]string{b.path}, b.Command[1:]) }

// FuzzerEnvironment returns the settings to add to the environment of afl-fuzz or dssfuzz, after
// any others. They include AFL_TARGET_ENV if that would undo one of them.
func (b *Build) FuzzerEnvironment() []string {
	if b.mayHaveRuntime() {
		for _, flag := range b.sanitizers.Overridden(b.sanitizers.Fatal(b.sanitizers.FuzzerChecksLeaks())) {
			b.note(flag + " is ignored while fuzzing: a fuzzer sees a report only if the run aborts at once")
		}
	}
	ours := afl.Environment(slices.Concat(b.sanitizers.ForFuzzing(), b.pinnedSettings()))
	isOurs := func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return ours.Get(name) != ""
	}
	settings := slices.Concat(b.Env, ours)
	if !slices.ContainsFunc(b.forTarget, isOurs) {
		return settings
	}
	var rest []string
	for _, setting := range slices.DeleteFunc(slices.Clone(b.forTarget), isOurs) {
		name, value, _ := strings.Cut(setting, "=")
		quote := "'"
		if strings.Contains(value, quote) {
			quote = `"`
		}
		rest = append(rest, name+"="+quote+value+quote)
	}
	// afl-fuzz refuses an empty list.
	return append(settings, "AFL_TARGET_ENV="+cmp.Or(strings.Join(rest, " "), "DSSSCHED_TARGET=1"))
}

// hideSecrets replaces the values that were meant for the target alone, which it may have printed.
// A short value is more likely to be there by chance than to be a secret.
func (b *Build) hideSecrets(texts ...*string) {
	const shortest = 6
	for _, setting := range b.forTarget {
		if name, value, _ := strings.Cut(setting, "="); len(value) >= shortest {
			for _, text := range texts {
				*text = strings.ReplaceAll(*text, value, "$"+name)
			}
		}
	}
}

// Cmd returns an unstarted fresh run on the file at path, without the search for leaks, for a
// caller that traces it. If stdin is true, the caller must open the file as standard input.
func (b *Build) Cmd(path string) (cmd *exec.Cmd, stdin bool) {
	env := b.environment(b.sanitizerVariables(checks{}, "stderr"))
	return &exec.Cmd{Path: b.path, Args: b.arguments(path), Env: env}, b.takesStdin()
}
