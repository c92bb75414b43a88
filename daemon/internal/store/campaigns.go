package store

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// Change is the new condition of one seed.
type Change struct {
	ID    int
	Seed  *Seed
	Trace Trace  // nil if it is stored already
	Input []byte // nil if it is stored already, or no longer at hand
}

// Save writes a campaign's summary, its changed seeds in ascending order, and its scores
// if they are not nil: all or nothing. Seeds below summary.Seeds must all be stored once
// it is done.
func (s *Store) Save(summary Summary, changes []Change, scores *Scores) error {
	w := writers.Get().(*writer)
	defer writers.Put(w)
	w.sealed = w.sealed[:0]
	return s.update(func(all *bolt.Bucket) error {
		if all.Bucket([]byte(summary.Build)) == nil {
			if err := recount(all, +1); err != nil {
				return err
			}
		}
		campaign, err := all.CreateBucketIfNotExists([]byte(summary.Build))
		if err != nil {
			return err
		}
		var buckets [3]*bolt.Bucket
		for i, name := range [][]byte{seedsBucket, tracesBucket, inputsBucket} {
			if buckets[i], err = campaign.CreateBucketIfNotExists(name); err != nil {
				return err
			}
			buckets[i].FillPercent = 1 // keys only ever grow, and traces and inputs never change
		}
		buckets[0].FillPercent = 0.9
		for _, change := range changes {
			key := seedKey(change.ID)
			err = w.putStruct(buckets[0], key, change.Seed)
			if err == nil && change.Trace != nil {
				err = w.put(buckets[1], key, change.Trace)
			}
			if err == nil && change.Input != nil {
				err = w.put(buckets[2], key, change.Input)
			}
			if err != nil {
				return err
			}
		}
		if scores != nil {
			if err := w.putScores(campaign, scores); err != nil {
				return err
			}
		}
		return w.putStruct(campaign, summaryKey, &summary)
	})
}

// Drop removes a campaign, if it is there.
func (s *Store) Drop(build string) error {
	return s.update(func(all *bolt.Bucket) error {
		if all.Bucket([]byte(build)) == nil {
			return nil
		}
		return errors.Join(all.DeleteBucket([]byte(build)), recount(all, -1))
	})
}

// Seeds returns a campaign's seeds from one number up to another. Like Traces, it should
// be asked for few at a time: the file cannot grow while it is being read.
func (s *Store) Seeds(build string, from, to int) ([]Seed, error) {
	seeds := make([]Seed, to-from)
	decoder := newSeedDecoder()
	return seeds, s.walk(build, seedsBucket, from, to, func(id int, encoded []byte) error {
		return decoder.decode(encoded, &seeds[id-from])
	})
}

// Traces visits the traces of some seeds in order. Each is valid only during its visit.
func (s *Store) Traces(build string, from, to int, visit func(Trace)) error {
	return s.walk(build, tracesBucket, from, to, func(_ int, encoded []byte) error {
		visit(encoded)
		return nil
	})
}

func (s *Store) walk(build string, bucket []byte, from, to int, visit func(id int, value []byte) error) error {
	return s.view(build, func(campaign *bolt.Bucket) error {
		cursor := campaign.Bucket(bucket).Cursor()
		key, sealed := cursor.Seek(seedKey(from))
		for id := from; id < to; id++ {
			if !bytes.Equal(key, seedKey(id)) {
				sealed = nil
			}
			value, err := unseal(key, sealed)
			if err == nil {
				err = visit(id, value)
			}
			if err != nil {
				return fmt.Errorf("%s, seed %d: %w", bucket, id, err)
			}
			key, sealed = cursor.Next()
		}
		return nil
	})
}

// Input returns a seed's bytes, or nil if they were never stored.
func (s *Store) Input(build string, id int) (input []byte, err error) {
	err = s.view(build, func(campaign *bolt.Bucket) error {
		stored, err := get(campaign.Bucket(inputsBucket), seedKey(id))
		if err != nil && !errors.Is(err, errMissing) {
			return fmt.Errorf("input %d: %w", id, err)
		}
		input = slices.Clone(stored)
		return nil
	})
	return input, err
}

// use runs a transaction on the open file.
func (s *Store) use(transact func(*bolt.DB) error) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.db == nil {
		return errors.New("there was no room to make it")
	}
	return guarded(func() error { return transact(s.db) })
}

func (s *Store) update(change func(all *bolt.Bucket) error) error {
	err := s.use(func(db *bolt.DB) error {
		return db.Update(func(tx *bolt.Tx) error { return change(tx.Bucket(campaignsBucket)) })
	})
	if err != nil {
		return fmt.Errorf("writing %s: %w", s.path, err)
	}
	return nil
}

func (s *Store) view(build string, read func(campaign *bolt.Bucket) error) error {
	err := s.use(func(db *bolt.DB) error {
		return db.View(func(tx *bolt.Tx) error {
			campaign := tx.Bucket(campaignsBucket).Bucket([]byte(build))
			if campaign == nil {
				return errMissing
			}
			return read(campaign)
		})
	})
	if err != nil {
		return fmt.Errorf("reading campaign %.12s of %s: %w", build, s.path, err)
	}
	return nil
}
