package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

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
	_ = s.folder.Unlock() // it may be the folder that has gone
	if s.db == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		_, err = s.open()
		return false, err
	}
	if err := s.rewrite(); err != nil {
		return false, fmt.Errorf("%s has gone and cannot be made again: %w; "+
			"make room for it, in a folder that can be written", s.path, err)
	}
	return true, nil
}

// Compact gives the file's free pages back to the disk. Like Mend, it must not run beside a change.
func (s *Store) Compact() error {
	if restored, err := s.Mend(); restored || err != nil {
		return err
	}
	if err := s.rewrite(); err != nil {
		return fmt.Errorf("making a smaller copy of %s: %w", s.path, err)
	}
	return nil
}

// MostlyFree reports whether over a third of the file is unused, and that is worth a Compact.
func (s *Store) MostlyFree() bool {
	const least = 1 << 20
	used, free := s.space()
	return free > max(used/2, least)
}

func (s *Store) space() (used, free int64) {
	_ = s.use(func(db *bolt.DB) error { // a file that cannot be read has neither
		return db.View(func(tx *bolt.Tx) error {
			stats := db.Stats()
			free = int64(stats.FreePageN+stats.PendingPageN) * int64(db.Info().PageSize)
			used = tx.Size() - free
			return nil
		})
	})
	return used, free
}

// rewrite puts a compact copy of the open file at its path. Readers go on until the copy is made.
func (s *Store) rewrite() error {
	if err := s.lock(); err != nil {
		return err
	}
	// It does not begin what would fill the disk: afl-fuzz dies of a failed write.
	var disk unix.Statfs_t
	if used, _ := s.space(); unix.Statfs(filepath.Dir(s.path), &disk) == nil && int64(disk.Bavail)*disk.Bsize < 2*used {
		return unix.ENOSPC
	}
	const transactionBytes = 32 << 20
	old := s.db
	fresh, err := s.create(func(db *bolt.DB) error { return bolt.Compact(db, old, transactionBytes) })
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.adopt(fresh), old.Close())
}

// Size returns the file's length.
func (s *Store) Size() int64 {
	info, err := os.Stat(s.path)
	if err != nil {
		return 0
	}
	return info.Size()
}
