package corpus

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/shmproto"
)

// A Digest is the SHA-256 of an input.
type Digest = [sha256.Size]byte

// A File is an input on the disk, and what it does on one build.
type File struct {
	Path   string
	Length int
	Digest Digest // zero if the file could not be read
	// HashName is [afl.HashName] of its bytes, if it was read with an [Index].
	HashName string
	// Err says why there is no Run: the file cannot be read, is too long ([afl.SizeError]),
	// or was not reached before the context ended.
	Err error
	Run
}

// readFiles measures and hashes the files. If ctx ends, the rest have its error. The index may be nil.
func readFiles(ctx context.Context, paths []string, index *Index) []File {
	const atOnce = 64
	files := make([]File, len(paths))
	for i, path := range paths {
		files[i].Path = path
	}
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for some := range slices.Chunk(files, atOnce) {
		group.Go(func() error {
			for i := range some {
				switch f := &some[i]; {
				case ctx.Err() != nil:
					f.Err = context.Cause(ctx)
				case index != nil:
					index.describe(f)
				default:
					f.read()
				}
			}
			return nil
		})
	}
	_ = group.Wait() // each file holds its own error
	return files
}

// read sets Length and Digest, or Err.
func (f *File) read() (input []byte) {
	if input, f.Err = afl.ReadInput(f.Path, shmproto.MaxInput); f.Err == nil {
		f.Length, f.Digest = len(input), sha256.Sum256(input)
	}
	return input
}

func (f *File) wasRead() bool { return f.Digest != Digest{} }

var errChanged = errors.New("has changed since it was first read; " +
	"if a fuzzer is trimming it, work on a copy of the queue")

// Read returns the file's bytes, or an error if they are no longer those that were traced.
func (f *File) Read() ([]byte, error) {
	input, err := afl.ReadInput(f.Path, shmproto.MaxInput)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s cannot be read again: %w", show(f.Path), err)
	case sha256.Sum256(input) != f.Digest:
		return nil, fmt.Errorf("%s %w", show(f.Path), errChanged)
	}
	return input, nil
}

// distinct returns the first file of each content.
func distinct(files []File) (first []File) {
	seen := make(map[Digest]bool, len(files))
	first = make([]File, 0, len(files))
	for _, f := range files {
		if !seen[f.Digest] {
			seen[f.Digest] = true
			first = append(first, f)
		}
	}
	return first
}

// filter returns the items that are wanted, in a slice of their own.
func filter[T any](items []T, wanted func(*T) bool) (kept []T) {
	for i := range items {
		if wanted(&items[i]) {
			kept = append(kept, items[i])
		}
	}
	return kept
}
