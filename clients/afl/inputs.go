package afl

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// An Input is a file that [ListInputs] found.
type Input struct {
	Path string
	Name string // its path below the folder that was listed
}

// ListInputs returns the files of a corpus, each folder's by name. It follows symbolic links, and like
// AFL it stays out of hidden folders, such as a queue's .state. Of a fuzzer's output folder it lists only
// the given kinds, or with none the queues.
//
// Whatever else is no input is passed to skip, with a predicate such as "is not a regular file".
func ListInputs(folder string, skip func(input Input, reason string), kinds ...Kind) ([]Input, error) {
	w := walker{skip: skip}
	for _, part := range InputFolders(folder, kinds...) {
		prefix := strings.TrimPrefix(join(part, ""), join(folder, ""))
		if err := w.walk(part, prefix, nil); err != nil {
			return nil, err
		}
	}
	return w.inputs, nil
}

// InputFolders returns what [ListInputs] reads: parts of a fuzzer's output folder, or else folder itself.
func InputFolders(folder string, kinds ...Kind) (parts []string) {
	instances := Instances(folder)
	if len(instances) == 0 {
		return []string{folder}
	}
	if len(kinds) == 0 {
		kinds = []Kind{Queue}
	}
	for _, instance := range instances {
		for _, kind := range kinds {
			parts = append(parts, instance.Folders(kind)...)
		}
	}
	return parts
}

type walker struct {
	skip   func(Input, string)
	inputs []Input
}

func (w *walker) walk(folder, prefix string, ancestors []fs.FileInfo) error {
	info, err := os.Stat(folder)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(ancestors, func(other fs.FileInfo) bool { return os.SameFile(other, info) }) {
		w.skip(Input{Path: folder, Name: strings.TrimSuffix(prefix, "/")}, "links to a folder that contains it")
		return nil
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		input := Input{Path: join(folder, entry.Name()), Name: prefix + entry.Name()}
		kind := entry.Type()
		if kind == fs.ModeSymlink {
			target, err := os.Stat(input.Path)
			if err != nil {
				w.skip(input, fmt.Sprintf("is a broken link (%v)", errors.Unwrap(err)))
				continue
			}
			kind = target.Mode().Type()
		}
		switch {
		case kind.IsDir() && isHidden(entry):
		case kind.IsDir():
			if err := w.walk(input.Path, input.Name+"/", append(ancestors, info)); err != nil {
				return err
			}
		case !kind.IsRegular():
			w.skip(input, "is not a regular file")
		case isReadme(input.Path, entries):
			w.skip(input, "is AFL's note and no input")
		default:
			w.inputs = append(w.inputs, input)
		}
	}
	return nil
}

// A SizeError says that a file was not read because it is too long.
type SizeError struct{ Size, Limit int64 }

func (e *SizeError) Error() string {
	return fmt.Sprintf("it has %d bytes, and the limit is %d", e.Size, e.Limit)
}

// ReadInput reads a regular file of at most limit bytes. Its errors do not repeat the path.
func ReadInput(path string, limit int) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0) // a FIFO must not block
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, errors.Unwrap(err)
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > int64(limit):
		return nil, &SizeError{Size: info.Size(), Limit: int64(limit)}
	}
	input := make([]byte, info.Size())
	n, err := io.ReadFull(file, input)
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) { // a running fuzzer has trimmed it
		err = nil
	}
	return input[:n], err
}
