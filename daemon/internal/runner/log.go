package runner

import (
	"bytes"
	"os"
)

// daemonLog takes the daemon's standard error, which must stay off the fuzzer's screen.
type daemonLog struct {
	path string
	tail []byte
}

// Write never fails: a full disk may cost the log, but must not block the daemon.
func (l *daemonLog) Write(text []byte) (int, error) {
	const kept = 8 << 10
	l.tail = append(l.tail, text...)
	l.tail = l.tail[max(len(l.tail)-kept, 0):]
	// Opened each time: the daemon itself makes the folder, and lines are rare.
	if file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		_, _ = file.Write(text)
		_ = file.Close()
	}
	return len(text), nil
}

func (l *daemonLog) lastLine() string {
	text := bytes.TrimSpace(l.tail)
	return string(text[bytes.LastIndexByte(text, '\n')+1:])
}
