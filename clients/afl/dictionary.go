package afl

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// MaxToken is the length of the longest token that afl-fuzz takes.
const MaxToken = 128

// maxNamedLines is how many unreadable lines of one file are named. The rest are counted.
const maxNamedLines = 10

// ReadDictionary reads a file of lines such as name="value", or a folder. A line marked name@N
// counts only if the path ends in @N or a higher level. Each file of a folder is a
// dictionary if it looks like one, and otherwise one token. Whatever is skipped is passed to warn.
func ReadDictionary(path string, warn func(message string)) ([][]byte, error) {
	l := dictionaryReader{warn: warn}
	path, l.level = SplitDictionaryLevel(path)
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		err = l.readFolder(path)
	} else if err == nil {
		err = l.readFile(path)
	}
	if err != nil {
		return nil, fmt.Errorf("dictionary %s: %w", path, errors.Unwrap(err))
	}
	if len(l.tokens) == 0 {
		warn(fmt.Sprintf(`dictionary %s holds no token; write one a line, such as keyword="while"`, path))
	}
	return l.tokens, nil
}

// FormatDictionary returns tokens as a file that every afl-fuzz reads without a complaint. It leaves
// out repeats, and counts in tooLong those above afl-fuzz's limit of [MaxToken] bytes.
// afl-fuzz takes an @ anywhere in the file's path for the start of a level.
func FormatDictionary(tokens [][]byte) (text []byte, tooLong int) {
	seen := map[string]bool{}
	for _, token := range tokens {
		if len(token) == 0 || seen[string(token)] {
			continue
		}
		seen[string(token)] = true
		if len(token) > MaxToken {
			tooLong++
			continue
		}
		text = append(text, '"')
		for _, b := range token {
			if b < ' ' || b > '~' || b == '"' || b == '\\' {
				text = fmt.Appendf(text, `\x%02x`, b)
			} else {
				text = append(text, b)
			}
		}
		text = append(text, '"', '\n')
	}
	return text, tooLong
}

// SplitDictionaryLevel takes the @N from the end of a dictionary's path, unless a file has that very name.
func SplitDictionaryLevel(path string) (file string, level int) {
	at := strings.LastIndex(path, "@")
	level, err := strconv.Atoi(path[at+1:])
	if _, missing := os.Stat(path); at < 0 || err != nil || missing == nil {
		return path, 0
	}
	return path[:at], level
}

type dictionaryReader struct {
	level  int
	warn   func(string)
	tokens [][]byte
}

func (l *dictionaryReader) readFile(path string) error {
	data, err := os.ReadFile(path)
	if err == nil {
		l.take(path, parseDictionary(data))
	}
	return err
}

func (l *dictionaryReader) readFolder(folder string) error {
	files, err := os.ReadDir(folder)
	for _, file := range files {
		if strings.HasPrefix(file.Name(), ".") {
			continue
		}
		path := filepath.Join(folder, file.Name())
		data, err := os.ReadFile(path)
		if err != nil {
			l.warn(fmt.Sprintf("dictionary %s is skipped: %v", path, errors.Unwrap(err)))
			continue
		}
		// One quoted word may itself be the token, so it takes two lines or the name to tell.
		content := parseDictionary(data)
		named := slices.Contains([]string{".dict", ".dic"}, strings.ToLower(filepath.Ext(path)))
		if named || len(content.tokens) >= max(2, len(content.problems)) {
			l.take(path, content)
		} else if len(data) > 0 {
			l.tokens = append(l.tokens, data)
		}
	}
	return err
}

func (l *dictionaryReader) take(path string, content dictionaryFile) {
	for _, token := range content.tokens {
		if token.level <= l.level {
			l.tokens = append(l.tokens, token.value)
		}
	}
	for _, problem := range content.problems[:min(len(content.problems), maxNamedLines)] {
		l.warn(fmt.Sprintf("dictionary %s: %s", path, problem))
	}
	if more := len(content.problems) - maxNamedLines; more > 0 {
		l.warn(fmt.Sprintf("dictionary %s: %d more lines are skipped", path, more))
	}
}
