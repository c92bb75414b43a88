package corpus

import (
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/clients/afl"
)

// An Index knows the hashes of files that have not changed since they were read, as git's does.
// Whatever runs, copies or removes a file still reads it, and checks its digest. Any goroutine may use an Index.
type Index struct {
	path string

	mu      sync.Mutex
	stored  map[version]hashes
	used    map[version]hashes // by this process; the others are not saved again
	changed bool
}

// A version is a file between two changes. No program can set Changed.
type version struct {
	Device, Inode           uint64
	Size, Modified, Changed int64
}

type hashes struct {
	Digest Digest
	Name   string
}

// settlingTime is longer than a tick of any file system's clock. Within one, a change could go unseen.
const settlingTime = 2 * time.Second

// OpenIndex reads the one in a cache's folder. If that is missing or damaged, it begins empty.
func OpenIndex(cache string) *Index {
	x := &Index{path: filepath.Join(cache, "index"), used: map[version]hashes{}}
	if !readChecked(x.path, &x.stored) {
		x.stored = nil
	}
	return x
}

// describe is [File.read] for a file that may be known, and also gives it its HashName.
func (x *Index) describe(f *File) {
	var stat unix.Stat_t
	isRegular := unix.Stat(f.Path, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG
	device := uint64(stat.Dev) //nolint:unconvert // 32 bits on some machines
	v := version{device, stat.Ino, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()}
	isSettled := isRegular && time.Since(time.Unix(0, v.Changed)) > settlingTime
	if known, found := x.find(v); found && isSettled {
		f.Length, f.Digest, f.HashName = int(v.Size), known.Digest, known.Name
		return
	}
	input := f.read()
	if f.Err != nil {
		return
	}
	f.HashName = afl.HashName(input)
	if isSettled && int64(f.Length) == v.Size {
		x.mu.Lock()
		defer x.mu.Unlock()
		x.used[v], x.changed = hashes{f.Digest, f.HashName}, true
	}
}

func (x *Index) find(v version) (known hashes, found bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if known, found = x.used[v]; found {
		return known, true
	}
	if known, found = x.stored[v]; found {
		x.used[v] = known
		delete(x.stored, v)
	}
	return known, found
}

// Save writes the index, if it has learnt anything.
func (x *Index) Save() error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.changed {
		return nil
	}
	x.changed = false
	return writeChecked(x.path, x.used)
}
