package launch

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/dsssched/dsssched/clients/internal/sidecar"
)

var (
	// chatter is what afl-fuzz prints for each round and each seed: gigabytes in a few days.
	chatter = regexp.MustCompile(`Fuzzing test case #|Entering queue cycle|Attempting dry run with|len = \d+, map size`)
	// terminalCodes colour afl-fuzz's words, even in a pipe.
	terminalCodes = regexp.MustCompile(`\x1b(\[[0-9;?]*[A-Za-z]|[()].)|[\r\x0e\x0f]`)
	// droppedSetting is a fuzzer's word that something the user gave it has no effect.
	droppedSetting = regexp.MustCompile(
		`(?i)mistyped|deprecated|is ignored|no effect|in line \d+|^dssfuzz: (warning|ignoring)`)
)

// A fuzzerLog takes what one process of a fuzzer prints. It logs all but the chatter, as
// plain text, and passes on the lines that the user must see.
type fuzzerLog struct {
	file    sidecar.Log
	warn    func(string)
	partial []byte
}

func (l *fuzzerLog) Write(text []byte) (int, error) {
	const longestLine = 4 << 10
	l.partial = append(l.partial, text...)
	end := bytes.LastIndexByte(l.partial, '\n') + 1
	if len(l.partial)-end > longestLine {
		end = len(l.partial)
	}
	l.take(l.partial[:end])
	l.partial = append(l.partial[:0], l.partial[end:]...)
	return len(text), nil
}

func (l *fuzzerLog) take(text []byte) {
	var kept []byte
	for line := range bytes.Lines(text) {
		if chatter.Match(line) {
			continue
		}
		line = terminalCodes.ReplaceAll(line, nil)
		kept = append(kept, line...)
		if droppedSetting.Match(line) {
			l.warn(strings.TrimSpace(strings.TrimPrefix(string(line), "[!] WARNING:")))
		}
	}
	if len(kept) > 0 {
		_, _ = l.file.Write(kept) // which never fails
	}
}

// lastWords returns afl-fuzz's account of its end, or else the last few lines, indented.
// The fuzzer must have ended.
func (l *fuzzerLog) lastWords() string {
	const few, most = 3, 40
	l.take(l.partial)
	l.partial = nil
	isBlank := func(line string) bool { return strings.TrimSpace(line) == "" }
	lines := slices.DeleteFunc(strings.Split(l.file.Tail(), "\n"), isBlank)
	if len(lines) == 0 {
		return "    (it printed nothing)"
	}
	first := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "[-] ") })
	if first < 0 {
		first = len(lines) - few
	}
	return "    " + strings.Join(lines[max(first, len(lines)-most, 0):], "\n    ")
}
