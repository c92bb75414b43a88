package target

import (
	"errors"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxTail is how much of the end of a run's output is kept. The longest report, that of a
// stack overflow with C++ names, fits.
const maxTail = 256 << 10

// A tail is a pipe that is emptied as it fills, and keeps the end of what went through it.
type tail struct {
	reader, writer *os.File
	raw            syscall.RawConn

	mu    sync.Mutex
	text  []byte
	chunk [16 << 10]byte
}

func newTail() (*tail, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	t := &tail{reader: reader, writer: writer}
	t.raw, _ = reader.SyscallConn() // fails only for a closed file
	// This ends when the reader is closed.
	go t.raw.Read(func(fd uintptr) (ended bool) { //nolint:errcheck
		for more := true; more; {
			more = t.fill(int(fd))
		}
		return false
	})
	return t, nil
}

// fill reports whether the pipe may hold more.
func (t *tail) fill(fd int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	n, err := unix.Read(fd, t.chunk[:])
	t.text = append(t.text, t.chunk[:max(n, 0)]...)
	if len(t.text) > 2*maxTail {
		t.text = append(t.text[:0], t.text[len(t.text)-maxTail:]...)
	}
	return n > 0 || errors.Is(err, unix.EINTR)
}

// take returns what was written since the last call. Some process may still be writing.
func (t *tail) take() string {
	_ = t.raw.Control(func(fd uintptr) {
		for range maxTail / len(t.chunk) {
			if !t.fill(int(fd)) {
				return
			}
		}
	})
	t.mu.Lock()
	defer t.mu.Unlock()
	text := string(t.text)
	t.text = t.text[:0]
	return text
}

func (t *tail) close() {
	t.writer.Close()
	t.reader.Close()
}
