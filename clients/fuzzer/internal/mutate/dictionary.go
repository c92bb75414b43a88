package mutate

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// LoadDictionary reads tokens as afl-fuzz -x does: from a file of lines such as
// name="value", or from a folder with one token in each file. A line marked
// name@N counts only if the path ends in @N or a higher level.
func LoadDictionary(path string) ([][]byte, error) {
	tokens, err := load(path)
	if err == nil && len(tokens) == 0 {
		err = errors.New(`it holds no token; write one a line, such as keyword="while"`)
	}
	if err != nil {
		return nil, fmt.Errorf("dictionary %s: %w", path, err)
	}
	return tokens, nil
}

func load(path string) ([][]byte, error) {
	level := 0
	if at := strings.LastIndex(path, "@"); at >= 0 {
		if n, err := strconv.Atoi(path[at+1:]); err == nil {
			path, level = path[:at], n
		}
	}
	files, err := os.ReadDir(path)
	if err != nil {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, errors.Unwrap(err)
		}
		return parseDictionary(string(text), level)
	}
	var tokens [][]byte
	for _, file := range files {
		if file.IsDir() {
			continue
		}
		token, err := os.ReadFile(filepath.Join(path, file.Name()))
		if err != nil {
			return nil, err
		}
		if len(token) > 0 {
			tokens = append(tokens, token)
		}
	}
	return tokens, nil
}

var dictionaryLine = regexp.MustCompile(`^[\w.-]*(?:@(\d+))?[\s=]*"(.*)"$`)

func parseDictionary(text string, level int) (tokens [][]byte, err error) {
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		parts := dictionaryLine.FindStringSubmatch(line)
		if parts == nil {
			return nil, fmt.Errorf(`line %d is not of the form name="value" or "value"`, i+1)
		}
		token, ok := unescape(parts[2])
		if !ok {
			return nil, fmt.Errorf(`line %d has an escape other than \\, \" and \xNN`, i+1)
		}
		if needed, _ := strconv.Atoi(parts[1]); needed <= level && len(token) > 0 {
			tokens = append(tokens, token)
		}
	}
	return tokens, nil
}

func unescape(s string) (token []byte, ok bool) {
	for s != "" {
		switch {
		case s[0] != '\\':
			token, s = append(token, s[0]), s[1:]
		case strings.HasPrefix(s, `\\`), strings.HasPrefix(s, `\"`):
			token, s = append(token, s[1]), s[2:]
		case len(s) >= 4 && s[1] == 'x':
			b, err := strconv.ParseUint(s[2:4], 16, 8)
			if err != nil {
				return nil, false
			}
			token, s = append(token, byte(b)), s[4:]
		default:
			return nil, false
		}
	}
	return token, true
}
