package target

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/binary"
	"github.com/dsssched/dsssched/clients/internal/sanitizer"
	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

// A Command shows a crash by hand. It stays usable after its Build is closed.
type Command struct {
	// Confirmed is set if it has been run, and has shown the crash. No command can if the crash
	// needs a fork server.
	Confirmed bool

	build        *Build
	settings     []string
	addressSpace int64
}

// Reproduce finds a command that shows a crash, which Run has returned for this input and these
// limits. It tries the plainest first.
func (b *Build) Reproduce(ctx context.Context, c *crash.Crash, input Input, limits Limits) (Command, error) {
	j := b.jobUnder(input, limits)
	j.leaks = c.Kind == crash.Leak
	j.timeout += leakCheckTime
	j.locateHang = false
	if c.Kind == crash.Hang {
		j.timeout = min(limits.Timeout, time.Second) // Run has waited for all of it
	}
	candidates := b.candidates(c)
	plainest := Command{build: b, settings: candidates[0], addressSpace: j.addressSpace}
	for _, settings := range candidates {
		j.byHand = b.confirming(settings, j.leaks)
		result, err := b.runJob(ctx, j)
		if ctx.Err() != nil {
			return plainest, err
		}
		shows := func(other *crash.Crash) bool { return isSame(c, other) }
		if slices.ContainsFunc(result.Crashes(), shows) || (c.Kind == crash.Hang && result.TimedOut) {
			return Command{Confirmed: true, build: b, settings: settings, addressSpace: j.addressSpace}, nil
		}
	}
	return plainest, nil
}

func isSame(a, b *crash.Crash) bool {
	if a.Kind.Family() != b.Kind.Family() {
		return false
	}
	// These kinds stop a run on any line. A leak may have no frames without our options.
	if !a.Kind.IsQuick() || a.Kind == crash.StackOverflow || len(a.Frames) == 0 || len(b.Frames) == 0 {
		return true
	}
	return a.Frames[0].Name() == b.Frames[0].Name() && a.Frames[0].Line == b.Frames[0].Line
}

// candidates returns the settings of each command to try.
func (b *Build) candidates(c *crash.Crash) (all [][]string) {
	var common []string
	if c.Kind == crash.Panic {
		common = append(common, "RUST_BACKTRACE=1")
	}
	if preload := b.users.Get("AFL_PRELOAD"); preload != "" && b.forTarget.Get("AFL_PRELOAD") == "" {
		common = append(common, "LD_PRELOAD="+preload)
	}
	common = append(common, slices.DeleteFunc(slices.Clone(b.Env), sanitizer.IsVariable)...)
	if !b.mayHaveRuntime() {
		return [][]string{common}
	}
	needed := b.flagsToShow(c)
	lenient := slices.Concat(needed, []string{"allocator_may_return_null=1", "detect_odr_violation=0"})
	shown := []string{"log_path=stderr"}
	for _, flags := range []struct{ defaults, forced []string }{
		{needed, nil},
		{lenient, nil},
		{lenient, shown},
		{slices.Concat(lenient, []string{"detect_stack_use_after_return=0"}), shown},
		{slices.Concat(lenient, []string{"detect_stack_use_after_return=1"}), shown},
	} {
		all = append(all, slices.Concat(common, b.variablesByHand(c, flags.defaults, flags.forced)))
	}
	if isUndefinedReport(c) { // it may lie behind another report
		all = slices.Insert(all, 1, slices.Concat(common, b.variablesByHand(c, []string{"print_stacktrace=1"}, nil)))
	}
	return all
}

// flagsToShow returns the sanitizer's flags without which a run by hand would not report a crash.
func (b *Build) flagsToShow(c *crash.Crash) []string {
	switch {
	case isUndefinedReport(c):
		return []string{"halt_on_error=1", "print_stacktrace=1"}
	case c.Kind == crash.Leak && !b.suspects.misleads():
		return strictFlags
	case c.Kind == "stack-use-after-return":
		return []string{"detect_stack_use_after_return=1"}
	case c.Kind == crash.OutOfMemory && b.memoryLimit() > 0:
		return []string{fmt.Sprint("hard_rss_limit_mb=", b.memoryLimit()>>20)}
	case c.Signal == syscall.SIGABRT || c.Signal == syscall.SIGILL:
		return []string{"handle_abort=1", "handle_sigill=1"} // the others are handled anyway
	}
	return nil
}

