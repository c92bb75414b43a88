package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"time"

	bolt "go.etcd.io/bbolt"
)

type newerFormatError string

func (e newerFormatError) Error() string {
	return fmt.Sprintf("has format %s, but this dsssched reads format %s; upgrade dsssched, or name another folder with --state", string(e), format)
}

// verify reads every value of the file, through a read-only handle.
func (s *Store) verify() (campaigns []Summary, err error) {
	err = guarded(func() error {
		if info, err := os.Stat(s.path); err == nil && info.Size() == 0 {
			return errors.New("it is empty")
		}
		db, err := bolt.Open(s.path, 0, &bolt.Options{ReadOnly: true, Timeout: time.Second})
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
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("%w; run as its owner, or name another folder with --state", err)
	}
	return nil, fmt.Errorf("%s is damaged (%w) and was left as it is; move it away to start afresh: fuzzers send their seeds again, and only the pick history is lost", s.path, err)
}

func verifyContents(tx *bolt.Tx) (campaigns []Summary, err error) {
	if info, err := os.Stat(tx.DB().Path()); err != nil || info.Size() < tx.Size() {
		return nil, errors.New("it is cut short")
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
	if err != nil {
		return nil, err
	}
	// Check runs in a goroutine that guarded does not cover, so it goes last, over
	// pages that have all been read once. It adds the list of free pages.
	for fault := range tx.Check() {
		if err == nil {
			err = fault
		}
	}
	return campaigns, err
}

func verifyCampaign(campaign *bolt.Bucket) (summary Summary, err error) {
	if err := getStruct(campaign, summaryKey, &summary); err != nil {
		return summary, fmt.Errorf("summary: %w", err)
	}
	for _, name := range [][]byte{seedsBucket, tracesBucket, inputsBucket} {
		bucket := campaign.Bucket(name)
		for id := range summary.Seeds {
			_, err := get(bucket, seedKey(id))
			if optional := string(name) == string(inputsBucket); err != nil && (!optional || !errors.Is(err, errMissing)) {
				return summary, fmt.Errorf("%s, number %d: %w", name, id, err)
			}
		}
	}
	return summary, nil
}
