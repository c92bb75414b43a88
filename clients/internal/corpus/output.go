package corpus

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/clients/afl"
)

// Naming says what the files that are written are called.
type Naming int

// The namings.
const (
	OwnNames   Naming = iota
	HashNames         // the SHA-1 of the bytes, as libFuzzer names its files
	QueueNames        // "id:000000,orig:NAME", from which AFL's fuzzers can sync
)

// name returns what the file with this place in the output should be called.
func (n Naming) name(place int, path string, input []byte) string {
	switch n {
	case HashNames:
		return afl.HashName(input)
	case QueueNames:
		return afl.NumberedName(place, "orig:"+filepath.Base(path))
	}
	return filepath.Base(path)
}

// each passes to write the bytes of each file, and a path in folder that is free. A name that is
// taken gets a number in front, where it spoils no extension.
func (n Naming) each(
	ctx context.Context, files []File, folder string, note func(string), write func(string, []byte) error,
) error {
	// A number in front must not take the name that a later file has by right.
	owned := make(map[string]bool, len(files))
	for i := range files {
		owned[filepath.Base(files[i].Path)] = true
	}
	given := map[string]bool{} // write may put a file in its place later
	for place, f := range files {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		input, err := f.Read()
		if err != nil {
			return err
		}
		wanted := n.name(place, f.Path, input)
		name := wanted
		for number := 2; given[name] || exists(join(folder, name)) || (name != wanted && owned[name]); number++ {
			name = strconv.Itoa(number) + "-" + wanted
			name = name[:min(len(name), unix.NAME_MAX)]
		}
		if given[name] = true; name != wanted {
			note(fmt.Sprintf("%s is written as %s, because its own name is taken", show(f.Path), show(name)))
		}
		if err := write(join(folder, name), input); err != nil {
			return err
		}
	}
	return nil
}

// checkOutput returns an error unless folder, which flag named, is empty or does not exist.
func checkOutput(flag, folder string) error {
	dir, err := os.OpenFile(folder, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("%s %s: %w", flag, show(folder), errors.Unwrap(err))
	}
	defer dir.Close()
	names, err := dir.Readdirnames(1)
	if errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return fmt.Errorf("%s %s: %w", flag, show(folder), errors.Unwrap(err))
	}
	return fmt.Errorf("%s %s already holds %s; name a new or an empty folder", flag, show(folder), show(names[0]))
}

// copyFiles writes the files side by side into a folder. After a failure it takes them
// away again: part of a cover would pass for a whole one.
func copyFiles(ctx context.Context, files []File, folder string, naming Naming, note func(string)) error {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	var written []string
	err := naming.each(ctx, files, folder, note, func(path string, input []byte) error {
		written = append(written, path)
		return os.WriteFile(path, input, 0o666)
	})
	if err != nil {
		for _, path := range written {
			_ = os.Remove(path)
		}
	}
	return err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
