package target

import (
	"fmt"
	"slices"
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
	hasFailed := signal != 0 || ended.status.ExitStatus() > 0
	if !hasFailed && job.byHand == nil {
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
	followers := 0 // the panics that have followed from the first
	if c.Kind == crash.Abort || c.Kind == crash.ExitStatus || c.Kind == crash.Leak {
		var panicked *crash.Crash
		panicked, followers = crash.ParsePanic(stderr)
		if panicked != nil && (signal != 0 || ended.status.ExitStatus() == panicStatus) {
			c, crashes = panicked, []*crash.Crash{panicked}
		}
	}
	if c.Kind == crash.Panic || (c.Kind == crash.Exception && stop != nil && !stop.IsInThrow()) {
		// The stack has been unwound, so only a run that watches throws has the fault's own.
		if i := len(ended.Throws) - 1 - followers; i >= 0 {
			c.Frames = ended.Throws[i]
		} else {
			lacks.throw = true
		}
	}
	if c.Kind.IsQuick() && c.Kind != crash.Leak && c.Kind != crash.StackOverflow {
		b.separateJoined(c, ended.Blocks, lacks)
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
		isRepeat := seen[key]
		seen[key] = true
		return isRepeat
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

// deathOf returns the signal that ended the target, and the debugger's stop for it if there is one. A
// run that our watchdog has killed has neither.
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

// reportsOf returns the sanitizers' reports of a run. It also looks at standard error, where libFuzzer
// and gcc's UBSan report, and any sanitizer whose options a script has set.
func (b *Build) reportsOf(ended *ending, signal syscall.Signal, stderr string, job job) []*crash.Crash {
	// libFuzzer has the sanitizer print its stack into the log, so the log belongs ahead of its summary.
	head, _, _ := strings.Cut(stderr, "\nSUMMARY: libFuzzer: ")
	reports := crash.ParseSanitizer(head + "\n" + ended.log)
	if len(reports) == 0 || ended.log != "" || job.byHand != nil { // only a sanitizer writes to the log
		return reports
	}
	// A report on standard error may be a quote of the input. It counts only if the run looks the part.
	endedAsSanitizersDo := signal != 0 || ended.status.ExitStatus() == sanitizer.ReportExit
	if b.Program.Runtime != "" && endedAsSanitizersDo {
		return reports
	}
	mayReportThere := b.Program.Script || b.Program.Harness == binary.LibFuzzer
	if mayReportThere && (len(reports[0].Frames) > 0 || signal != 0 || reports[0].Sanitizer == "libFuzzer") {
		return reports
	}
	return nil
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

// separateJoined mends a crash's first frames where the optimiser has joined several calls into one. Each
// gets the line of the block from which the run came. If the run has watched none of those blocks, they
// are noted as lacking.
func (b *Build) separateJoined(c *crash.Crash, entered []stack.Address, lacks *gaps) {
	const depth = 3 // a check, and helpers that print and give up
	givesUp := c.Kind == crash.Abort || c.Kind == crash.Exception || c.Signal == syscall.SIGILL
	for i, users := 0, 0; i < len(c.Frames) && users < depth; i++ {
		frames := b.symbolizer.UserFrames(c.Frames[i : i+1])
		if len(frames) == 0 {
			continue
		}
		users++
		// Of any other fault, only the innermost frame is mended, and only if it has no line.
		hasLostItsLine := frames[0].File != "" && frames[0].Line == 0
		if !givesUp && (!hasLostItsLine || users > 1) {
			return
		}
		ways := b.symbolizer.Ways(c.Frames[i], i == 0)
		latest := -1
		for _, way := range ways {
			b.joins.Store(way.Entry, true)
			if order := slices.Index(entered, way.Entry); order > latest {
				latest = order
				c.Frames[i].Address = way.Place
			}
		}
		if latest < 0 {
			for _, way := range ways {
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

func (b *Build) lastLine(text string) string {
	const longest = 200
	text = strings.TrimSpace(text)
	line := text[strings.LastIndexByte(text, '\n')+1:]
	b.hideSecrets(&line)
	return strings.Clone(line[:min(len(line), longest)])
}
