package target

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// maxTail is how much of the end of standard error is kept. The longest report, that of a
// stack overflow with C++ names, fits.
const maxTail = 256 << 10

// A tail is a pipe that is emptied as it fills, and keeps the end of what went through it.
type tail struct {
	reader, writer *os.File
	text           []byte
	stopped        chan struct{}
}

func newTail() (*tail, error) {
	reader, writer, err := os.Pipe()
	return &tail{reader: reader, writer: writer, stopped: make(chan struct{})}, err
}

// follow starts reading. The target must have its end of the pipe by now.
func (t *tail) follow() {
	t.writer.Close()
	go func() {
		defer close(t.stopped)
		_, _ = t.reader.WriteTo(t) // until the pipe's end, or finish
	}()
}

func (t *tail) Write(data []byte) (int, error) {
	t.text = append(t.text, data...)
	if len(t.text) > 2*maxTail {
		t.text = append(t.text[:0], t.text[len(t.text)-maxTail:]...)
	}
	return len(data), nil
}

// finish returns the text without waiting for the pipe's end, and whether some process still holds it.
func (t *tail) finish() (text string, held bool) {
	_ = t.reader.SetReadDeadline(time.Now()) // pipes have deadlines
	<-t.stopped
	held = true
	if raw, err := t.reader.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { held = !t.drain(int(fd)) })
	}
	return string(t.text), held
}

// drain takes what is in the pipe, and reports whether it has ended. A stray may still be writing.
func (t *tail) drain(fd int) (ended bool) {
	var chunk [4096]byte
	for range maxTail / len(chunk) {
		n, err := unix.Read(fd, chunk[:])
		if n <= 0 {
			return err == nil
		}
		_, _ = t.Write(chunk[:n])
	}
	return false
}

func (t *tail) close() {
	t.reader.Close()
	t.writer.Close()
}
