package crash

import (
	"regexp"
	"strings"

	"github.com/dsssched/dsssched/clients/target/stack"
)

var (
	// Before Rust 1.73 the message came first, in quotes.
	panicLine = regexp.MustCompile(`thread '.*?'(?: \(\d+\))? panicked at (?:'(.*)', )?(.+?):(\d+):\d+:?\n(.*)`)
	rustFrame = regexp.MustCompile(`^ +\d+: +(?:0x[0-9a-f]+ - )?(.+)$`)
	rustPlace = regexp.MustCompile(`^ +at (.+?):(\d+)(?::\d+)?$`)
)

// ParsePanic returns the first Rust panic in stderr, or nil. Later ones follow from it, as when
// the main thread joins one that has panicked. There are frames if RUST_BACKTRACE was set.
func ParsePanic(stderr string) *Crash {
	if !strings.Contains(stderr, " panicked at ") {
		return nil
	}
	match := panicLine.FindStringSubmatch(stderr)
	if match == nil {
		return nil
	}
	c := &Crash{Kind: Panic, Message: excerpt(match[4]), Source: source(match[2], match[3])}
	if match[1] != "" {
		c.Message = excerpt(match[1])
	}
	_, backtrace, _ := strings.Cut(stderr, "\nstack backtrace:\n")
	for line := range strings.SplitSeq(backtrace, "\n") {
		if frame := rustFrame.FindStringSubmatch(line); frame != nil {
			if strings.Contains(frame[1], "__rust_begin_short_backtrace") { // the rest only starts the thread
				break
			}
			name := strings.TrimPrefix(frame[1], "<unknown>")
			c.Frames = append(c.Frames, stack.Frame{Function: stack.PlainName(name)})
			continue
		}
		place := rustPlace.FindStringSubmatch(line)
		if place == nil || len(c.Frames) == 0 {
			break
		}
		last := &c.Frames[len(c.Frames)-1]
		at := source(place[1], place[2])
		last.File = at.File
		last.Line = at.Line
	}
	return c
}
