package corpus

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

var errNotAFile = errors.New("not a regular file")

// A readBuffer reads one small file after another in four system calls each and
// with no garbage; os.ReadFile takes ten.
type readBuffer []byte

// read returns the file's bytes, which the next call overwrites. Its errors do
// not repeat the path.
func (b *readBuffer) read(path string, limit int) ([]byte, error) {
	// Without O_NONBLOCK, opening a named pipe would wait for a writer.
	fd, err := uninterrupted(func() (int, error) { return unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0) })
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	switch err := unix.Fstat(fd, &stat); {
	case err != nil:
		return nil, err
	case stat.Mode&unix.S_IFMT != unix.S_IFREG:
		return nil, errNotAFile
	case stat.Size > int64(limit):
		return nil, fmt.Errorf("%s bytes are past the limit of %s", humanize.Comma(stat.Size), humanize.IBytes(uint64(limit)))
	}
	*b = slices.Grow((*b)[:0], int(stat.Size))
	for len(*b) < int(stat.Size) {
		n, err := uninterrupted(func() (int, error) { return unix.Read(fd, (*b)[len(*b):stat.Size]) })
		if err != nil {
			return nil, err
		}
		if n == 0 { // a running fuzzer has trimmed it
			break
		}
		*b = (*b)[:len(*b)+n]
	}
	return *b, nil
}

// uninterrupted repeats a call that a signal cut short, as happens on network file systems.
func uninterrupted(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}
