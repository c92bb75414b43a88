package crash

import (
	"regexp"
	"strings"
)

var (
	// Before Rust 1.73 the message came first, in quotes.
	panicLine = regexp.MustCompile(`thread '.*?'(?: \(\d+\))? panicked at (?:'(.*)', )?(.+?):(\d+):\d+:?\n(.*)`)
	// aftermath matches the messages of the panics that follow from an earlier one.
	aftermath = regexp.MustCompile(`value: (Any \{ \.\. \}|PoisonError)|: Any \{ \.\. \}$|a scoped thread panicked|` +
		`panic in a (function that cannot unwind|destructor during cleanup)`)
)

// ParsePanic returns the Rust panic that has ended a run, or nil, and how many more panics have followed
// from it. Any earlier panic was caught. So was the last one, if another reason for an abort follows it.
func ParsePanic(stderr string) (c *Crash, followers int) {
	if !strings.Contains(stderr, " panicked at ") {
		return nil, 0
	}
	panics := panicLine.FindAllStringSubmatchIndex(stderr, -1)
	if len(panics) == 0 || explain(stderr[panics[len(panics)-1][1]:]) != nil {
		return nil, 0
	}
	for i := len(panics) - 1; ; i-- {
		match := panicLine.FindStringSubmatch(stderr[panics[i][0]:])
		message := match[4]
		if match[1] != "" {
			message = match[1]
		}
		if i == 0 || !aftermath.MatchString(message) {
			return reason(Panic, message, "", frameAt(match[2], match[3])), len(panics) - 1 - i
		}
	}
}
