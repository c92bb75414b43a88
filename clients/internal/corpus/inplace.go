package corpus

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/clients/afl"
)

// stagingFolder holds new files until they are whole. It is hidden, so neither AFL,
// libFuzzer nor this package reads what a kill leaves there, and the next update clears it.
const stagingFolder = ".dsssched-partial"

// CheckInPlace returns an error if the folder is a fuzzer's, whose numbering must have no gaps.
func CheckInPlace(folder string) error {
	_, _, owned := afl.Owner(folder)
	if owned || len(afl.Instances(folder)) > 0 {
		return fmt.Errorf("%s belongs to a fuzzer, which needs all its files to resume and to sync; write the result to a folder of its own", show(folder))
	}
	return nil
}

// A change is made to the first input folder, the corpus's home.
type change struct {
	// keep lists the seeds that the folder must hold. Those that it lacks are written.
	keep   []int
	naming Naming
	// rename applies naming to the files that are there already, too.
	rename bool
	// prune removes the folder's other seeds, and duplicates. A file that is no seed,
	// such as a crash, always stays, since nothing is known to stand in for it.
	prune bool
	// spare lists the paths of more files that stay.
	spare []string
}

// A tally counts the files that an update wrote and removed.
type tally struct{ added, removed int }

// update changes the home folder in place. At every moment, even after a kill or a
// power cut, the folder holds only whole files, and all the old seeds or all the kept
// ones: it removes nothing until all that is kept is on the disk.
func (c *Corpus) update(ctx context.Context, u change, note func(string)) (tally, error) {
	// Two updates at once could each remove what the other keeps.
	lock, err := os.Open(c.home)
	if err != nil {
		return tally{}, err
	}
	defer lock.Close()
	if errors.Is(unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		return tally{}, fmt.Errorf("another process is changing %s; try again when it has finished", show(c.home))
	}
	kept, missing, err := findAtHome(c.pick(u.keep), u)
	if err != nil {
		return tally{}, err
	}
	added, err := c.bringHome(ctx, missing, u.naming, note)
	done := tally{added: len(added)}
	if err == nil && u.prune {
		done.removed, err = c.removeAllBut(ctx, slices.Concat(kept, added, u.spare), note)
	}
	return done, err
}

// atHome returns the paths of the seed's files in the first input folder.
func (s *Seed) atHome() (paths []string) {
	for _, place := range append([]location{s.location}, s.copies...) {
		if place.origin == 0 {
			paths = append(paths, place.path)
		}
	}
	return paths
}

// findAtHome returns a file for each seed that can stay as it is, and the other seeds.
func findAtHome(seeds []*Seed, u change) (kept []string, missing []*Seed, err error) {
	var buffer readBuffer
	for _, seed := range seeds {
		paths := seed.atHome()
		if len(paths) > 0 && u.rename {
			input, err := buffer.readAgain(seed, paths[0])
			if err != nil {
				return nil, nil, err
			}
			wanted := u.naming.name(0, seed, input)
			paths = slices.DeleteFunc(paths, func(path string) bool { return filepath.Base(path) != wanted })
		}
		if len(paths) == 0 {
			missing = append(missing, seed)
			continue
		}
		if _, err := buffer.readAgain(seed, paths[0]); err != nil {
			return nil, nil, err
		}
		kept = append(kept, paths[0])
	}
	return kept, missing, nil
}

// bringHome writes the seeds into the home folder, and returns their paths once they are durable.
func (c *Corpus) bringHome(ctx context.Context, seeds []*Seed, naming Naming, note func(string)) (added []string, err error) {
	staging := join(c.home, stagingFolder)
	if err := os.RemoveAll(staging); err != nil || len(seeds) == 0 {
		return nil, err
	}
	defer os.RemoveAll(staging)
	staged, err := writeSeeds(ctx, seeds, staging, naming, note)
	if err != nil {
		return nil, err
	}
	for _, path := range staged {
		if err := flush(path); err != nil {
			return nil, err
		}
	}
	for k, path := range staged {
		name := freeName(filepath.Base(path), func(name string) bool { return exists(join(c.home, name)) })
		if name != filepath.Base(path) {
			note(fmt.Sprintf("%s is written as %s, because its own name is taken", show(seeds[k].Name), show(name)))
		}
		if err := os.Rename(path, join(c.home, name)); err != nil {
			return added, err
		}
		added = append(added, join(c.home, name))
	}
	return added, flush(c.home)
}

func flush(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// removeAllBut removes the seeds' files from the home folder. Links call for care: a
// kept name may lead to a file through another name, and a linked folder may lie outside.
func (c *Corpus) removeAllBut(ctx context.Context, kept []string, note func(string)) (removed int, err error) {
	needed := make(map[string]bool, len(kept))
	for _, path := range kept {
		needed[resolve(path)] = true
	}
	doomed, outside := c.findDoomed(needed, note)
	if outside > 0 {
		note(fmt.Sprintf("left %s in place, behind links to folders outside %s", Counted(outside, "file"), show(c.home)))
	}
	for _, path := range doomed {
		if ctx.Err() != nil {
			return removed, context.Cause(ctx)
		}
		err := os.Remove(path)
		if err == nil {
			removed++
		} else if !errors.Is(err, os.ErrNotExist) { // it may have had two paths
			return removed, err
		}
	}
	return removed, nil
}

// findDoomed decides on all files before any is removed, while every link still leads somewhere.
func (c *Corpus) findDoomed(needed map[string]bool, note func(string)) (doomed []string, outside int) {
	inside := join(resolve(c.home), "")
	var buffer readBuffer
	for i := range c.Seeds {
		for _, path := range c.Seeds[i].atHome() {
			if needed[resolve(path)] {
				continue
			}
			folder, _ := filepath.Split(path)
			if !strings.HasPrefix(join(resolve(folder), ""), inside) {
				outside++
				continue
			}
			if _, err := buffer.readAgain(&c.Seeds[i], path); err != nil {
				note(fmt.Sprintf("%s is not as it was when it was traced; left in place", show(path)))
				continue
			}
			doomed = append(doomed, path)
		}
	}
	return doomed, outside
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
