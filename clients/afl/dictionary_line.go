package afl

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// dictionaryFile is what one file holds.
type dictionaryFile struct {
	tokens   []token
	problems []string // one for each line that is skipped
}

type token struct {
	value []byte
	level int
}

var (
	// As in AFL, a quote inside a token needs no backslash. So the token ends at the first
	// quote after which the line holds no more than a comma and a comment.
	tokenLine = regexp.MustCompile(`^[^"@#]*(?:@(\d+))?[\s=]*"((?:\\.|[^\\])*?)"[,;]?(?:\s+(?:#|//).*|#[^"]*)?$`)
	escape    = regexp.MustCompile(`\\(?:x[[:xdigit:]]{2}|[0-7]{1,3}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|.)`)
	lineEnds  = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

func parseDictionary(data []byte) (c dictionaryFile) {
	// Without a byte-order mark the bytes stay as they are. The decoders replace what they cannot read.
	data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	for i, line := range strings.Split(lineEnds.Replace(string(data)), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") || strings.HasPrefix(line, "//") {
			continue
		}
		t, err := parseToken(line)
		if err != nil {
			c.problems = append(c.problems, fmt.Sprintf("line %d is skipped: %v", i+1, err))
		} else if len(t.value) > 0 {
			c.tokens = append(c.tokens, t)
		}
	}
	return c
}

func parseToken(line string) (t token, err error) {
	parts := tokenLine.FindStringSubmatch(line)
	if parts == nil {
		return t, errors.New(`it is not of the form name="value" or "value"`)
	}
	t.level, _ = strconv.Atoi(parts[1]) // without a level it is 0
	t.value = escape.ReplaceAllFunc([]byte(parts[2]), func(sequence []byte) []byte {
		value, known := unescape(string(sequence))
		if !known {
			err = fmt.Errorf(`%s is not an escape; write a byte as \xNN, and a backslash as \\`, sequence)
		}
		return []byte(value)
	})
	return t, err
}

// unescape knows C's escapes, which are Go's and a few more.
func unescape(sequence string) (value string, known bool) {
	switch sequence {
	case `\'`, `\?`:
		return sequence[1:], true
	case `\e`:
		return "\x1b", true
	}
	if octal, err := strconv.ParseUint(sequence[1:], 8, 8); err == nil {
		return string([]byte{byte(octal)}), true
	}
	value, err := strconv.Unquote(`"` + sequence + `"`)
	return value, err == nil
}
