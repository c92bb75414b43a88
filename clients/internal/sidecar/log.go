package sidecar

import (
	"os"
	"strings"
	"sync"
)

// Log takes a child's output, which must stay off the screen, and remembers its end.
type Log struct {
	// Path, if set, is the file that everything is appended to.
	Path string

	mu   sync.Mutex
	tail []byte
}

// Write never fails: a full disk may cost the log, but must not block the child.
func (l *Log) Write(text []byte) (int, error) {
	const kept = 8 << 10
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tail = append(l.tail, text...)
	l.tail = l.tail[max(len(l.tail)-kept, 0):]
	// Opened each time, because its folder may come later, or be deleted and come back.
	if file, err := os.OpenFile(l.Path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		_, _ = file.Write(text)
		_ = file.Close()
	}
	return len(text), nil
}

// Tail returns the last few kilobytes that were written.
func (l *Log) Tail() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return string(l.tail)
}

func (l *Log) lastLine() string {
	text := strings.TrimSpace(l.Tail())
	return text[strings.LastIndexByte(text, '\n')+1:]
}
