package forkserver

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// An inputFile carries inputs to a target that does not take them from shared
// memory: either its standard input, or a file that it opens by name.
type inputFile struct {
	stdin *os.File // lives in memory; nil if the target opens path

	path    string
	cPath   *byte
	tempDir string
}

func newInputFile(t *Target, options Options) (f *inputFile, err error) {
	path := options.InputFile
	if path == "" && !t.TakesFile() {
		fd, err := unix.MemfdCreate("input", unix.MFD_CLOEXEC)
		if err != nil {
			return nil, fmt.Errorf("creating the target's standard input: %w", err)
		}
		return &inputFile{stdin: os.NewFile(uintptr(fd), "standard input")}, nil
	}
	f = &inputFile{}
	if path == "" {
		if f.tempDir, err = os.MkdirTemp(t.TempDir, "forkserver"); err != nil {
			return nil, fmt.Errorf("creating the target's input file: %w", err)
		}
		path = filepath.Join(f.tempDir, "input")
		if extension := strings.TrimPrefix(options.InputExtension, "."); extension != "" {
			path += "." + extension
		}
	}
	// The target may change its directory.
	if f.path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	if f.cPath, err = unix.BytePtrFromString(f.path); err != nil {
		return nil, fmt.Errorf("input file %q: %w", path, err)
	}
	return f, f.write(nil)
}

func (f *inputFile) write(input []byte) error {
	if f.stdin != nil {
		if err := overwrite(int(f.stdin.Fd()), input); err != nil {
			return fmt.Errorf("writing the target's standard input: %w", err)
		}
		return nil
	}
	// Opened anew each time, since a target may remove or rename its input.
	fd, err := create(f.cPath)
	if err == nil {
		err = overwrite(fd, input)
		unix.Close(fd)
	}
	if err != nil {
		return fmt.Errorf("writing the target's input to %s: %w", f.path, err)
	}
	return nil
}

// overwrite leaves exactly data in the file, with the offset at its start.
func overwrite(fd int, data []byte) error {
	for written := 0; written < len(data); {
		n, err := writeAt(fd, data[written:], written)
		if err != nil {
			return err
		}
		written += n
	}
	size, err := seek(fd, io.SeekEnd)
	if err == nil && size > len(data) {
		err = truncate(fd, len(data))
	}
	if err == nil {
		_, err = seek(fd, io.SeekStart)
	}
	return err
}

func (f *inputFile) close() error {
	if f.stdin != nil {
		return f.stdin.Close()
	}
	if f.tempDir != "" {
		return os.RemoveAll(f.tempDir)
	}
	if err := os.Remove(f.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
