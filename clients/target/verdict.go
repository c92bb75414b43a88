package target

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"

	"github.com/dsssched/dsssched/clients/binary"
	"github.com/dsssched/dsssched/clients/internal/sanitizer"
	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/clients/target/internal/debugger"
	"github.com/dsssched/dsssched/clients/target/stack"
)

// crashesOf returns the bugs that a run has shown, first the one that has ended it.
func (b *Build) crashesOf(ended *ending, job job, lacks *gaps) []*crash.Crash {
	stop, signal := b.deathOf(ended)
	// What the target prints counts only if it has failed, because it may be quoting its input.
	stderr := ended.stderr
	if signal == 0 && ended.status.ExitStatus() <= 0 && job.byHand == nil {
		stderr = ""
	}
	crashes := b.reportsOf(ended, signal, stderr, job)
	if c := b.endOf(ended, job, crashes, stop, signal, stderr); c != nil {
		crashes = slices.Insert(crashes, 0, c)
	}
	if len(crashes) == 0 {
		return nil
	}
	c := crashes[0]
	if c.Signal != 0 && stop != nil {
		adoptStop(c, stop)
	}
	if c.Signal == syscall.SIGILL && b.Program.Traps {
		c.Sanitizer = crash.UndefinedSanitizer
		c.Message += ", as when one of this build's checks for undefined behaviour fails"
	}
	c.ExplainAbort(stderr)
	followers := 0
	if c.Kind == crash.Abort || c.Kind == crash.ExitStatus || c.Kind == crash.Leak {
		var panicked *crash.Crash
		panicked, followers = crash.ParsePanic(stderr)
		if panicked != nil && (signal != 0 || ended.status.ExitStatus() == panicStatus) {
			c, crashes = panicked, []*crash.Crash{panicked}
		}
	}
	if c.Kind == crash.Panic || (c.Kind == crash.Exception && stop != nil && !stop.IsInThrow()) {
		i := len(ended.Throws) - 1 - followers
		if lacks.throw = i < 0; !lacks.throw {
			c.Frames = ended.Throws[i]
		}
	}
	if c.Kind.IsQuick() && c.Kind != crash.Leak && c.Kind != crash.StackOverflow {
		b.separate(c, ended.Blocks, lacks)
	}
	for _, each := range crashes {
		b.complete(each, ended, lacks)
	}
	if len(c.Frames) == 0 && stop != nil && c.Kind != crash.Leak {
		c.Frames = b.symbolizer.UserFrames(stop.Frames())
	}
	return distinct(slices.DeleteFunc(crashes, isRuntimesLeak))
}

// distinct leaves out repeated reports, and the copies of a leak that an unrolled loop makes.
func distinct(crashes []*crash.Crash) []*crash.Crash {
	seen := map[string]bool{}
	return slices.DeleteFunc(crashes, func(c *crash.Crash) bool {
		key := signature(c)
		defer func() { seen[key] = true }()
		return seen[key]
	})
}

func signature(c *crash.Crash) string {
	var key strings.Builder
	fmt.Fprint(&key, c.Kind, c.Source.Line)
	for _, frame := range c.Frames {
		fmt.Fprint(&key, " ", frame.Name(), ":", frame.Line)
		if frame.Line == 0 {
			fmt.Fprint(&key, "@", frame.Offset)
		}
	}
	return key.String()
}

const (
	panicStatus = 101
	// A shell exits with this plus the signal that ended its command.
	shellSignalBase = 128
)

// deathOf returns the signal that ended the target, unless it was ours, and where it came if that is known.
func (b *Build) deathOf(ended *ending) (*debugger.Stop, syscall.Signal) {
	stop, status := ended.Stop, ended.status
	relayed := syscall.Signal(status.ExitStatus() - shellSignalBase)
	isWrapper := stop != nil && slices.Contains(ended.Programs, stop.Program)
	var signal syscall.Signal
	switch {
	case ended.excess != withinLimits:
		return nil, 0
	case status.Signaled():
		signal = status.Signal()
	case stop != nil && stop.Exited && (status.ExitStatus() != 0 || stop.Thread == ended.pid):
		signal = stop.Signal
	case (debugger.IsFatal(relayed) || relayed == syscall.SIGKILL) && (b.Program.Script || isWrapper):
		signal = relayed
	}
	// A fault that was survived does not explain a later signal of another sort.
	if stop == nil || signal == 0 || debugger.IsFatal(signal) != debugger.IsFatal(stop.Signal) {
		return nil, signal
	}
	return stop, signal
}

