package target

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/clients/target/stack"
)

// sanitizerDefaults ask for a report with a stack on every fault. The user's options win.
var sanitizerDefaults = []string{
	"handle_segv=1", "handle_sigbus=1", "handle_abort=1", "handle_sigfpe=1", "handle_sigill=1", "handle_sigtrap=1",
	"detect_leaks=1", "detect_stack_use_after_return=1", "malloc_context_size=30", "print_legend=0",
}

// reportFormat is what the parser relies on, so it wins over the user's options. None of it
// changes which runs fail.
var reportFormat = []string{
	"symbolize=0", "print_stacktrace=1", "print_summary=1", "report_error_type=1", "color=never", "stack_trace_format=DEFAULT",
	"strip_path_prefix=''", "log_exe_name=0", "log_suffix=''", "sleep_before_dying=0",
}

var optionVariable = regexp.MustCompile(`^[A-Z]+SAN_OPTIONS=`)

// noteOverrides names those of the user's settings that a replay does not follow.
func (b *Build) noteOverrides() {
	for _, name := range []string{"AFL_KILL_SIGNAL", "AFL_DEBUG_CHILD", "AFL_ALLOW_CORES"} {
		if os.Getenv(name) != "" {
			b.Note(name + " has no effect on the replay of a crash")
		}
	}
	if !b.target.Sanitized && !b.target.Script {
		return
	}
	for _, setting := range os.Environ() {
		if !optionVariable.MatchString(setting) {
			continue
		}
		variable, options, _ := strings.Cut(setting, "=")
		for _, option := range strings.FieldsFunc(options, func(r rune) bool { return strings.ContainsRune(":, \t\n", r) }) {
			name, _, _ := strings.Cut(option, "=")
			forced := slices.ContainsFunc(reportFormat, func(ours string) bool { return strings.HasPrefix(ours, name+"=") && ours != option })
			if forced || name == "log_path" {
				b.Note(fmt.Sprintf("%s in %s is ignored: triage collects and symbolizes the reports itself", name, variable))
			}
			if option == "malloc_context_size=0" {
				b.Note(fmt.Sprintf("%s in %s is obeyed, so there are no stacks of allocations, and leaks may go unseen", option, variable))
			}
		}
	}
}

// environment returns the settings of one run, whose files are in folder.
func (b *Build) environment(job job, folder string) []string {
	forced := slices.Concat(reportFormat, []string{fmt.Sprintf(`log_path="%s/%s"`, folder, logName)})
	if job.SkipLeaks || b.leaksOff.Load() {
		forced = append(forced, "detect_leaks=0")
	}
	backtrace := "RUST_BACKTRACE=0"
	if job.backtrace {
		forced = append(forced, "fast_unwind_on_malloc=0")
		backtrace = "RUST_BACKTRACE=full"
	}
	env := []string{backtrace, strayMarker + folder + "/"}
	for _, setting := range b.target.Env {
		switch {
		case optionVariable.MatchString(setting):
			env = append(env, setting+":"+strings.Join(forced, ":"))
		case !strings.HasPrefix(setting, "RUST_BACKTRACE=") && !strings.HasPrefix(setting, strayMarker):
			env = append(env, setting)
		}
	}
	return env
}

// takesFile is also true of a libFuzzer harness, which outside a fuzzer reads only named files.
func (b *Build) takesFile() bool {
	return b.target.TakesFile() || b.target.Driver || b.target.LibFuzzer
}

// takesStdin is also true, whatever its arguments, of a harness that takes its input from a
// fuzzer's shared memory. Outside a fuzzer, AFL++'s macros read standard input.
func (b *Build) takesStdin() bool { return !b.takesFile() || b.sharesInput }

func (b *Build) arguments(path string) []string {
	args := b.target.Arguments(path)
	if b.takesFile() && !b.target.TakesFile() {
		args = append(args, path)
	}
	return args
}

// An Invocation is how to run an input by hand.
type Invocation struct {
	Env       []string
	Arguments []string
	Stdin     string // the file to redirect, or ""
}

// Invocation returns the command that shows a crash again, with the input at path. It holds
// the user's own settings for the target, and those of ours on which the crash may depend.
func (b *Build) Invocation(c *crash.Crash, path string) Invocation {
	call := Invocation{Arguments: b.arguments(path)}
	if b.takesStdin() {
		call.Stdin = path
	}
	ours := map[string]string{}
	switch {
	case c.Kind == crash.Panic:
		call.Env = append(call.Env, "RUST_BACKTRACE=1")
	case c.Sanitizer == crash.UndefinedSanitizer:
		ours["UBSAN_OPTIONS"] = "halt_on_error=1:print_stacktrace=1"
	case c.Sanitizer == crash.AddressSanitizer:
		ours["ASAN_OPTIONS"] = "allocator_may_return_null=1:handle_abort=1"
		if c.Kind == "stack-use-after-return" {
			ours["ASAN_OPTIONS"] += ":detect_stack_use_after_return=1"
		}
	}
	for _, setting := range b.target.Env {
		name, value, _ := strings.Cut(setting, "=")
		switch {
		case optionVariable.MatchString(setting) && !b.target.Sanitized && !b.target.Script:
		case optionVariable.MatchString(setting):
			if options := strings.Trim(ours[name]+":"+os.Getenv(name), ":"); options != "" {
				call.Env = append(call.Env, name+"="+options)
			}
		case value != os.Getenv(name) && name != "LD_BIND_NOW": // from AFL_PRELOAD or AFL_TARGET_ENV
			call.Env = append(call.Env, setting)
		}
	}
	return call
}

// Detects reports whether the build could give a report of this sanitizer. What lies behind a
// script is not known.
func (b *Build) Detects(sanitizer string) bool {
	if b.target.Script {
		return true
	}
	has := func(name string) bool { return stack.NamesSymbol(b.target.Path, name) }
	switch sanitizer {
	case crash.AddressSanitizer:
		return has("__asan_init")
	case crash.MemorySanitizer:
		return has("__msan_init")
	case crash.ThreadSanitizer:
		return has("__tsan_init")
	case crash.LeakSanitizer:
		switchedOff := leaksOff.MatchString(os.Getenv("ASAN_OPTIONS") + ":" + os.Getenv("LSAN_OPTIONS"))
		return (has("__asan_init") || has("__lsan_init")) && !switchedOff && !b.leaksOff.Load()
	case crash.UndefinedSanitizer:
		return b.checksUndefined()
	}
	return true
}

// hasUndefinedChecks looks for calls of UBSan's handlers, since clang's other sanitizers bring
// those along unused. Only the handlers of CFI call one another.
func (b *Build) hasUndefinedChecks() bool {
	return stack.Calls(b.target.Path, func(name string) bool {
		return strings.HasPrefix(name, "__ubsan_handle_") && !strings.HasPrefix(name, "__ubsan_handle_cfi_")
	})
}

var leaksOff = regexp.MustCompile(`\b(detect_leaks|malloc_context_size)=(0|no|false)\b`)