// variablesByHand returns ASAN_OPTIONS and its like for a printed command. They hold the user's own
// options too, but not those from AFL_TARGET_ENV.
func (b *Build) variablesByHand(c *crash.Crash, defaults, forced []string) (settings []string) {
	main := cmp.Or(b.Program.Runtime, binary.ASan)
	if c.Sanitizer == crash.UndefinedSanitizer {
		main = binary.UBSan
	} else if c.Kind == crash.Leak {
		main = binary.LSan
	}
	public := append(afl.Environ(), b.Env...)
	for _, runtime := range sanitizer.Runtimes {
		var flags []string
		if runtime == main || (runtime == b.Program.Runtime && slices.Contains(defaults, "detect_odr_violation=0")) {
			flags = b.sanitizers.Unchosen(defaults)
		}
		if own := public.Get(sanitizer.Variable(runtime)); own != "" {
			flags = append(flags, own)
		}
		if len(flags) > 0 {
			settings = append(settings, sanitizer.Variable(runtime)+"="+strings.Join(append(flags, forced...), ":"))
		}
	}
	return settings
}

// confirming returns the settings under which a command is tried. Two things differ from the printed
// ones: a traced run cannot look for leaks, and we name the frames ourselves, which is much quicker.
func (b *Build) confirming(settings []string, leaks bool) []string {
	env := slices.Concat(b.users, settings, b.forTarget)
	flags := ":symbolize=0"
	if b.sanitizers.NeedsSymbols(leaks) {
		flags = ":stack_trace_format=" + crash.SymbolizedFormat
	}
	if !leaks {
		flags += ":detect_leaks=0"
	}
	confirming := append(slices.Clone(settings), "RUST_BACKTRACE=0")
	for _, runtime := range sanitizer.Runtimes {
		name := sanitizer.Variable(runtime)
		confirming = append(confirming, name+"="+env.Get(name)+flags)
	}
	return confirming
}

// Line returns the text for a shell, with the input at path. If the crash needs earlier inputs,
// earlier holds their paths.
func (c Command) Line(path string, earlier ...string) string {
	b := c.build
	if b == nil {
		return ""
	}
	if !b.takesFiles() {
		earlier = nil
	}
	copying := ""
	if b.InputFile != "" {
		copying = safetext.Command("cp", path, b.InputFile) + " && "
		path = b.InputFile
	}
	line := c.withSettings(safetext.Command(b.arguments(append(slices.Clone(earlier), path)...)...))
	if b.takesStdin() {
		line += " < " + safetext.Command(path)
	}
	if c.addressSpace > 0 {
		line = fmt.Sprintf("(ulimit -v %d; %s)", c.addressSpace>>10, line)
	}
	return copying + line
}

// withSettings puts the variables before a program and its arguments. Those in AFL_TARGET_ENV may be
// secrets, so the line refers to that variable and does not show them.
func (c Command) withSettings(program string) string {
	var assignments string
	for _, setting := range c.settings {
		// Only the value is quoted. A shell would take 'NAME=a b' for the name of a program.
		name, value, _ := strings.Cut(setting, "=")
		assignments += name + "=" + safetext.Command(value) + " "
	}
	switch {
	case strings.ContainsAny(c.build.users.Get("AFL_TARGET_ENV"), `'"`): // the shell must read its quotes
		return "eval " + safetext.Command(strings.TrimSpace("env "+assignments)) +
			` "$AFL_TARGET_ENV" ` + safetext.Command(program)
	case len(c.build.forTarget) > 0:
		return "env " + assignments + "$AFL_TARGET_ENV " + program
	}
	return assignments + program
}
