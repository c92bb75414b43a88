package afl

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/gofrs/flock"
)

const mainMarker = "is_main_node"

var validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,32}$`)

// An Output is the folder <root>/<name> as its own fuzzer writes it, locked against other fuzzers.
// It has AFL++'s layout, so that AFL++'s tools can read it and afl-fuzz can sync with it.
type Output struct {
	root, name string
	lock       *flock.Flock
	next       map[Kind]int
	seen       map[string]stamp // other fuzzers' files without a number, by path
}

// OpenOutput creates or takes over a fuzzer's folder. It refuses one that is in use,
// and one that holds an earlier run unless resume is set.
func OpenOutput(root, name string, resume bool) (*Output, error) {
	if !validName.MatchString(name) {
		return nil, fmt.Errorf("the fuzzer name %q must be 1 to 32 letters, digits, '_' or '-'", name)
	}
	o := &Output{root: root, name: name, next: map[Kind]int{}, seen: map[string]stamp{}}
	if resume && !HoldsRun(root, name) {
		return nil, fmt.Errorf("output folder %s holds no earlier run to resume; start one with -i and a seed folder",
			o.Path())
	}
	if err := os.MkdirAll(o.Path(), 0o700); err != nil {
		return nil, fmt.Errorf("creating the output folder: %w", err)
	}
	o.lock = flock.New(o.Path(), flock.SetFlag(os.O_RDONLY)) // afl-fuzz takes the same lock
	if err := o.prepare(resume); err != nil {
		o.lock.Close()
		return nil, err
	}
	return o, nil
}

func (o *Output) prepare(resume bool) error {
	if locked, err := o.lock.TryLock(); err != nil {
		return fmt.Errorf("locking %s: %w", o.Path(), err)
	} else if !locked {
		return fmt.Errorf("output folder %s is in use by another fuzzer; "+
			"stop it, or give this one its own name with -S", o.Path())
	}
	if !resume && HoldsRun(o.root, o.name) {
		return fmt.Errorf("output folder %s holds an earlier run; resume it with -i -, or choose another folder",
			o.Path())
	}
	if holdsFile(o.Path(resumeFolder)) {
		return fmt.Errorf("afl-fuzz was stopped while resuming and left the queue in %s; resume it once with afl-fuzz",
			o.Path(resumeFolder))
	}
	for _, kind := range []Kind{Queue, Crashes, Hangs} {
		if err := os.MkdirAll(o.Path(string(kind)), 0o700); err != nil {
			return fmt.Errorf("creating the output folder: %w", err)
		}
		files, err := o.List(kind)
		if err != nil {
			return err
		}
		if len(files) > 0 {
			o.next[kind] = files[len(files)-1].ID + 1
		}
	}
	return nil
}

// HoldsRun reports whether a fuzzer's folder has anything worth keeping.
func HoldsRun(root, name string) bool {
	return slices.ContainsFunc([]Kind{Queue, Crashes, Hangs, resumeFolder}, func(kind Kind) bool {
		return holdsFile(filepath.Join(root, name, string(kind)))
	})
}

func holdsFile(folder string) bool {
	entries, _ := os.ReadDir(folder) // a missing folder holds nothing
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !e.IsDir() })
}

// Path joins elements to the folder's path.
func (o *Output) Path(elements ...string) string {
	return filepath.Join(append([]string{o.root, o.name}, elements...)...)
}

// SetMain adds or removes the marker that makes secondary instances of afl-fuzz
// read this queue.
func (o *Output) SetMain(main bool) error {
	if main {
		return o.write(mainMarker, nil, false)
	}
	if err := os.Remove(o.Path(mainMarker)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Close gives up the role of main fuzzer and the lock.
func (o *Output) Close() error { return errors.Join(o.SetMain(false), o.lock.Close()) }

// A File is an input in one of the folders.
type File struct {
	ID   int // -1 if the name has no number
	Name string
}

// List returns the inputs of a kind, in order of ID.
func (o *Output) List(kind Kind) ([]File, error) { return list(o.Path(string(kind))) }

func list(folder string) (files []File, err error) {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if name := entry.Name(); !entry.IsDir() && !isHidden(entry) && name != readme {
			files = append(files, File{ID: ParseName(name).ID, Name: name})
		}
	}
	slices.SortStableFunc(files, func(a, b File) int { return cmp.Compare(a.ID, b.ID) })
	return files, err
}

// Add stores an input under the next number, followed by details. Numbers have
// no gaps, because afl-fuzz keeps its place in a peer's queue by counting files.
func (o *Output) Add(kind Kind, details string, input []byte) (File, error) {
	file := File{ID: o.next[kind], Name: NumberedName(o.next[kind], details)}
	// A crash may be the only product of a week, so it goes straight to disk.
	if err := o.write(filepath.Join(string(kind), file.Name), input, kind == Crashes); err != nil {
		return File{}, err
	}
	o.next[kind]++
	return file, nil
}

// Replace changes the bytes of a queue entry.
func (o *Output) Replace(file File, input []byte) error {
	return o.write(filepath.Join(string(Queue), file.Name), input, false)
}

// write makes a file appear whole or not at all. The partial file is outside
// the queue, where a peer would count it. Only a durable file waits for the disk, which
// a fuzzer cannot afford for each queue entry.
func (o *Output) write(name string, data []byte, durable bool) error {
	partial, err := os.OpenFile(o.Path(".partial"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err == nil {
		if _, err = partial.Write(data); err == nil && durable {
			err = partial.Sync()
		}
		err = cmp.Or(err, partial.Close())
	}
	if err == nil {
		err = os.Rename(partial.Name(), o.Path(name))
	}
	if err != nil {
		return fmt.Errorf("saving %s: %w; what was saved before is intact, and -i - resumes from it", o.Path(name), err)
	}
	return nil
}
