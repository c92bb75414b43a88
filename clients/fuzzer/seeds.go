package fuzzer

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/forkserver"
)

// Past this many, skipped seeds are counted and not named.
const maxSkipNotices = 5

// A seed is an input from the seed folder, or from the queue being resumed.
type seed struct {
	file    afl.File
	input   []byte
	resumed bool
	// namesake says that the resumed queue has a seed of this name with other bytes. Mostly
	// that is this one, trimmed, so it is kept only if it adds coverage.
	namesake bool
}

// readSeeds returns the distinct inputs of all the seed folders.
func (f *fuzzer) readSeeds() (seeds []seed, err error) {
	folders := f.seedFolders()
	known := map[[sha256.Size]byte]bool{}
	for _, folder := range folders {
		err := f.walkSeeds(folder, func(s seed) {
			if digest := sha256.Sum256(s.input); !known[digest] {
				known[digest] = true
				seeds = append(seeds, s)
			}
		})
		if err != nil {
			return seeds, err
		}
	}
	if len(seeds) == 0 && !f.Resume {
		return nil, fmt.Errorf("seed folder %s is empty, or holds no usable file; "+
			"put in at least one small input that the target accepts", strings.Join(folders, ", "))
	}
	return seeds, nil
}

func (o Options) seedFolders() []string {
	folders := append([]string{o.Seeds}, o.MoreSeeds...)
	return slices.DeleteFunc(folders, func(folder string) bool { return folder == "" })
}

func (f *fuzzer) walkSeeds(folder string, visit func(seed)) error {
	if info, err := os.Stat(folder); err != nil {
		return fmt.Errorf("seed folder %s: %w", folder, errors.Unwrap(err))
	} else if !info.IsDir() {
		return fmt.Errorf("%s is a file; name the folder that holds the seeds", folder)
	}
	inputs, err := afl.ListInputs(folder, func(skipped afl.Input, reason string) { f.skip(skipped.Path, "it "+reason) })
	if err != nil {
		return fmt.Errorf("seed folder %s: %w", folder, err)
	}
	for _, file := range inputs {
		if f.ctx.Err() != nil {
			return f.ctx.Err()
		}
		if input, ok := f.readSeed(file.Path); ok {
			visit(seed{file: afl.File{Name: filepath.Base(file.Path)}, input: input})
		}
	}
	return nil
}

// withNewSeeds adds to a resumed queue the seeds whose bytes it lacks.
func withNewSeeds(queue, seeds []seed) []seed {
	digests := map[[sha256.Size]byte]bool{}
	names := map[string]bool{}
	for _, s := range queue {
		digests[sha256.Sum256(s.input)] = true
		names[originalName(s.file.Name)] = true
	}
	for _, s := range seeds {
		if !digests[sha256.Sum256(s.input)] {
			s.namesake = names[originalName(s.file.Name)]
			queue = append(queue, s)
		}
	}
	return queue
}

func (f *fuzzer) readQueue() (seeds []seed, err error) {
	files, err := f.dir.List(afl.Queue)
	for _, file := range files {
		if input, ok := f.readSeed(f.dir.Path(string(afl.Queue), file.Name)); ok {
			seeds = append(seeds, seed{file: file, input: input, resumed: true})
		}
	}
	if err == nil && len(seeds) == 0 {
		err = fmt.Errorf("%s holds no input to resume from", f.dir.Path(string(afl.Queue)))
	}
	return seeds, err
}

func (f *fuzzer) readSeed(path string) (input []byte, ok bool) {
	input, err := afl.ReadInput(path, forkserver.MaxInput)
	if err == nil && len(input) == 0 {
		err = errors.New("it is empty")
	}
	if err != nil {
		f.skip(path, err.Error())
	}
	return input, err == nil
}

func (f *fuzzer) skip(name, reason string) {
	f.skipped++
	if f.skipped <= maxSkipNotices {
		f.notice("skipping seed %q: %s", name, reason)
	}
}

// originalName keeps names from growing as queues are used as seeds, and short enough to be stored whole.
func originalName(name string) string {
	const longest = 200
	if _, original, found := strings.Cut(name, ",orig:"); found {
		name = original
	}
	return name[:min(len(name), longest)]
}
