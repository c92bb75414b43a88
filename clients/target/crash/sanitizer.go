package crash

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/clients/target/stack"
)

// The names of sanitizers, as their reports have them.
const (
	AddressSanitizer   = "AddressSanitizer"
	LeakSanitizer      = "LeakSanitizer"
	MemorySanitizer    = "MemorySanitizer"
	ThreadSanitizer    = "ThreadSanitizer"
	UndefinedSanitizer = "UndefinedBehaviorSanitizer"
)

var (
	colour        = regexp.MustCompile("\x1b\\[[0-9;]*m")
	errorLine     = regexp.MustCompile(`(?:==\d+== ?(?:ERROR|WARNING)|^WARNING): (\w+Sanitizer|libFuzzer): (.+)`)
	limitLine     = regexp.MustCompile(`==\d+==(\w+Sanitizer): (hard rss limit exhausted.*)`)
	undefinedLine = regexp.MustCompile(`^(.*?)(?::(\d+))?(?::\d+)?: runtime error: (.+)`)
	summaryLine   = regexp.MustCompile(`^SUMMARY: \w+: ([A-Za-z][\w-]+)`)
	leakLine      = regexp.MustCompile(`^(Direct|Indirect) leak of (\d+) byte`)
	eventLine     = regexp.MustCompile(`^(?:previously )?(allocated|freed) by thread|` +
		`^ *Uninitialized value was (created)`)
	faultAddress = regexp.MustCompile(`on unknown address (?:0x([0-9a-f]+) )?\(pc 0x([0-9a-f]+)`)
	// registers matches the parts of a headline that differ from run to run.
	registers = regexp.MustCompile(` (on (unknown )?address|on 0x|at pc |\(pc |\(pid=|in thread T).*`)
)

// ParseSanitizer returns the faults that text reports. A program may go on after some reports, so
// the last one comes first, as the one that has ended the run. Leaks come after all others, each
// as a fault of its own.
func ParseSanitizer(text string) []*Crash {
	isMentioned := func(word string) bool { return strings.Contains(text, word) }
	if !slices.ContainsFunc([]string{"Sanitizer", "runtime error: ", "libFuzzer"}, isMentioned) {
		return nil
	}
	if isMentioned("\x1b[") {
		text = colour.ReplaceAllString(text, "")
	}
	var faults, leaks []*Crash
	lines := strings.Split(text, "\n")
	end := len(lines)
	for i, line := range slices.Backward(lines) {
		c := parseHeadline(line)
		switch {
		case c == nil:
			continue
		case c.Kind == Leak:
			leaks = append(leaks, c.eachLeak(lines[i:end])...)
		default:
			c.read(lines[i:end])
			faults = append(faults, c)
		}
		end = i
	}
	return append(faults, leaks...)
}

// eachLeak leaves out the blocks that only other leaked blocks point to, unless all are such.
func (c *Crash) eachLeak(report []string) []*Crash {
	byKind := map[string][]*Crash{}
	for i, line := range report {
		match := leakLine.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		length := slices.Index(report[i:], "")
		if length < 0 {
			length = len(report) - i
		}
		leak := *c
		leak.read(slices.Concat(report[:1], []string{""}, report[i:i+length]))
		leak.Memory.Size = decimal(match[2])
		byKind[match[1]] = append(byKind[match[1]], &leak)
	}
	for _, kind := range []string{"Direct", "Indirect"} {
		if len(byKind[kind]) > 0 {
			return byKind[kind]
		}
	}
	c.read(report)
	return []*Crash{c}
}

