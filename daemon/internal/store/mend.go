package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// Mend makes sure that the file is at its path. It makes one that a full disk had
// prevented. One that has been deleted or moved, alone or with its folder, is still open
// here and is written out again; Mend then reports that it has restored it.
// It must not run beside a Save, a Drop or itself.
func (s *Store) Mend() (restored bool, err error) {
	s.mu.RLock()
	present, err := os.Stat(s.path)
	whole := err == nil && s.db != nil && os.SameFile(present, s.file)
	s.mu.RUnlock()
	switch {
	case whole:
		return false, nil
	case err == nil:
		return false, fmt.Errorf("%s has been replaced by another file; restart this daemon", s.path)
	case !errors.Is(err, fs.ErrNotExist):
		return false, err
	}
	if s.folder != nil { // it may be the one that has gone
		_ = s.folder.Close()
		s.folder = nil
	}
	if s.db == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		_, err = s.open()
		return false, err
	}
	if err := s.restore(); err != nil {
		return false, fmt.Errorf("%s has gone and cannot be made again: %w; make room for it, in a folder that can be written", s.path, err)
	}
	return true, nil
}

// restore lets readers go on with the lost file until the copy is made.
func (s *Store) restore() error {
	if err := s.lock(); err != nil {
		return err
	}
	lost := s.db
	if err := s.create(func(path string) error { return writeCopy(lost, path) }); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.openForWriting(); err != nil {
		return errors.Join(err, os.Remove(s.path)) // or the next attempt would take it for another's
	}
	return lost.Close()
}

// writeCopy does not begin what would fill the disk: afl-fuzz dies of a failed write.
func writeCopy(db *bolt.DB, path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = db.View(func(tx *bolt.Tx) error {
		var disk unix.Statfs_t
		if unix.Fstatfs(int(file.Fd()), &disk) == nil && int64(disk.Bavail)*disk.Bsize < 2*tx.Size() {
			return unix.ENOSPC
		}
		_, err := tx.WriteTo(file)
		return err
	})
	return errors.Join(err, file.Sync(), file.Close())
}

// Size returns the file's length.
func (s *Store) Size() int64 {
	info, err := os.Stat(s.path)
	if err != nil {
		return 0
	}
	return info.Size()
}
