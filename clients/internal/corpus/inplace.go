package corpus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"golang.org/x/sync/errgroup"

	"github.com/dsssched/dsssched/clients/afl"
)

// stagingFolder holds a new file until it is whole. It is hidden, so neither AFL, libFuzzer
// nor this package reads what a kill leaves there, and the next change clears it.
const stagingFolder = ".dsssched-partial"

// CheckInPlace returns an error if the folder is a fuzzer's, whose numbering must have no gaps.
func CheckInPlace(folder string) error {
	_, _, owned := afl.Owner(folder)
	if owned || len(afl.Instances(folder)) > 0 {
		return fmt.Errorf("%s belongs to a fuzzer, which needs all its files to resume and to sync; "+
			"write the result to a folder of its own", show(folder))
	}
	return nil
}

// housekeeping matches the names of what a repository keeps beside its inputs.
var housekeeping = regexp.MustCompile(`(?i)^\.|\.(dict|options)$|` +
	`^(makefile|cmakelists\.txt|meson\.build|build(\.bazel)?)$|` +
	`^(readme|licen[cs]e|copying|copyright|notice|authors|credits|contributing|changelog|(code)?owners)([._-]|$)`)

// sparing returns a test for the files of a corpus that are never removed, and so never stand in for
// another: housekeeping, a fuzzer's own files, and whatever is or lies below one of the paths to keep.
func sparing(corpus string, keep []string) (isSpared func(path string) bool) {
	kept := map[string]bool{}
	for _, path := range keep {
		path, _ = afl.SplitDictionaryLevel(path)
		if path != "" {
			kept[resolve(path)] = true
		}
	}
	delete(kept, "")
	folders := map[string]bool{"/": false, ".": false, resolve(corpus): false}
	var isSparedFolder func(string) bool
	isSparedFolder = func(folder string) bool {
		if _, judged := folders[folder]; !judged {
			_, _, owned := afl.Owner(folder)
			instances := afl.Instances(folder)
			isFuzzers := owned || len(instances) == 1 && instances[0].Folder == folder
			folders[folder] = kept[folder] || isFuzzers || isSparedFolder(filepath.Dir(folder))
		}
		return folders[folder]
	}
	return func(path string) bool {
		resolved := resolve(path)
		return housekeeping.MatchString(filepath.Base(path)) || kept[resolved] || isSparedFolder(filepath.Dir(resolved))
	}
}

// A change adds files to a corpus folder and removes others.
type change struct {
	folder string
	listed []string // the paths of all its files

	add    []File
	naming Naming
	rely   []File // the folder's files that stand in for those to remove
	remove []File
	note   func(string)
}

// apply makes the change. At every moment, even after a kill or a power cut, the folder holds only
// whole files and all its coverage: nothing is removed until all that stands in for it is on the disk.
func (c *change) apply(ctx context.Context) (added, removed int, err error) {
	// Two changes at once could each remove what the other relies on.
	lock := flock.New(c.folder, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	// A network file system may refuse to lock a folder, which is no reason to lose the finds.
	if locked, err := lock.TryLock(); !locked && err == nil {
		return 0, 0, fmt.Errorf("another process is changing %s; try again when it has finished", show(c.folder))
	}
	for i := range c.rely {
		if _, err := c.rely[i].Read(); err != nil {
			return 0, 0, err
		}
	}
	if added, err = c.write(ctx); err != nil {
		return added, 0, err
	}
	for _, path := range c.removable() {
		if ctx.Err() != nil {
			return added, removed, context.Cause(ctx)
		}
		if err := os.Remove(path); err == nil {
			removed++
		} else if !errors.Is(err, os.ErrNotExist) { // it may have had two paths
			return added, removed, err
		}
	}
	return added, removed, nil
}

// write returns once the new files are durable.
func (c *change) write(ctx context.Context) (added int, err error) {
	staging := join(c.folder, stagingFolder)
	if err := os.RemoveAll(staging); err != nil || len(c.add) == 0 {
		return 0, err
	}
	if err := os.Mkdir(staging, 0o777); err != nil {
		return 0, err
	}
	defer os.RemoveAll(staging)
	// A disk takes many files that wait for it at once in the time of one.
	const atOnce = 32
	var (
		group   errgroup.Group
		staged  int
		written atomic.Int64
	)
	group.SetLimit(atOnce)
	err = c.naming.each(ctx, c.add, c.folder, c.note, func(path string, input []byte) error {
		// The name of a pending file is longer than its own, which may be as long as a name can be.
		staged++
		whole := join(staging, strconv.Itoa(staged))
		group.Go(func() error {
			err := renameio.WriteFile(whole, input, 0o666, renameio.WithTempDir(staging))
			if err == nil {
				err = os.Rename(whole, path)
			}
			if err == nil {
				written.Add(1)
			}
			return err
		})
		return nil
	})
	err = cmp.Or(group.Wait(), err)
	if added = int(written.Load()); err != nil {
		return added, err
	}
	folder, err := os.Open(c.folder)
	if err != nil {
		return added, err
	}
	return added, errors.Join(folder.Sync(), folder.Close())
}

// removable decides on all files before any is removed, while every link still leads somewhere.
// A name that stays may lead to a file through another name, and a linked folder may lie outside.
func (c *change) removable() (paths []string) {
	if len(c.remove) == 0 {
		return nil
	}
	goes := map[string]bool{}
	for i := range c.remove {
		goes[c.remove[i].Path] = true
	}
	needed := map[string]bool{}
	for _, path := range slices.Concat(c.listed, pathsOf(c.rely)) {
		if !goes[path] {
			needed[resolve(path)] = true
		}
	}
	inside, outside := join(resolve(c.folder), ""), 0
	for _, f := range c.remove {
		if needed[resolve(f.Path)] {
			continue
		}
		if folder, _ := filepath.Split(f.Path); !strings.HasPrefix(join(resolve(folder), ""), inside) {
			outside++
		} else if _, err := f.Read(); err != nil {
			c.note(fmt.Sprintf("%s is not as it was when it was traced; left in place", show(f.Path)))
		} else {
			paths = append(paths, f.Path)
		}
	}
	if outside > 0 {
		c.note(fmt.Sprintf("left %s in place, behind links to folders outside %s", Counted(outside, "file"),
			show(c.folder)))
	}
	return paths
}

// resolve returns the absolute path with no link in it, or "" if there is none.
func resolve(path string) string {
	if !filepath.IsAbs(path) {
		here, _ := os.Getwd()
		path = join(here, path)
	}
	resolved, _ := filepath.EvalSymlinks(path)
	return resolved
}

// join is filepath.Join without the cleaning, which misreads link/../name.
func join(folder, name string) string { return strings.TrimSuffix(folder, "/") + "/" + name }
