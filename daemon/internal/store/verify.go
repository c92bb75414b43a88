package store

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"strconv"
	"time"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

type newerFormatError string

func (e newerFormatError) Error() string {
	return fmt.Sprintf("has format %s, but this dsssched reads format %s; "+
		"upgrade dsssched, or name another folder with --state", string(e), format)
}

func openForReading(path string) (*bolt.DB, error) {
	return bolt.Open(path, 0, &bolt.Options{ReadOnly: true, Timeout: time.Second, MmapFlags: unix.MAP_POPULATE})
}

// verify checks the file, through a read-only handle.
func (s *Store) verify() (campaigns []Summary, err error) {
	err = guarded(func() error {
		if info, err := os.Stat(s.path); err == nil && info.Size() == 0 {
			return errors.New("it is empty")
		}
		db, err := openForReading(s.path)
		if err != nil {
			return err
		}
		defer db.Close()
		return db.View(func(tx *bolt.Tx) (err error) {
			campaigns, err = verifyContents(tx)
			return err
		})
	})
	var newer newerFormatError
	switch {
	case err == nil:
		return campaigns, nil
	case errors.As(err, &newer):
		return nil, fmt.Errorf("%s %w", s.path, err)
	case errors.Is(err, errUnchecked):
		return nil, fmt.Errorf("%s: %w; try again", s.path, err)
	case errors.Is(err, unix.ENOMEM):
		return nil, fmt.Errorf("%s cannot be mapped into memory: %w; "+
			"raise `ulimit -v`, or name another folder with --state", s.path, err)
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("%w; run as its owner, or name another folder with --state", err)
	}
	return nil, damageError{s.path, err}
}

type damageError struct {
	path  string
	cause error
}

func (e damageError) Error() string {
	return fmt.Sprintf("%s is damaged (%v) and was left as it is; move it away to start afresh: "+
		"fuzzers send their seeds again, and only the pick history is lost", e.path, e.cause)
}

func verifyContents(tx *bolt.Tx) (campaigns []Summary, err error) {
	if info, err := os.Stat(tx.DB().Path()); err != nil || info.Size() < tx.Size() {
		return nil, errors.New("it is cut short")
	}
	if err := checkPages(tx.DB().Path()); err != nil {
		return nil, err
	}
	meta := tx.Bucket(metaBucket)
	if meta == nil {
		return nil, errors.New("it has no format version")
	}
	if found := string(meta.Get(formatKey)); found != format {
		if number, err := strconv.Atoi(found); err != nil || number < 1 {
			return nil, fmt.Errorf("its format version is %.20q", found)
		}
		return nil, newerFormatError(found)
	}
	all := tx.Bucket(campaignsBucket)
	if all == nil {
		return nil, errors.New("its list of campaigns is missing")
	}
	err = all.ForEach(func(build, _ []byte) error {
		summary, err := verifyCampaign(all.Bucket(build))
		if err == nil && summary.Build != string(build) {
			err = errors.New("it is filed under another build")
		}
		if err != nil {
			return fmt.Errorf("campaign %.12q: %w", build, err)
		}
		campaigns = append(campaigns, summary)
		return nil
	})
	if err == nil && uint64(len(campaigns)) != all.Sequence() {
		err = fmt.Errorf("%d of its %d campaigns are there", len(campaigns), all.Sequence())
	}
	return campaigns, err
}

func verifyCampaign(campaign *bolt.Bucket) (summary Summary, err error) {
	if err := getStruct(campaign, summaryKey, &summary); err != nil {
		return summary, fmt.Errorf("summary: %w", err)
	}
	for _, name := range [][]byte{seedsBucket, tracesBucket, inputsBucket} {
		bucket := campaign.Bucket(name)
		if bucket == nil {
			return summary, fmt.Errorf("its %s are missing", name)
		}
		most := math.MaxInt
		if bytes.Equal(name, inputsBucket) {
			most = inputsVerified
		}
		count, err := verifyValues(bucket, most)
		if err != nil {
			return summary, fmt.Errorf("%s, value %d: %w", name, count, err)
		}
		if uint64(count) != bucket.Sequence() || count != summary.Seeds && !bytes.Equal(name, inputsBucket) {
			return summary, fmt.Errorf("%d %s are there for %d seeds", count, name, summary.Seeds)
		}
	}
	return summary, nil
}

// inputsVerified is how much of a campaign's inputs is read at the start. They are most of a
// large file, no pick depends on them, and each is checked again when it is handed out.
const inputsVerified = 64 << 20

// verifyValues counts a bucket's values, and checks their first so many bytes. It need not
// look keys up: checkPages has proved that the branches lead to them.
func verifyValues(bucket *bolt.Bucket, most int) (count int, err error) {
	err = bucket.ForEach(func(key, sealed []byte) (err error) {
		count++
		if most > 0 {
			most -= len(sealed)
			_, err = unseal(key, sealed)
		}
		return err
	})
	return count, err
}
