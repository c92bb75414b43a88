package sidecar

import (
	"sync"

	"gopkg.in/natefinch/lumberjack.v2"
)

const logMegabytes = 1

// Log takes a child's output, which must stay off the screen, and remembers its end.
type Log struct {
	// Path, if set, is the file that everything is appended to. When it is full it is renamed
	// with the date, and only the last such file is kept.
	Path string

	mu   sync.Mutex
	file *lumberjack.Logger
	tail []byte
}

// Write never fails: a full disk may cost the log, but must not block the child.
func (l *Log) Write(text []byte) (int, error) {
	const kept = 8 << 10
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tail = append(l.tail, text...)
	l.tail = l.tail[max(len(l.tail)-kept, 0):]
	if l.Path != "" {
		if l.file == nil {
			l.file = &lumberjack.Logger{Filename: l.Path, MaxSize: logMegabytes, MaxBackups: 1}
		}
		_, _ = l.file.Write(text)
		_ = l.file.Close() // its folder may be deleted and come back
	}
	return len(text), nil
}

// Tail returns the last few kilobytes that were written.
func (l *Log) Tail() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return string(l.tail)
}
