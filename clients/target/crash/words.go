package crash

import (
	"regexp"
	"strings"

	"github.com/dsssched/dsssched/clients/target/stack"
)

// A phrase is a part of a message that gives away its kind.
type phrase struct {
	text string
	kind Kind
}

func kindOf(message string, phrases []phrase, otherwise Kind) Kind {
	for _, p := range phrases {
		if strings.Contains(message, p.text) {
			return p.kind
		}
	}
	return otherwise
}

var (
	glibcAssertion = regexp.MustCompile("([^\\s:][^:\\n]*):(\\d+): .*?(Assertion [`'](.*)' failed)")
	muslAssertion  = regexp.MustCompile(`(Assertion failed: (.*)) \((.+?): .*: (\d+)\)`)
	gnuException   = regexp.MustCompile(`terminate called after throwing an instance of '(.*)'(?:\n +what\(\): +(.*))?`)
	llvmException  = regexp.MustCompile(`terminating (?:with|due to) uncaught exception of type ` +
		`(.+?)(?:: (.*))?(?:\n|$)`)
	glibcCheck = regexp.MustCompile(`(?m)^(\*\*\* .* detected \*\*\*|double free or |corrupted (size|double)|` +
		`Fatal glibc error: malloc|(free|malloc|realloc|munmap_chunk|malloc_consolidate|mremap_chunk)\(\): ).*`)
	rustRuntime = regexp.MustCompile(`has overflowed its stack|memory allocation of \d+ bytes failed`)
)

var glibcChecks = []phrase{
	{"stack smashing", "stack-smashing"},
	{"buffer overflow", "buffer-overflow"},
	{"double free detected", "double-free"},
	{"invalid pointer", "bad-free"},
}

// lastWords is how much of the end of the output can explain an abort.
const lastWords = 16 << 10

// ExplainAbort replaces the kind Abort by the reason that the program printed last, if it gave one.
func (c *Crash) ExplainAbort(stderr string) {
	if c.Kind != Abort {
		return
	}
	if reason := explain(stderr); reason != nil {
		c.Kind, c.Message, c.Detail, c.Source = reason.Kind, reason.Message, reason.Detail, reason.Source
	}
}

// reasons holds what runtimes print before they abort.
var reasons = []struct {
	pattern *regexp.Regexp
	read    func(match []string) *Crash
}{
	{glibcAssertion, func(m []string) *Crash { return reason(Assertion, m[3], m[4], frameAt(m[1], m[2])) }},
	{muslAssertion, func(m []string) *Crash { return reason(Assertion, m[1], m[2], frameAt(m[3], m[4])) }},
	{gnuException, exception},
	{llvmException, exception},
	{glibcCheck, func(m []string) *Crash {
		return reason(kindOf(m[0], glibcChecks, "heap-corruption"), m[0], "", stack.Frame{})
	}},
	{rustRuntime, func(m []string) *Crash {
		return reason(kindOf(m[0], []phrase{{"stack", StackOverflow}}, OutOfMemory), m[0], "", stack.Frame{})
	}},
}

func reason(kind Kind, message, detail string, at stack.Frame) *Crash {
	return &Crash{Kind: kind, Message: excerpt(message), Detail: excerpt(detail), Source: at}
}

func exception(match []string) *Crash {
	return reason(Exception, strings.TrimSuffix(match[1]+": "+match[2], ": "), match[1], stack.Frame{})
}

func explain(stderr string) *Crash {
	stderr = stderr[max(len(stderr)-lastWords, 0):]
	for _, r := range reasons {
		if match := lastMatch(r.pattern, stderr); match != nil {
			return r.read(match)
		}
	}
	return nil
}

func lastMatch(pattern *regexp.Regexp, text string) []string {
	matches := pattern.FindAllStringSubmatch(text, -1)
	if matches == nil {
		return nil
	}
	return matches[len(matches)-1]
}
