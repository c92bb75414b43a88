package server

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// ErrSocketInUse is wrapped by the error for a socket that another daemon serves.
var ErrSocketInUse = errors.New("another daemon is serving it")

// maxSocketPath is what sockaddr_un holds.
const maxSocketPath = 107

// Listener is a control socket that this process owns.
type Listener struct {
	path   string
	lock   *os.File
	socket *net.UnixListener
}

// Claim reserves a socket's path. It removes a socket that a dead daemon left, but
// never a live one and never another kind of file.
func Claim(path string) (*Listener, error) {
	l := &Listener{path: path}
	if err := l.claim(); err != nil {
		return nil, l.explain(err)
	}
	return l, nil
}

func (l *Listener) claim() (err error) {
	if len(l.path) > maxSocketPath {
		return fmt.Errorf("its path has %d bytes, and Linux allows %d", len(l.path), maxSocketPath)
	}
	if err := os.MkdirAll(filepath.Dir(l.path), 0o700); err != nil {
		return err
	}
	if l.lock, err = lockFile(l.path + ".lock"); err != nil {
		return err
	}
	if err := removeStale(l.path); err != nil {
		return errors.Join(err, l.Close())
	}
	return nil
}

// Listen makes the socket, for this user alone.
func (l *Listener) Listen() (err error) {
	if l.socket, err = net.ListenUnix("unixpacket", &net.UnixAddr{Name: l.path}); err == nil {
		err = os.Chmod(l.path, 0o600) // whoever connects before this is turned away by SO_PEERCRED
	}
	if err != nil {
		return l.explain(err)
	}
	return nil
}

func (l *Listener) explain(err error) error {
	return fmt.Errorf("socket %s: %w; name another with --socket", l.path, err)
}

func lockFile(path string) (*os.File, error) {
	for {
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
		if err != nil {
			return nil, err
		}
		if err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
			err = ErrSocketInUse
		}
		if err != nil {
			return nil, errors.Join(err, file.Close())
		}
		// The last owner may have removed the file between our open and our lock.
		locked, _ := file.Stat()
		if named, err := os.Stat(path); err == nil && os.SameFile(locked, named) {
			return file, nil
		}
		_ = file.Close()
	}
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

// Close removes the socket and its lock.
func (l *Listener) Close() error {
	if l.socket != nil {
		_ = l.socket.Close() // Serve may have done so already
	}
	return errors.Join(os.Remove(l.lock.Name()), l.lock.Close())
}