func parseHeadline(line string) *Crash {
	if strings.Contains(line, ": runtime error: ") {
		if match := undefinedLine.FindStringSubmatch(line); match != nil {
			c := &Crash{Kind: undefinedKind(match[3]), Sanitizer: UndefinedSanitizer, Message: excerpt(match[3])}
			c.Source = frameAt(match[1], match[2])
			return c
		}
	}
	var match []string
	if strings.Contains(line, "ERROR: ") || strings.Contains(line, "WARNING: ") {
		match = errorLine.FindStringSubmatch(line)
	} else if strings.Contains(line, "rss limit") {
		match = limitLine.FindStringSubmatch(line)
	}
	if match == nil {
		return nil
	}
	c := &Crash{Sanitizer: strings.Clone(match[1]), Message: excerpt(registers.ReplaceAllString(match[2], ""))}
	c.Kind = headlineKind(c.Message, c.Sanitizer)
	switch c.Signal = unix.SignalNum("SIG" + c.Message); {
	case c.Signal != 0:
		c.Message = "ended by SIG" + c.Message
	case c.Kind == StackOverflow:
		c.Signal = unix.SIGSEGV
	case c.Kind == Abort:
		c.Signal = unix.SIGABRT // libFuzzer does not say which
	}
	if fault := faultAddress.FindStringSubmatch(line); fault != nil && c.Kind == WildAccess && fault[1] != "" {
		c.Kind = Fault{Address: hex(fault[1]), PC: hex(fault[2])}.kind()
		c.Memory.Address = fmt.Sprintf("%#x", hex(fault[1]))
	}
	return c
}

// headlines holds those that do not begin with the name of their kind.
var headlines = []phrase{
	{"detected memory leaks", Leak},
	{"attempting double-free", "double-free"},
	{"attempting free", "bad-free"},
	{"requested allocation size", "allocation-size-too-big"},
	{"out of memory", OutOfMemory},
	{"rss limit exhausted", OutOfMemory},
	{"data race", "data-race"},
	{"fuzz target exited", ExitStatus},
	{"fuzz target overwrites", "overwritten-input"},
	{"timeout after", Hang},
	{"deadly signal", Abort},
	{"ABRT", Abort},
}

// headlineKind takes the first word for the kind, or all of a phrase of ThreadSanitizer's.
func headlineKind(headline, sanitizer string) Kind {
	name, _, _ := strings.Cut(headline, " ")
	if sanitizer == ThreadSanitizer {
		name, _, _ = strings.Cut(headline, " (")
	}
	return kindOf(headline, headlines, Kind(strings.ReplaceAll(strings.TrimSuffix(name, ":"), " ", "-")))
}

// undefinedKinds gives the messages of gcc's UBSan, which prints no summary, clang's names.
var undefinedKinds = []phrase{
	{"signed integer overflow", "signed-integer-overflow"},
	{"negation of", "signed-integer-overflow"},
	{"division by zero", "integer-divide-by-zero"},
	{"shift exponent", "invalid-shift-exponent"},
	{"left shift of", "invalid-shift-base"},
	{"out of bounds for type", "out-of-bounds-index"},
	{"insufficient space", "insufficient-object-size"},
	{"null pointer passed", "invalid-null-argument"},
	{"null pointer of type", "null-pointer-use"},
	{"misaligned address", "misaligned-pointer-use"},
	{"outside the range of representable", "float-cast-overflow"},
}

func undefinedKind(message string) Kind { return kindOf(message, undefinedKinds, "undefined-behavior") }

// read takes a report's first stack for the fault's own, and keeps later ones that have a known heading.
func (c *Crash) read(report []string) {
	frames := &c.Frames
	var last printedFrame
	for i, line := range report {
		if printed, isFrame := parseFrame(line); isFrame {
			if frames != nil && !last.isInlinedInto(printed) {
				*frames = append(*frames, printed.Frame)
				last = printed
			}
			continue
		}
		last = printedFrame{}
		if len(c.Frames) > 0 {
			frames = nil
		}
		if event := eventLine.FindStringSubmatch(line); event != nil {
			c.Related = append(c.Related, Related{Event: strings.Clone(event[1] + event[2])})
			frames = &c.Related[len(c.Related)-1].Frames
		}
		if summary := summaryLine.FindStringSubmatch(line); summary != nil {
			c.adoptSummary(Kind(strings.Clone(summary[1])))
			report = report[:i+1]
			break
		}
		c.readRemark(line)
	}
	c.Text = strings.TrimSpace(strings.Join(report, "\n")) + "\n"
}

// adoptSummary takes the name in the last line of a report, unless the headline has said more.
func (c *Crash) adoptSummary(kind Kind) {
	_, listed := c.Kind.rule()
	if !listed && kind != "undefined-behavior" && c.Sanitizer != ThreadSanitizer && c.Sanitizer != "libFuzzer" {
		c.Kind = kind
	}
}