// reportsOf also looks at standard error, where libFuzzer and gcc's UBSan report, and any
// sanitizer whose options a script has set. Only a sanitizer writes to the log.
func (b *Build) reportsOf(ended *ending, signal syscall.Signal, stderr string, job job) []*crash.Crash {
	// libFuzzer has the sanitizer print its stack, which so belongs ahead of its summary.
	head, _, _ := strings.Cut(stderr, "\nSUMMARY: libFuzzer: ")
	reports := crash.ParseSanitizer(head + "\n" + ended.log)
	isHidden := b.Program.Script || b.Program.Harness == binary.LibFuzzer
	switch {
	case len(reports) == 0, ended.log != "", job.byHand != nil:
	case b.Program.Runtime != "" && (signal != 0 || ended.status.ExitStatus() == sanitizer.ReportExit):
	case isHidden && (len(reports[0].Frames) > 0 || signal != 0 || reports[0].Sanitizer == "libFuzzer"):
	default:
		return nil
	}
	return reports
}

// endOf returns the crash that has ended a run, if no report describes it.
func (b *Build) endOf(
	ended *ending, job job, reports []*crash.Crash, stop *debugger.Stop, signal syscall.Signal, stderr string,
) *crash.Crash {
	status := ended.status.ExitStatus()
	switch {
	case ended.excess == overMemory:
		limit := humanize.IBytes(uint64(b.memoryLimit()))
		return &crash.Crash{Kind: crash.OutOfMemory, Message: "used more than " + limit + " of memory"}
	case ended.excess == overTime && job.locateHang:
		return &crash.Crash{Kind: crash.Hang, Message: fmt.Sprint("ran for more than ", job.timeout)}
	case len(reports) > 0 && (stop == nil || stop.Fault == nil || reports[0].Signal != 0):
		return nil
	case sanitizerFailure.MatchString(stderr + ended.log):
		return nil
	case signal != 0:
		return crash.FromSignal(signal, nil)
	case ended.status.Exited() && b.target.IsCrashExit(status):
		return &crash.Crash{Kind: crash.ExitStatus, Message: fmt.Sprint("exited with status ", status)}
	case status == panicStatus:
		panicked, _ := crash.ParsePanic(stderr)
		if panicked != nil {
			return &crash.Crash{Kind: crash.ExitStatus}
		}
	}
	return nil
}

// adoptStop corrects a crash by what the debugger has seen. A sanitizer knows only of the abort with
// which a handler of the program's own has answered a fault, and it loses the caller of a bad pointer.
func adoptStop(c *crash.Crash, stop *debugger.Stop) {
	if c.Sanitizer == "" || c.Signal != stop.Signal {
		text := c.Text
		*c = *crash.FromSignal(stop.Signal, stop.Fault)
		c.Text = text
	}
	if frames := stop.Frames(); len(frames) > 0 {
		c.Frames = frames
	}
}

// separate gives each joined call among a crash's first frames the line from which the run came to it.
func (b *Build) separate(c *crash.Crash, entered []stack.Address, lacks *gaps) {
	const depth = 3 // a check, and helpers that print and give up
	givesUp := c.Kind == crash.Abort || c.Kind == crash.Exception || c.Signal == syscall.SIGILL
	for i, users := 0, 0; i < len(c.Frames) && users < depth; i++ {
		frames := b.symbolizer.UserFrames(c.Frames[i : i+1])
		if len(frames) == 0 {
			continue
		}
		users++
		if hasLostItsLine := frames[0].File != "" && frames[0].Line == 0; !givesUp && (!hasLostItsLine || users > 1) {
			return
		}
		ways, last := b.symbolizer.Ways(c.Frames[i], i == 0), -1
		for _, way := range ways {
			b.joins.Store(way.Entry, true)
			if order := slices.Index(entered, way.Entry); order > last {
				c.Frames[i].Address, last = way.Place, order
			}
		}
		for _, way := range ways {
			if last < 0 {
				lacks.blocks = append(lacks.blocks, way.Entry)
			}
		}
	}
}

