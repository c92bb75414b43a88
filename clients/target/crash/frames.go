package crash

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/dsssched/dsssched/clients/source"
	"github.com/dsssched/dsssched/clients/target/stack"
)

// SymbolizedFormat is the stack_trace_format for a sanitizer that has to name frames itself. Its
// own format would then leave out the addresses, from which all other stacks are named.
const SymbolizedFormat = `"    #%n %p in %f:%l (%m+%o)"`

var frameSource = regexp.MustCompile(`^(.+?) (/.*?|\S+?):(\d+)(?::\d+)?$`)

// A printedFrame is one line of a sanitizer's stack.
type printedFrame struct {
	stack.Frame
	prefix string // the line up to the end of the program counter
	name   string // what the sanitizer calls it, if anything
}

// isInlinedInto reports whether a later line is only the function into which this frame's was inlined.
func (f printedFrame) isInlinedInto(later printedFrame) bool {
	return f.Module != "" && f.Address == later.Address && f.name != later.name
}

// parseFrame reads a frame with an address, or one that the sanitizer has symbolized because a
// wrapper script has set its options. In a library that is no longer loaded, a frame has no
// module, and its offset is the program counter.
func parseFrame(line string) (f printedFrame, isFrame bool) {
	rest, isFrame := strings.CutPrefix(strings.TrimLeft(line, " "), "#")
	number, rest, _ := strings.Cut(rest, " ")
	if !isFrame || line[0] != ' ' || number == "" || strings.Trim(number, "0123456789") != "" {
		return f, false
	}
	var pc string
	if strings.HasPrefix(rest, "0x") {
		pc, rest, _ = strings.Cut(rest[2:], " ")
	}
	f.prefix = strings.TrimRight(line[:len(line)-len(rest)], " ")
	rest, _, _ = strings.Cut(rest, " (BuildId: ")
	rest = strings.TrimPrefix(strings.TrimSpace(rest), "in ")

	open := strings.Index(rest, "(/")
	if open < 0 {
		open = strings.LastIndexByte(rest, '(')
	}
	plus := strings.LastIndex(rest, "+0x")
	switch {
	case strings.HasSuffix(rest, "(<unknown module>)"), strings.Contains(rest, "(<null>+0x"):
		f.Offset = hex(pc)
	case open >= 0 && plus > open && strings.HasSuffix(rest, ")"):
		f.Address = stack.Address{Module: strings.Clone(rest[open+1 : plus]), Offset: hex(rest[plus+3 : len(rest)-1])}
		f.name = rest[:open]
	default:
		if named := frameSource.FindStringSubmatch(rest); named != nil {
			f.Frame = frameAt(named[2], named[3])
			f.Function = source.PlainName(strings.Clone(named[1]))
		}
	}
	return f, true
}

// NameFrames rewrites the stacks in Text with what describe knows of each address.
func (c *Crash) NameFrames(describe func(stack.Frame) []string) {
	var text strings.Builder
	var last printedFrame
	for line := range strings.Lines(c.Text) {
		printed, isFrame := parseFrame(strings.TrimSuffix(line, "\n"))
		if isFrame && last.isInlinedInto(printed) {
			continue
		}
		last = printed
		var calls []string
		if printed.Function == "" {
			calls = describe(printed.Frame)
		}
		if len(calls) == 0 {
			text.WriteString(line)
		}
		for _, call := range calls {
			fmt.Fprintf(&text, "%s in %s\n", printed.prefix, call)
		}
	}
	c.Text = text.String()
}
