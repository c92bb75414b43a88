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

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/shmproto"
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
func (n Naming) name(place int, seed *Seed, input []byte) string {
	own := filepath.Base(seed.Name)
	switch n {
	case HashNames:
		return afl.HashName(input)
	case QueueNames:
		return fitName(fmt.Sprintf("id:%06d,orig:%s", place, own))
	}
	return own
}

func fitName(name string) string { return name[:min(len(name), unix.NAME_MAX)] }

// freeName returns name, or if that is taken, name with a number in front, where it spoils no extension.
func freeName(name string, isTaken func(string) bool) string {
	free := name
	for n := 2; isTaken(free); n++ {
		free = fitName(strconv.Itoa(n) + "-" + name)
	}
	return free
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

// copyTo writes the chosen seeds side by side into a new or an empty folder.
func (c *Corpus) copyTo(ctx context.Context, chosen []int, folder string, naming Naming, note func(string)) error {
	if err := checkOutput("--output", folder); err != nil {
		return err
	}
	_, err := writeSeeds(ctx, c.pick(chosen), folder, naming, note)
	return err
}

// copyCrashes writes the inputs that were left out for crashing the target into a
// folder, one for each content, and returns how many that is.
func (c *Corpus) copyCrashes(ctx context.Context, folder string, naming Naming, note func(string)) (int, error) {
	crashes := make([]*Seed, len(c.crashes))
	for i := range crashes {
		crashes[i] = &c.crashes[i]
	}
	written, err := writeSeeds(ctx, distinct(crashes), folder, naming, note)
	return len(written), err
}

// pick returns the chosen seeds, less those whose bytes an earlier one has.
func (c *Corpus) pick(chosen []int) []*Seed {
	seeds := make([]*Seed, len(chosen))
	for k, i := range chosen {
		seeds[k] = &c.Seeds[i]
	}
	return distinct(seeds)
}

func distinct(seeds []*Seed) (kept []*Seed) {
	seen := make(map[[sha256.Size]byte]bool, len(seeds))
	for _, seed := range seeds {
		if !seen[seed.digest] {
			seen[seed.digest] = true
			kept = append(kept, seed)
		}
	}
	return kept
}

// writeSeeds returns the paths that it wrote. After a failure it takes the files
// away again: part of a cover would pass for a whole one.
func writeSeeds(ctx context.Context, seeds []*Seed, folder string, naming Naming, note func(string)) (written []string, err error) {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return nil, err
	}
	defer func() {
		for _, path := range written {
			if err != nil {
				_ = os.Remove(path)
			}
		}
	}()
	// A number in front must not take the name that a later seed has by right.
	owned := make(map[string]bool, len(seeds))
	for _, seed := range seeds {
		owned[filepath.Base(seed.Name)] = true
	}
	var buffer readBuffer
	for place, seed := range seeds {
		if ctx.Err() != nil {
			return written, context.Cause(ctx)
		}
		input, err := buffer.readAgain(seed, seed.path)
		if err != nil {
			return written, err
		}
		wanted := naming.name(place, seed, input)
		name := freeName(wanted, func(name string) bool { return exists(join(folder, name)) || name != wanted && owned[name] })
		if name != wanted {
			note(fmt.Sprintf("%s is written as %s, because its own name is taken", show(seed.Name), show(name)))
		}
		file, err := os.OpenFile(join(folder, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err != nil {
			return written, err
		}
		written = append(written, file.Name())
		_, err = file.Write(input)
		if err := errors.Join(err, file.Close()); err != nil {
			return written, err
		}
	}
	return written, nil
}

// A staleError says that a file has changed or gone since it was traced.
type staleError struct{ error }

// readAgain reads one of a seed's files, and checks that it still holds what was traced.
func (b *readBuffer) readAgain(seed *Seed, path string) ([]byte, error) {
	input, err := b.read(path, shmproto.MaxInput)
	switch {
	case err != nil:
		return nil, staleError{fmt.Errorf("%s cannot be read again: %w", show(path), err)}
	case sha256.Sum256(input) != seed.digest:
		return nil, staleError{fmt.Errorf("%s has changed since it was traced; if a fuzzer is trimming it, work on a copy of the queue", show(path))}
	}
	return input, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