// complete gives a crash the user's frames and its text.
func (b *Build) complete(c *crash.Crash, ended *ending, lacks *gaps) {
	unloaded := parseLoaderLog(ended.loaded)
	if c.Kind == crash.Leak {
		for i, frame := range c.Frames {
			c.Frames[i] = unloaded.place(frame)
		}
		// The quick unwinder may end with a word that is no address at all.
		lost := slices.IndexFunc(c.Frames, func(f stack.Frame) bool { return f.Module == "" && f.Function == "" })
		lacks.library = lacks.library || (lost >= 0 && lost < len(c.Frames)-1)
	}
	if c.Sanitizer != "" && c.Signal == 0 && c.Kind != crash.Leak && len(c.Frames) > 0 {
		c.Checked = c.Sanitizer == crash.UndefinedSanitizer || len(b.symbolizer.UserFrames(c.Frames[:1])) > 0
	}
	c.Frames = b.symbolizer.UserFrames(c.Frames)
	if len(c.Frames) == 0 && !c.Kind.IsQuick() {
		c.Frames = append(b.symbolizer.LoopFrames(ended.loop.Inside), b.symbolizer.UserFrames(ended.loop.Callers)...)
	}
	lacks.callers = lacks.callers || c.Kind == crash.Leak
	for i := range c.Related {
		c.Related[i].Frames = b.symbolizer.UserFrames(c.Related[i].Frames)
	}
	if b.Program.Harness == binary.Driver {
		c.ExplainPoison(ended.inputSize)
	}
	c.NameFrames(func(frame stack.Frame) []string { return b.symbolizer.Describe(unloaded.place(frame)) })
	if c.Text == "" {
		const lastWords = 4 << 10
		c.Text = strings.Clone(ended.stderr[max(0, len(ended.stderr)-lastWords):])
	}
	b.hideSecrets(&c.Text, &c.Message, &c.Detail)
}

// libraries lists where a run has loaded each of its libraries.
type libraries []library

type library struct {
	path       string
	base, size uint64
}

var (
	loadedLibrary = regexp.MustCompile(`file=(.+) \[\d+\];  generating link map\n.*base: 0x(\w+) +size: 0x(\w+)`)
	libraryPath   = regexp.MustCompile(`calling init: (.+)`)
)

// parseLoaderLog reads what glibc writes under LD_DEBUG=files.
func parseLoaderLog(log string) (loaded libraries) {
	paths := map[string]string{}
	for _, match := range libraryPath.FindAllStringSubmatch(log, -1) {
		paths[filepath.Base(match[1])] = match[1]
	}
	for _, match := range loadedLibrary.FindAllStringSubmatch(log, -1) {
		l := library{path: cmp.Or(paths[filepath.Base(match[1])], match[1])}
		l.base, _ = strconv.ParseUint(match[2], 16, 64)
		l.size, _ = strconv.ParseUint(match[3], 16, 64)
		loaded = append(loaded, l)
	}
	return loaded
}

// place gives a frame its module if it has none, unless several have lain at its address in turn.
func (loaded libraries) place(frame stack.Frame) stack.Frame {
	placed := frame
	for _, l := range loaded {
		if frame.Module != "" || frame.Offset-l.base >= l.size {
			continue
		}
		address := stack.Address{Module: l.path, Offset: frame.Offset - l.base}
		if placed.Module != "" && placed.Address != address {
			return frame
		}
		placed.Address = address
	}
	return placed
}

var (
	sanitizerFailure = regexp.MustCompile(`LeakSanitizer has encountered a fatal error|ReserveShadowMemoryRange failed|` +
		`Shadow memory range interleaves|ASan runtime does not come first|Sanitizer: ERROR: expected '='.*|` +
		`ERROR: Invalid value for \w+ option.*|Sanitizer: failed to (read|parse) suppressions.*|` +
		`Failed to read options from.*|FATAL: \w+Sanitizer: unexpected memory mapping`)
	loaderFailure = regexp.MustCompile(`.*(error while loading shared libraries|symbol lookup error|: not found|` +
		`command not found|version .* not found \(required by).*`)

	errNoLeakCheck = errors.New("the search for leaks has failed; set ASAN_OPTIONS=detect_leaks=0")
)

// checkStart returns an error if a run says nothing about its input, because the build cannot
// start. To go on would be to call every known bug fixed.
func (b *Build) checkStart(ended *ending) error {
	status := ended.status.ExitStatus()
	if status == 0 {
		return nil
	}
	const notFoundStatus = 127
	switch failure := sanitizerFailure.FindString(ended.stderr + ended.log); {
	case strings.HasPrefix(failure, "LeakSanitizer"):
		return errNoLeakCheck
	case failure != "":
		return fmt.Errorf("the sanitizer of %s cannot start (%q); check ASAN_OPTIONS and its like, AFL_PRELOAD and "+
			"`ulimit -v`", b.Name(), failure)
	case (status == notFoundStatus || (status == 1 && !ended.read)) && loaderFailure.MatchString(ended.stderr):
		return fmt.Errorf("target %s cannot start (%q); check its libraries and LD_LIBRARY_PATH",
			b.Name(), loaderFailure.FindString(ended.stderr))
	}
	return nil
}

func (b *Build) lastLine(text string) string {
	const longest = 200
	text = strings.TrimSpace(text)
	line := text[strings.LastIndexByte(text, '\n')+1:]
	b.hideSecrets(&line)
	return strings.Clone(line[:min(len(line), longest)])
}
