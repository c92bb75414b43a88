package crash

import (
	"regexp"
	"strings"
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
	llvmException  = regexp.MustCompile(`terminating (?:with|due to) uncaught exception of type (.+?)(?:: (.*))?(?:\n|$)`)
	glibcCheck     = regexp.MustCompile(`(?m)^(\*\*\* .* detected \*\*\*|double free or |corrupted (size|double)|Fatal glibc error: malloc|` +
		`(free|malloc|realloc|munmap_chunk|malloc_consolidate|mremap_chunk)\(\): ).*`)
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
	stderr = stderr[max(len(stderr)-lastWords, 0):]
	if match := lastMatch(glibcAssertion, stderr); match != nil {
		c.explain(Assertion, match[3], match[4])
		c.Source = source(match[1], match[2])
	} else if match := lastMatch(muslAssertion, stderr); match != nil {
		c.explain(Assertion, match[1], match[2])
		c.Source = source(match[3], match[4])
	} else if match := lastMatch(gnuException, stderr); match != nil {
		c.explain(Exception, strings.TrimSuffix(match[1]+": "+match[2], ": "), match[1])
	} else if match := lastMatch(llvmException, stderr); match != nil {
		c.explain(Exception, strings.TrimSuffix(match[1]+": "+match[2], ": "), match[1])
	} else if match := lastMatch(glibcCheck, stderr); match != nil {
		c.explain(kindOf(match[0], glibcChecks, "heap-corruption"), match[0], "")
	} else if match := lastMatch(rustRuntime, stderr); match != nil {
		c.explain(kindOf(match[0], []phrase{{"stack", StackOverflow}}, OutOfMemory), match[0], "")
	}
}

func (c *Crash) explain(kind Kind, message, detail string) {
	c.Kind = kind
	c.Message = excerpt(message)
	c.Detail = excerpt(detail)
}

func lastMatch(pattern *regexp.Regexp, text string) []string {
	matches := pattern.FindAllStringSubmatch(text, -1)
	if matches == nil {
		return nil
	}
	return matches[len(matches)-1]
}
