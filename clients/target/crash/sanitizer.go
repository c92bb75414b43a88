package crash

import (
	"regexp"
	"strconv"
	"strings"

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
	undefinedLine = regexp.MustCompile(`^(.*?)(?::(\d+))?(?::\d+)?: runtime error: (.+)`)
	summaryLine   = regexp.MustCompile(`^SUMMARY: \w+: ([A-Za-z][\w-]+)`)
	accessLine    = regexp.MustCompile(`^(?:==\d+==The signal is caused by a | *)(?i:(read|write)) (?:of size|memory access)`)
	locationLine  = regexp.MustCompile(`^0x[0-9a-f]+ (is located .*?)(?: \[0x.*)?$`)
	eventLine     = regexp.MustCompile(`^(?:previously )?(allocated|freed) by thread|^ *Uninitialized value was (created)`)
	faultAddress  = regexp.MustCompile(`on unknown address 0x([0-9a-f]+) \(pc 0x([0-9a-f]+)`)
	// registers matches the parts of a headline that differ from run to run.
	registers = regexp.MustCompile(` (on (unknown )?address|on 0x|at pc |\(pc |\(pid=|in thread T).*`)
)

// ParseSanitizer returns the fault that ended a run, or nil if text holds no report. A program
// may go on after some reports, so that is the last one. Leaks count only if there is no other.
func ParseSanitizer(text string) *Crash {
	if !strings.Contains(text, "Sanitizer") && !strings.Contains(text, "runtime error: ") && !strings.Contains(text, "libFuzzer") {
		return nil
	}
	lines := strings.Split(colour.ReplaceAllString(text, ""), "\n")
	var chosen *Crash
	var body []string
	for i, line := range lines {
		c := parseHeadline(line)
		if c != nil && (chosen == nil || c.Kind != Leak) {
			chosen = c
			body = lines[i+1:]
		}
	}
	if chosen != nil {
		chosen.readBody(body)
	}
	return chosen
}

func parseHeadline(line string) *Crash {
	if strings.Contains(line, ": runtime error: ") {
		if match := undefinedLine.FindStringSubmatch(line); match != nil {
			c := &Crash{Kind: undefinedKind(match[3]), Sanitizer: UndefinedSanitizer, Message: excerpt(match[3])}
			c.Source = source(match[1], match[2])
			return c
		}
	}
	if !strings.Contains(line, "ERROR: ") && !strings.Contains(line, "WARNING: ") {
		return nil
	}
	match := errorLine.FindStringSubmatch(line)
	if match == nil {
		return nil
	}
	c := &Crash{Kind: headlineKind(match[2]), Sanitizer: strings.Clone(match[1])}
	c.Message = excerpt(registers.ReplaceAllString(match[2], ""))
	if unix.SignalNum("SIG"+c.Message) != 0 {
		c.Message = "ended by SIG" + c.Message
	}
	if fault := faultAddress.FindStringSubmatch(line); fault != nil && c.Kind == WildAccess {
		c.Kind = Fault{Address: hex(fault[1]), PC: hex(fault[2])}.kind()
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
	{"data race", "data-race"},
	{"fuzz target exited", ExitStatus},
	{"deadly signal", Abort},
	{"ABRT", Abort},
}

func headlineKind(headline string) Kind {
	word, _, _ := strings.Cut(headline, " ")
	return kindOf(headline, headlines, Kind(excerpt(strings.TrimSuffix(word, ":"))))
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

// readBody takes the first stack for the fault's own, and keeps later ones that have a known heading.
func (c *Crash) readBody(lines []string) {
	frames := &c.Frames
	for _, line := range lines {
		if frame, isFrame := parseFrame(line); isFrame {
			if frames != nil {
				*frames = append(*frames, frame)
			}
			continue
		}
		if len(c.Frames) > 0 {
			frames = nil
		}
		if event := eventLine.FindStringSubmatch(line); event != nil {
			c.Related = append(c.Related, Related{Event: strings.Clone(event[1] + event[2])})
			frames = &c.Related[len(c.Related)-1].Frames
		}
		if summary := summaryLine.FindStringSubmatch(line); summary != nil {
			c.adoptSummary(Kind(strings.Clone(summary[1])))
			return
		}
		c.readRemark(line)
	}
}

// adoptSummary takes the name in the last line of a report, unless the headline has said more.
func (c *Crash) adoptSummary(kind Kind) {
	_, listed := kinds[c.Kind]
	if !listed && kind != "undefined-behavior" && c.Kind != "data-race" {
		c.Kind = kind
	}
}

func (c *Crash) readRemark(line string) {
	if access := accessLine.FindStringSubmatch(line); access != nil && c.Access == "" && c.Kind != WildJump {
		c.Access = Read
		if strings.EqualFold(access[1], Write) {
			c.Access = Write
		}
	}
	if location := locationLine.FindStringSubmatch(line); location != nil {
		c.Message = excerpt(c.Message + "; the address " + location[1])
	}
	// For an address that no program can have, the processor reports 0 and no direction.
	if strings.Contains(line, "dereference of a high value address") {
		c.Kind = WildAccess
		c.Access = ""
	}
}

var (
	frameLine   = regexp.MustCompile(`^ +#\d+ (?:0x[0-9a-f]+ +)?(?:in )?(.*?)(?: \(BuildId: \w+\))? *$`)
	frameModule = regexp.MustCompile(`^(?:(.*?) )??\((/.*|[^ ()]+)\+0x([0-9a-f]+)\)$`)
	frameSource = regexp.MustCompile(`^(.+?) (/.*?|\S+?):(\d+)(?::\d+)?$`)
)

// parseFrame reads a frame with an address only, or one that the sanitizer has symbolized
// because a wrapper script has set its options.
func parseFrame(line string) (frame stack.Frame, isFrame bool) {
	if !strings.HasPrefix(strings.TrimLeft(line, " "), "#") {
		return frame, false
	}
	match := frameLine.FindStringSubmatch(line)
	if match == nil {
		return frame, false
	}
	if module := frameModule.FindStringSubmatch(match[1]); module != nil {
		frame.Address = stack.Address{Module: strings.Clone(module[2]), Offset: hex(module[3])}
	} else if named := frameSource.FindStringSubmatch(match[1]); named != nil {
		frame = source(named[2], named[3])
		frame.Function = stack.PlainName(named[1])
	}
	return frame, true
}

// hex and source take text that a pattern has matched, so that only an overflow can fail.
func hex(digits string) uint64 {
	value, _ := strconv.ParseUint(digits, 16, 64)
	return value
}

func source(file, line string) stack.Frame {
	number, err := strconv.Atoi(line)
	if err != nil {
		return stack.Frame{}
	}
	return stack.Frame{File: excerpt(file), Line: number}
}
