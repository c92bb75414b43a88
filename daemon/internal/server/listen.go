package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

// ErrSocketInUse is wrapped by the error for a socket that another daemon serves.
var ErrSocketInUse = errors.New("another daemon is serving it")

// maxSocketPath is what sockaddr_un holds.
const maxSocketPath = 107

const lockFlags = os.O_RDWR | os.O_CREATE | unix.O_NOFOLLOW

// mendPause is how long a deleted socket stays away.
const mendPause = time.Second

// Listener is a control socket that this process owns.
type Listener struct {
	path   string
	lock   *flock.Flock
	socket *net.UnixListener
	file   fs.FileInfo // of the socket, when it was made
	due    time.Time   // when to look at it again
}

// Claim reserves a socket's path. It removes a socket that a dead daemon left, but
// never a live one and never another kind of file.
func Claim(path string) (*Listener, error) {
	l := &Listener{path: path, due: time.Now(), lock: flock.New(path+".lock", flock.SetFlag(lockFlags))}
	if err := l.claim(); err != nil {
		return nil, errors.Join(l.explain(err), l.Close())
	}
	return l, nil
}

func (l *Listener) claim() error {
	if len(l.path) > maxSocketPath {
		return fmt.Errorf("its path has %d bytes, and Linux allows %d", len(l.path), maxSocketPath)
	}
	if err := os.MkdirAll(filepath.Dir(l.path), 0o700); err != nil {
		return err
	}
	for !l.holdsLock() { // the last owner may remove the file between our open and our lock
		_ = l.lock.Unlock()
		if locked, err := l.lock.TryLock(); !locked {
			return cmp.Or(err, ErrSocketInUse)
		}
	}
	return removeStale(l.path)
}

func (l *Listener) holdsLock() bool {
	held, err := l.lock.Stat()
	return err == nil && l.lock.Locked() && names(l.lock.Path(), held)
}

// names reports whether a path still leads to a file.
func names(path string, file fs.FileInfo) bool {
	present, err := os.Lstat(path)
	return err == nil && file != nil && os.SameFile(present, file)
}

// Listen makes the socket, for this user alone.
func (l *Listener) Listen() error {
	socket, err := net.ListenUnix("unixpacket", &net.UnixAddr{Name: l.path})
	if err != nil {
		return l.explain(err)
	}
	socket.SetUnlinkOnClose(false) // by then the name may be another daemon's
	if l.socket != nil {
		_ = l.socket.Close()
	}
	l.socket = socket
	if l.file, err = os.Lstat(l.path); err == nil {
		err = os.Chmod(l.path, 0o600) // whoever connects before this is turned away by SO_PEERCRED
	}
	if err != nil {
		return l.explain(err)
	}
	return nil
}

// accept fails with os.ErrDeadlineExceeded whenever it is time to mend.
func (l *Listener) accept(ctx context.Context) (*net.UnixConn, error) {
	socket := l.socket
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	_ = socket.SetDeadline(l.due)
	return socket.AcceptUnix()
}

// mend makes the socket again if it has been deleted, alone or with its folder, as cleaners
// of /tmp do to one that has been there for days.
func (l *Listener) mend() (remade bool, err error) {
	l.due = time.Now().Add(mendPause)
	if names(l.path, l.file) {
		return false, nil
	}
	if err := l.claim(); err != nil {
		return false, l.explain(err)
	}
	return true, l.Listen()
}

func (l *Listener) explain(err error) error {
	return fmt.Errorf("socket %s: %w; name another with --socket", l.path, err)
}

// removeStale runs under the lock, so no daemon of ours is serving path.
func removeStale(path string) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().Type() != fs.ModeSocket:
		return errors.New("a file that is not a socket has that name")
	}
	conn, err := net.Dial("unixpacket", path)
	if errors.Is(err, unix.ECONNREFUSED) {
		return os.Remove(path)
	} else if err == nil {
		_ = conn.Close()
	}
	return errors.New("another program is serving it")
}

// Close removes the socket and its lock, unless they have become another daemon's.
func (l *Listener) Close() (err error) {
	if l.socket != nil {
		_ = l.socket.Close() // Serve may have done so already
	}
	if l.holdsLock() {
		if names(l.path, l.file) {
			err = os.Remove(l.path)
		}
		err = errors.Join(err, os.Remove(l.lock.Path()))
	}
	_ = l.lock.Close()
	return err
}
