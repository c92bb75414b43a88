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

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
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
	// SetAside, if not nil, says that Open found the file damaged and where it put it.
	SetAside error

	mu     sync.RWMutex // held for reading over each use of db
	folder *flock.Flock
	db     *bolt.DB    // nil while a full disk keeps the file from being made
	file   fs.FileInfo // of db
}

// Open takes a state folder, making it if need be, and returns its campaigns. It
// reads the whole file before it opens it for writing, so a file that is newer or
// damaged is left as it was. With setAside, a damaged one is renamed and a new one begun.
// A full disk is no error here; Save reports it.
func Open(folder string, setAside bool) (*Store, []Summary, error) {
	// The lock is on the folder and not the file, so that it also covers the file's making.
	s := &Store{path: filepath.Join(folder, FileName), folder: flock.New(folder, flock.SetFlag(os.O_RDONLY))}
	campaigns, err := s.open()
	var damage damageError
	if setAside && errors.As(err, &damage) {
		if err = s.setAside(damage); err == nil {
			campaigns, err = s.open()
		}
	}
	if _, statErr := os.Stat(s.path); err == nil || diskFull(err) && statErr != nil {
		return s, campaigns, nil
	}
	return nil, nil, errors.Join(err, s.Close())
}

func (s *Store) setAside(damage damageError) error {
	kept, err := os.CreateTemp(filepath.Dir(s.path), FileName+".damaged-"+time.Now().Format("20060102")+"-*")
	if err == nil {
		err = errors.Join(kept.Close(), os.Rename(s.path, kept.Name()))
	}
	if err != nil {
		return fmt.Errorf("%w (it could not be renamed: %w)", damage, err)
	}
	s.SetAside = fmt.Errorf("%s is damaged (%w) and is kept as %s; only the pick history is lost",
		s.path, damage.cause, kept.Name())
	return nil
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
	s.removeDrafts()
	if _, err := os.Lstat(s.path); errors.Is(err, fs.ErrNotExist) {
		db, err := s.create(writeEmpty)
		if err != nil {
			return nil, fmt.Errorf("making %s: %w", s.path, err)
		}
		return nil, s.adopt(db)
	}
	if campaigns, err = s.verify(); err != nil {
		return nil, err
	}
	db, err := openForWriting(s.path)
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", s.path, err)
	}
	return campaigns, s.adopt(db)
}

func openForWriting(path string) (*bolt.DB, error) {
	return bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Second, FreelistType: bolt.FreelistMapType})
}

// adopt takes the database that is now at the store's path.
func (s *Store) adopt(db *bolt.DB) (err error) {
	s.db = db
	s.file, err = os.Stat(s.path)
	return err
}

func (s *Store) lock() error {
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return err
	}
	locked, err := s.folder.TryLock()
	if err == nil && !locked {
		return ErrInUse
	}
	return err
}

// create fills a new file under another name first: being killed here must not leave something
// that looks damaged.
func (s *Store) create(fill func(*bolt.DB) error) (*bolt.DB, error) {
	draft, err := renameio.NewPendingFile(s.path, renameio.WithTempDir(filepath.Dir(s.path)))
	if err != nil {
		return nil, err
	}
	defer func() { _ = draft.Cleanup() }()
	db, err := openForWriting(draft.Name())
	if err != nil {
		return nil, err
	}
	if err = guarded(func() error { return fill(db) }); err == nil {
		err = draft.CloseAtomicallyReplace()
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// removeDrafts deletes what a daemon that was killed in create has left.
func (s *Store) removeDrafts() {
	folder := filepath.Dir(s.path)
	drafts, _ := fs.Glob(os.DirFS(folder), "."+FileName+"[0-9]*")
	for _, name := range drafts {
		_ = os.Remove(filepath.Join(folder, name))
	}
}

func writeEmpty(db *bolt.DB) error {
	return db.Update(func(tx *bolt.Tx) error {
		meta, err := tx.CreateBucket(metaBucket)
		if err == nil {
			_, err = tx.CreateBucket(campaignsBucket)
		}
		if err != nil {
			return err
		}
		return meta.Put(formatKey, []byte(format))
	})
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

// Close releases the folder.
func (s *Store) Close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db != nil {
		err = s.db.Close()
	}
	return errors.Join(err, s.folder.Unlock())
}
