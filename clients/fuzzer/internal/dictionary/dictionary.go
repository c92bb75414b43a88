// Package dictionary reads the tokens that afl-fuzz takes with -x, in the forms in which
// people write them.
package dictionary

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// maxNamedLines is how many unreadable lines of one file are named. The rest are counted.
const maxNamedLines = 10

// Load reads a file of lines such as name="value", or a folder. A line marked name@N
// counts only if the path ends in @N or a higher level. Each file of a folder is a
// dictionary if it looks like one, and otherwise one token. Whatever is skipped is passed to warn.
func Load(path string, warn func(message string)) ([][]byte, error) {
	l := loader{warn: warn}
	path, l.level = splitLevel(path)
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

func splitLevel(path string) (file string, level int) {
	at := strings.LastIndex(path, "@")
	level, err := strconv.Atoi(path[at+1:])
	if _, missing := os.Stat(path); at < 0 || err != nil || missing == nil {
		return path, 0
	}
	return path[:at], level
}

type loader struct {
	level  int
	warn   func(string)
	tokens [][]byte
}

func (l *loader) readFile(path string) error {
	data, err := os.ReadFile(path)
	if err == nil {
		l.take(path, parse(data))
	}
	return err
}

func (l *loader) readFolder(folder string) error {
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
		content := parse(data)
		named := slices.Contains([]string{".dict", ".dic"}, strings.ToLower(filepath.Ext(path)))
		if named || len(content.tokens) >= max(2, len(content.problems)) {
			l.take(path, content)
		} else if len(data) > 0 {
			l.tokens = append(l.tokens, data)
		}
	}
	return err
}

func (l *loader) take(path string, content content) {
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
