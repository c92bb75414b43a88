package target

import (
	"encoding/binary"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A readWatch tells whether a file has been read. inotify sees a read on any file system, and the
// time of access also shows a mapping.
type readWatch struct {
	path  string
	watch int // -1 if the kernel has refused it
}

// watches is the process's one inotify instance: a user may have only 128.
var watches = sync.OnceValue(func() *watchList {
	fd, _ := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK) // without it, each watch fails
	return &watchList{fd: fd, accessed: map[int]bool{}}
})

type watchList struct {
	fd       int
	mu       sync.Mutex
	accessed map[int]bool // by watch
}

var longAgo = time.Unix(1, 0)

func watchReads(path string) readWatch {
	_ = os.Chtimes(path, longAgo, time.Time{}) // the file is ours
	watch, _ := unix.InotifyAddWatch(watches().fd, path, unix.IN_ACCESS|unix.IN_ONESHOT)
	return readWatch{path: path, watch: watch}
}

// sawRead must be called once, after the run.
func (w readWatch) sawRead() bool {
	var info unix.Stat_t
	// A target that has removed the file, as gzip does, has read it.
	touched := unix.Stat(w.path, &info) != nil || time.Unix(info.Atim.Unix()).After(longAgo)
	return watches().end(w.watch) || touched
}

func (l *watchList) end(watch int) (accessed bool) {
	_, _ = unix.InotifyRmWatch(l.fd, uint32(watch)) // one that has fired is gone
	l.mu.Lock()
	defer l.mu.Unlock()
	var events [64 * unix.SizeofInotifyEvent]byte // those of a file have no name
	for {
		n, _ := unix.Read(l.fd, events[:])
		if n <= 0 {
			break
		}
		for event := events[:n]; len(event) > 0; event = event[unix.SizeofInotifyEvent:] {
			if binary.NativeEndian.Uint32(event[4:])&unix.IN_ACCESS != 0 {
				l.accessed[int(int32(binary.NativeEndian.Uint32(event)))] = true
			}
		}
	}
	accessed = l.accessed[watch]
	delete(l.accessed, watch)
	return accessed
}