var (
	accessLine = regexp.MustCompile(
		`^(?:==\d+==The signal is caused by a | *)(?i:(read|write)) ` +
			`(?:of size (\d+)(?: at 0x([0-9a-f]+))?|memory access)`)
	locationLine = regexp.MustCompile(`^0x[0-9a-f]+ (is located .*?)(?: \[0x.*)?$`)
	location     = regexp.MustCompile(`^is located (\d+) bytes ` +
		`(to the right of|to the left of|after|before|inside of) ` +
		`(?:(\d+)-byte region|global variable '(.*?)' defined in .* of size (\d+))`)
	stackVariable = regexp.MustCompile(`^ +\[(\d+), (\d+)\) '(.*?)'.* <== Memory access at offset (\d+) `)
)

func (c *Crash) readRemark(line string) {
	if access := accessLine.FindStringSubmatch(line); access != nil && c.Access == "" && c.Kind != WildJump {
		c.Access = strings.ToLower(access[1])
		c.Memory.Size = decimal(access[2])
		if access[3] != "" {
			c.Memory.Address = fmt.Sprintf("%#x", hex(access[3]))
		}
	}
	if located := locationLine.FindStringSubmatch(line); located != nil {
		c.Message = excerpt(c.Message + "; the address " + located[1])
		c.readLocation(located[1])
	}
	if match := stackVariable.FindStringSubmatch(line); match != nil && c.Memory.Where == "" {
		begin, end, offset := decimal(match[1]), decimal(match[2]), decimal(match[4])
		c.Memory.Variable = excerpt(match[3])
		c.Memory.locate(offset-begin, end-begin, "a stack variable")
	}
	// For an address that no program can have, the processor reports 0 and no direction.
	if strings.Contains(line, "dereference of a high value address") {
		c.Kind = WildAccess
		c.Access = ""
		c.Memory.Address = ""
	}
}

// readLocation prefers the variable that an address lies after to the one that it lies before.
func (c *Crash) readLocation(text string) {
	match := location.FindStringSubmatch(text)
	if match == nil {
		return
	}
	offset, size, what := decimal(match[1]), decimal(match[3]+match[5]), "a heap block"
	switch match[2] {
	case "to the right of", "after":
		offset += size
	case "to the left of", "before":
		if c.Memory.Where != "" {
			return
		}
		offset = -offset
	}
	if match[4] != "" {
		what = "a global variable"
	}
	c.Memory.Variable = excerpt(match[4])
	c.Memory.locate(offset, size, what)
}

func (m *Memory) locate(offset, size int64, what string) {
	m.offset, m.blockSize = offset, size
	distance, side := offset, "into"
	if offset < 0 {
		distance, side = -offset, "before"
	} else if offset >= size {
		distance, side = offset-size, "after"
	}
	bytes := func(n int64) string { return english.Plural(int(n), "byte", "") }
	m.Where = fmt.Sprintf("%s %s %s of %s", bytes(distance), side, what, bytes(size))
}

// DriverBuffer is how much of a file AFL++'s driver gives to a harness.
const DriverBuffer = 1 << 20

// ExplainPoison is for a harness under AFL++'s driver. That keeps each input at the start of one
// large buffer and poisons the rest, so ASan's report of an access past the input names neither.
func (c *Crash) ExplainPoison(inputSize int) {
	isShared := c.Memory.Where == "" // under a fork server the buffer is no block of the heap
	isPoison := c.Kind == "use-after-poison" || (c.Kind == "unknown-crash" && !isShared)
	if !isPoison || (!isShared && c.Memory.blockSize != DriverBuffer) {
		return
	}
	c.Kind = PastInput
	if c.Access == Write {
		c.Kind = PastInputWrite
	}
	c.Message = fmt.Sprintf("%s past the end of the input", cmp.Or(c.Access, "access"))
	c.Related = nil
	if !isShared {
		c.Memory.locate(c.Memory.offset, int64(inputSize), "an input")
		c.Message += "; the address is " + c.Memory.Where
	}
}

// These take text that a pattern has matched, so that only an overflow can fail.

func hex(digits string) uint64 {
	value, _ := strconv.ParseUint(digits, 16, 64)
	return value
}

func decimal(digits string) int64 {
	value, _ := strconv.ParseInt(digits, 10, 64)
	return value
}

func frameAt(file, line string) stack.Frame {
	number, err := strconv.Atoi(line)
	if err != nil {
		return stack.Frame{}
	}
	return stack.Frame{File: excerpt(file), Line: number}
}
