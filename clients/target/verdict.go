package target

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"

	"github.com/dsssched/dsssched/clients/target/crash"
)

// crashOf returns the crash that ended a run, or nil. What the target prints counts only if
// it has failed, because it may be quoting its input. Only a sanitizer writes to the log.
func (b *Build) crashOf(ended *ending) *crash.Crash {
	signal := b.signalOf(ended)
	stderr := ended.stderr
	if signal == 0 && ended.status.ExitStatus() <= 0 {
		stderr = ""
	}
	c := b.sanitizerReport(ended, stderr)
	// A panic may end in an abort, or in leaks.
	if c == nil || c.Kind == crash.Abort || c.Kind == crash.Leak {
		if panicked := crash.ParsePanic(stderr); panicked != nil && (signal != 0 || ended.status.ExitStatus() == panicStatus) {
			return panicked
		}
	}
	switch {
	case c != nil:
	case ended.outOfMemory:
		c = &crash.Crash{Kind: crash.OutOfMemory, Message: "used more than " + humanize.IBytes(uint64(b.MemoryLimit)) + " of memory"}
	case sanitizerFailure.MatchString(stderr + ended.log):
		return nil
	case signal != 0 && ended.stop != nil:
		c = crash.FromSignal(ended.stop.signal, ended.stop.fault)
	case signal != 0:
		c = crash.FromSignal(signal, nil)
	case ended.status.Exited() && b.target.IsCrashExit(ended.status.ExitStatus()):
		c = &crash.Crash{Kind: crash.ExitStatus, Message: fmt.Sprintf("exited with status %d", ended.status.ExitStatus())}
	default:
		return nil
	}
	c.ExplainAbort(stderr)
	return c
}

// sanitizerReport also looks at standard error, where libFuzzer and gcc's UBSan report, and any
// sanitizer whose options a script has set.
func (b *Build) sanitizerReport(ended *ending, stderr string) *crash.Crash {
	c := crash.ParseSanitizer(stderr + "\n" + ended.log)
	switch {
	case c == nil || ended.log != "":
		return c
	case b.target.Sanitized && (ended.status.Signaled() || b.target.IsCrashExit(ended.status.ExitStatus())):
		return c
	case (b.target.Script || b.target.LibFuzzer) && (len(c.Frames) > 0 || b.signalOf(ended) != 0 || c.Sanitizer == "libFuzzer"):
		return c
	}
	return nil
}

const (
	panicStatus = 101
	// A shell exits with this plus the signal that ended its command.
	shellSignalBase = 128
)

// signalOf returns the signal that ended the target, unless it was ours.
func (b *Build) signalOf(ended *ending) syscall.Signal {
	if ended.timedOut || ended.outOfMemory {
		return 0
	}
	if ended.status.Signaled() {
		return ended.status.Signal()
	}
	relayed := syscall.Signal(ended.status.ExitStatus() - shellSignalBase)
	if b.target.Script && (isFatal(relayed) || relayed == syscall.SIGKILL) {
		return relayed
	}
	return 0
}

// isFatal reports whether a signal is one by which a program's own fault shows.
func isFatal(signal syscall.Signal) bool {
	switch signal {
	case syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGILL, syscall.SIGTRAP, syscall.SIGABRT, syscall.SIGSYS:
		return true
	}
	return false
}

var (
	sanitizerFailure = regexp.MustCompile(`LeakSanitizer has encountered a fatal error|ReserveShadowMemoryRange failed|` +
		`Shadow memory range interleaves|ASan runtime does not come first|Sanitizer: ERROR: expected '='.*|` +
		`ERROR: Invalid value for \w+ option.*|Sanitizer: failed to (read|parse) suppressions.*`)
	loaderFailure = regexp.MustCompile(`.*(error while loading shared libraries|symbol lookup error|: not found|command not found).*`)

	errNoLeakCheck = errors.New("the search for leaks has failed; set ASAN_OPTIONS=detect_leaks=0")
)

// checkStart returns an error if a run says nothing about its input, because the build cannot
// start. To go on would be to call every known bug fixed.
func (b *Build) checkStart(ended *ending) error {
	const notFoundStatus = 127
	if ended.status.ExitStatus() == 0 || ended.timedOut {
		return nil
	}
	failure := sanitizerFailure.FindString(ended.stderr + ended.log)
	switch {
	case strings.HasPrefix(failure, "LeakSanitizer"):
		return errNoLeakCheck
	case failure != "":
		return fmt.Errorf("the sanitizer of %s cannot start (%q); check ASAN_OPTIONS and its like, AFL_PRELOAD and `ulimit -v`", b.Name(), failure)
	case ended.status.ExitStatus() == notFoundStatus && loaderFailure.MatchString(ended.stderr):
		return fmt.Errorf("target %s cannot start (%q); check its libraries and LD_LIBRARY_PATH", b.Name(), loaderFailure.FindString(ended.stderr))
	}
	return nil
}

func lastLine(text string) string {
	const longest = 200
	text = strings.TrimSpace(text)
	line := text[strings.LastIndexByte(text, '\n')+1:]
	return strings.Clone(line[:min(len(line), longest)])
}
