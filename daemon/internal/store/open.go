// Package store keeps what survives a restart of the daemon, in one bbolt file.
package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// FileName is the name of the bbolt file in a state folder.
const FileName = "state.db"

// ErrInUse is wrapped by the error for a folder that another daemon has open.
var ErrInUse = errors.New("another daemon is using it")

// Store is a state folder, held by this process alone. It is safe for concurrent use.
type Store struct {
	path string

	mu     sync.Mutex
	folder *os.File // holds the lock
	db     *bolt.DB // nil while a full disk keeps the file from being made
}

// Open takes a state folder, making it if need be, and returns its campaigns. It
// reads the whole file before it opens it for writing, so a file that is newer or
// damaged is left as it was. A full disk is no error here; Save reports it.
func Open(folder string) (*Store, []Summary, error) {
	s := &Store{path: filepath.Join(folder, FileName)}
	campaigns, err := s.open()
	if _, statErr := os.Stat(s.path); err == nil || diskFull(err) && statErr != nil {
		return s, campaigns, nil
	}
	return nil, nil, errors.Join(err, s.Close())
}

func diskFull(err error) bool {
	return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) || errors.Is(err, unix.EFBIG)
}

// Path returns the file's path.
func (s *Store) Path() string { return s.path }

func (s *Store) open() (campaigns []Summary, err error) {
	if err := s.lock(); err != nil {
		return nil, fmt.Errorf("state folder %s: %w; name another with --state", filepath.Dir(s.path), err)
	}
	if _, err := os.Lstat(s.path); errors.Is(err, fs.ErrNotExist) {
		if err := s.create(); err != nil {
			return nil, fmt.Errorf("making %s: %w", s.path, err)
		}
	}
	if campaigns, err = s.verify(); err != nil {
		return nil, err
	}
	s.db, err = bolt.Open(s.path, 0o600, &bolt.Options{Timeout: time.Second, FreelistType: bolt.FreelistMapType})
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", s.path, err)
	}
	return campaigns, nil
}

// lock locks the folder and not the file, so that it also covers the file's making.
func (s *Store) lock() error {
	if s.folder != nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(s.path))
	if err != nil {
		return err
	}
	if err = unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		err = ErrInUse
	}
	if err != nil {
		return errors.Join(err, folder.Close())
	}
	s.folder = folder
	return nil
}

// create makes the file under another name first: being killed here must not
// leave something that looks damaged.
func (s *Store) create() error {
	draft := s.path + ".new"
	_ = os.Remove(draft)
	defer os.Remove(draft)
	db, err := bolt.Open(draft, 0o600, nil)
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bolt.Tx) error {
		meta, err := tx.CreateBucket(metaBucket)
		if err == nil {
			_, err = tx.CreateBucket(campaignsBucket)
		}
		if err != nil {
			return err
		}
		return meta.Put(formatKey, []byte(format))
	})
	if err = errors.Join(err, db.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft, s.path); err != nil {
		return err
	}
	return s.folder.Sync()
}

// guarded runs a function that reads the file. bbolt trusts its pages, and
// panics or faults on bad ones.
func guarded(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a page cannot be read: %v", cause)
		}
	}()
	return read()
}

// database returns the open file; it makes one that a full disk had prevented.
func (s *Store) database() (*bolt.DB, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db != nil {
		return s.db, nil
	}
	if _, err := os.Lstat(s.path); err == nil {
		return nil, fmt.Errorf("%s was made by another daemon while the disk was full; restart this one", s.path)
	}
	_, err := s.open()
	return s.db, err
}

// Close releases the folder.
func (s *Store) Close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db != nil {
		err = s.db.Close()
	}
	if s.folder != nil {
		err = errors.Join(err, s.folder.Close())
	}
	return err
}
