package corpus

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/shmproto"
)

// CheckOutput returns an error unless folder is empty or does not exist.
func CheckOutput(folder string) error {
	dir, err := os.OpenFile(folder, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("--output %s: %w", show(folder), errors.Unwrap(err))
	}
	defer dir.Close()
	names, err := dir.Readdirnames(1)
	if errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return fmt.Errorf("--output %s: %w", show(folder), errors.Unwrap(err))
	}
	return fmt.Errorf("--output %s already holds %s; name a new or an empty folder", show(folder), show(names[0]))
}

// Copy writes the chosen seeds side by side into a new or an empty folder. After a
// failure it takes them away again: part of a cover would pass for a whole one.
func (c *Corpus) Copy(ctx context.Context, chosen []int, folder string, note func(string)) (err error) {
	if err := CheckOutput(folder); err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	var written []string
	defer func() {
		for _, path := range written {
			if err != nil {
				_ = os.Remove(path)
			}
		}
	}()
	var buffer readBuffer
	for k, name := range c.flatNames(chosen) {
		seed := &c.Seeds[chosen[k]]
		input, err := buffer.read(seed.path, shmproto.MaxInput)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil:
			return fmt.Errorf("%s cannot be read again: %w", show(seed.Name), err)
		case sha256.Sum256(input) != seed.digest:
			return fmt.Errorf("%s has changed since it was traced; if a fuzzer is trimming it, work on a copy of the queue", show(seed.Name))
		case name != filepath.Base(seed.Name):
			note(fmt.Sprintf("%s is written as %s, because its own name is taken", show(seed.Name), show(name)))
		}
		file, err := os.OpenFile(join(folder, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err != nil {
			return err
		}
		written = append(written, file.Name())
		_, err = file.Write(input)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// flatNames returns the seeds' base names, made distinct by a number in front,
// where it spoils no extension.
func (c *Corpus) flatNames(chosen []int) []string {
	names := make([]string, len(chosen))
	owners := make(map[string]int, len(chosen))
	for k, i := range chosen {
		names[k] = filepath.Base(c.Seeds[i].Name)
		if _, taken := owners[names[k]]; !taken {
			owners[names[k]] = k
		}
	}
	for k, base := range names {
		for n := 2; owners[names[k]] != k; n++ {
			names[k] = strconv.Itoa(n) + "-" + base
			names[k] = names[k][:min(len(names[k]), unix.NAME_MAX)]
			if _, taken := owners[names[k]]; !taken {
				owners[names[k]] = k
			}
		}
	}
	return names
}
