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
	if j.locateHang = false; c.Kind == crash.Hang {
		j.timeout = min(limits.Timeout, time.Second) // Run has waited for all of it
	}
	candidates := b.candidates(c)
	for _, settings := range candidates {
		j.byHand = b.confirming(settings, j.leaks)
		result, err := b.runJob(ctx, j)
		if ctx.Err() != nil {
			return Command{build: b, settings: candidates[0], addressSpace: j.addressSpace}, err
		}
		shows := func(other *crash.Crash) bool { return isSame(c, other) }
		if slices.ContainsFunc(result.Crashes(), shows) || (c.Kind == crash.Hang && result.TimedOut) {
			return Command{Confirmed: true, build: b, settings: settings, addressSpace: j.addressSpace}, nil
		}
	}
	return Command{build: b, settings: candidates[0], addressSpace: j.addressSpace}, nil
}

func isSame(a, b *crash.Crash) bool {
	if a.Kind.Family() != b.Kind.Family() {
		return false
	}
	// These strike at any line. A leak by hand may have a shorter stack.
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
	var needed []string
	switch {
	case c.Sanitizer == crash.UndefinedSanitizer && c.Signal == 0:
		needed = []string{"halt_on_error=1", "print_stacktrace=1"}
	case c.Kind == crash.Leak && !b.suspects.misleads():
		needed = strictFlags
	case c.Kind == "stack-use-after-return":
		needed = []string{"detect_stack_use_after_return=1"}
	case c.Kind == crash.OutOfMemory && b.memoryLimit() > 0:
		needed = []string{"hard_rss_limit_mb=" + megabytes(b.memoryLimit())}
	case c.Signal == syscall.SIGABRT || c.Signal == syscall.SIGILL:
		needed = []string{"handle_abort=1", "handle_sigill=1"} // the others are handled anyway
	}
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
	if c.Sanitizer == crash.UndefinedSanitizer && c.Signal == 0 { // it may lie behind another report
		all = slices.Insert(all, 1, slices.Concat(common, b.variablesByHand(c, []string{"print_stacktrace=1"}, nil)))
	}
	return all
}

// variablesByHand holds the user's own options, but not those from AFL_TARGET_ENV.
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

// confirming returns the settings under which a command is tried. They differ from its own only in
// what a trace does not allow, and in leaving the frames for us to name, which is much quicker.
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
	var before []string
	if b.InputFile != "" {
		before = append(before, safetext.Command("cp", path, b.InputFile)+" && ")
		path = b.InputFile
	}
	words := b.arguments(append(slices.Clone(earlier), path)...)
	line := safetext.Command(slices.Concat(c.settings, words)...)
	// The values that are meant for the target alone stay out of reports.
	if len(b.forTarget) > 0 {
		line = safetext.Command(slices.Concat([]string{"env"}, c.settings)...) + " $AFL_TARGET_ENV " + safetext.Command(words...)
	}
	if strings.ContainsAny(b.users.Get("AFL_TARGET_ENV"), `'"`) {
		line = "eval " + safetext.Command(safetext.Command(slices.Concat([]string{"env"}, c.settings)...)) +
			` "$AFL_TARGET_ENV" ` + safetext.Command(safetext.Command(words...))
	}
	if b.takesStdin() {
		line += " < " + safetext.Command(path)
	}
	if c.addressSpace > 0 {
		line = fmt.Sprintf("(ulimit -v %d; %s)", c.addressSpace>>10, line)
	}
	return strings.Join(append(before, line), "")
}
