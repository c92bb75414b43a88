package store

import (
	"errors"
	"fmt"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// Change is the new condition of one seed.
type Change struct {
	ID    int
	Seed  Seed
	Trace []uint32 // nil if it is stored already
	Input []byte   // nil if it is stored already, or no longer at hand
}

// Save writes a campaign's summary and changed seeds, all or nothing. Seeds below
// summary.Seeds must all be stored once it is done.
func (s *Store) Save(summary Summary, changes []Change) error {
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
			buckets[i].FillPercent = 0.9 // keys only ever grow
		}
		for _, change := range changes {
			key := seedKey(change.ID)
			err = putStruct(buckets[0], key, &change.Seed)
			if err == nil && change.Trace != nil {
				err = put(buckets[1], key, encodeTrace(change.Trace))
			}
			if err == nil && change.Input != nil {
				err = put(buckets[2], key, change.Input)
			}
			if err != nil {
				return err
			}
		}
		return putStruct(campaign, summaryKey, &summary)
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

// Load calls visit for the first count seeds of a campaign, in order.
func (s *Store) Load(build string, count int, visit func(seed Seed, trace []uint32)) error {
	return s.view(build, func(campaign *bolt.Bucket) error {
		seeds, traces := campaign.Bucket(seedsBucket), campaign.Bucket(tracesBucket)
		for id := range count {
			var seed Seed
			var trace []uint32
			encoded, err := get(traces, seedKey(id))
			if err == nil {
				trace, err = decodeTrace(encoded)
			}
			if err = errors.Join(err, getStruct(seeds, seedKey(id), &seed)); err != nil {
				return fmt.Errorf("seed %d: %w", id, err)
			}
			visit(seed, trace)
		}
		return nil
	})
}

// Input returns a seed's bytes, or nil if they were never stored.
func (s *Store) Input(build string, id int) (input []byte, err error) {
	err = s.view(build, func(campaign *bolt.Bucket) error {
		stored, err := get(campaign.Bucket(inputsBucket), seedKey(id))
		if input = slices.Clone(stored); err != nil && !errors.Is(err, errMissing) {
			return fmt.Errorf("input %d: %w", id, err)
		}
		return nil
	})
	return input, err
}

func (s *Store) update(change func(all *bolt.Bucket) error) error {
	db, err := s.database()
	if err != nil {
		return err
	}
	err = guarded(func() error {
		return db.Update(func(tx *bolt.Tx) error { return change(tx.Bucket(campaignsBucket)) })
	})
	if err != nil {
		return fmt.Errorf("writing %s: %w", s.path, err)
	}
	return nil
}

func (s *Store) view(build string, read func(campaign *bolt.Bucket) error) error {
	db, err := s.database()
	if err != nil {
		return err
	}
	err = guarded(func() error {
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
