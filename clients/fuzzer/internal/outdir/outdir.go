// Package outdir keeps one fuzzer's folder in AFL++'s layout, so that AFL++'s
// tools can read it and afl-fuzz can sync with it.
package outdir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A Kind is one of the folders of numbered inputs.
type Kind string

// The kinds of input that are kept.
const (
	Queue   Kind = "queue"
	Crashes Kind = "crashes"
	Hangs   Kind = "hangs"
)

const (
	mainMarker = "is_main_node"
	// aflResume is where afl-fuzz holds the queue while it resumes.
	aflResume = "_resume"
	maxName   = 255
)

var validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,32}$`)

// A Dir is the folder <root>/<name>, locked against other fuzzers.
type Dir struct {
	root, name string
	lock       *os.File
	next       map[Kind]int
	seen       map[string]stamp // other fuzzers' files without a number, by path
}

// Open creates or takes over a fuzzer's folder. It refuses one that is in use,
// and one that holds an earlier run unless resume is set.
func Open(root, name string, resume bool) (*Dir, error) {
	if !validName.MatchString(name) {
		return nil, fmt.Errorf("the fuzzer name %q must be 1 to 32 letters, digits, '_' or '-'", name)
	}
	d := &Dir{root: root, name: name, next: map[Kind]int{}, seen: map[string]stamp{}}
	if resume && !HoldsRun(root, name) {
		return nil, fmt.Errorf("output folder %s holds no earlier run to resume; start one with -i and a seed folder", d.Path())
	}
	err := os.MkdirAll(d.Path(), 0o700)
	if err == nil {
		d.lock, err = os.Open(d.Path())
	}
	if err != nil {
		return nil, fmt.Errorf("creating the output folder: %w", err)
	}
	if err := d.prepare(resume); err != nil {
		d.lock.Close()
		return nil, err
	}
	return d, nil
}

func (d *Dir) prepare(resume bool) error {
	// afl-fuzz takes the same lock.
	if err := unix.Flock(int(d.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return fmt.Errorf("output folder %s is in use by another fuzzer; stop it, or give this one its own name with -S", d.Path())
	} else if err != nil {
		return fmt.Errorf("locking %s: %w", d.Path(), err)
	}
	if !resume && HoldsRun(d.root, d.name) {
		return fmt.Errorf("output folder %s holds an earlier run; resume it with -i -, or choose another folder", d.Path())
	}
	if holdsFile(d.Path(aflResume)) {
		return fmt.Errorf("afl-fuzz was stopped while resuming and left the queue in %s; resume it once with afl-fuzz", d.Path(aflResume))
	}
	for _, kind := range []Kind{Queue, Crashes, Hangs} {
		if err := os.MkdirAll(d.Path(string(kind)), 0o700); err != nil {
			return fmt.Errorf("creating the output folder: %w", err)
		}
		files, err := d.List(kind)
		if err != nil {
			return err
		}
		if len(files) > 0 {
			d.next[kind] = files[len(files)-1].ID + 1
		}
	}
	return nil
}

// HoldsRun reports whether a fuzzer's folder has anything worth keeping.
func HoldsRun(root, name string) bool {
	return slices.ContainsFunc([]Kind{Queue, Crashes, Hangs, aflResume}, func(kind Kind) bool {
		return holdsFile(filepath.Join(root, name, string(kind)))
	})
}

func holdsFile(folder string) bool {
	entries, _ := os.ReadDir(folder) // a missing folder holds nothing
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !e.IsDir() })
}

// Path joins elements to the folder's path.
func (d *Dir) Path(elements ...string) string {
	return filepath.Join(append([]string{d.root, d.name}, elements...)...)
}

// SetMain adds or removes the marker that makes secondary instances of afl-fuzz
// read this queue.
func (d *Dir) SetMain(main bool) error {
	if main {
		return d.write(mainMarker, nil, false)
	}
	if err := os.Remove(d.Path(mainMarker)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Close gives up the role of main fuzzer and the lock.
func (d *Dir) Close() error { return errors.Join(d.SetMain(false), d.lock.Close()) }

// A File is an input in one of the folders.
type File struct {
	ID   int // -1 if the name has no number
	Name string
}

// List returns the inputs of a kind, in order of ID.
func (d *Dir) List(kind Kind) ([]File, error) { return list(d.Path(string(kind))) }

func list(folder string) (files []File, err error) {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if name := entry.Name(); !entry.IsDir() && name[0] != '.' && name != "README.txt" {
			files = append(files, File{ID: idOf(name), Name: name})
		}
	}
	slices.SortStableFunc(files, func(a, b File) int { return cmp.Compare(a.ID, b.ID) })
	return files, err
}

func idOf(name string) int {
	rest, numbered := strings.CutPrefix(name, "id:")
	digits, _, _ := strings.Cut(rest, ",")
	if id, err := strconv.ParseUint(digits, 10, 31); numbered && err == nil {
		return int(id)
	}
	return -1
}

// Add stores an input under the next number, followed by details. Numbers have
// no gaps, because afl-fuzz keeps its place in a peer's queue by counting files.
func (d *Dir) Add(kind Kind, details string, input []byte) (File, error) {
	name := fmt.Sprintf("id:%06d,%s", d.next[kind], details)
	file := File{ID: d.next[kind], Name: name[:min(len(name), maxName)]}
	// A crash may be the only product of a week, so it goes straight to disk.
	if err := d.write(filepath.Join(string(kind), file.Name), input, kind == Crashes); err != nil {
		return File{}, err
	}
	d.next[kind]++
	return file, nil
}

// Replace changes the bytes of a queue entry.
func (d *Dir) Replace(file File, input []byte) error {
	return d.write(filepath.Join(string(Queue), file.Name), input, false)
}

// write makes a file appear whole or not at all. The partial file is outside
// the queue, where a peer would count it.
func (d *Dir) write(name string, data []byte, durable bool) error {
	partial, err := os.OpenFile(d.Path(".partial"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err == nil {
		if _, err = partial.Write(data); err == nil && durable {
			err = partial.Sync()
		}
		err = cmp.Or(err, partial.Close())
	}
	if err == nil {
		err = os.Rename(partial.Name(), d.Path(name))
	}
	if err != nil {
		return fmt.Errorf("saving %s: %w; what was saved before is intact, and -i - resumes from it", d.Path(name), err)
	}
	return nil
}
