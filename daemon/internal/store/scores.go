package store

import (
	"encoding/binary"
	"errors"
	"fmt"

	bolt "go.etcd.io/bbolt"

	"github.com/dsssched/dsssched/daemon/matrix"
)

// Scores is what the distances among a campaign's first seeds came to. It saves computing
// them again and holds nothing that the traces do not, so it may be absent or lag behind.
type Scores struct {
	Bits string // the --bits under which they were computed
	matrix.Scores
}

var scoresHeaderKey = []byte("header")

type scoresHeader struct {
	Bits       string `msgpack:"bits"`
	Seeds      int    `msgpack:"seeds"`
	Neighbours int    `msgpack:"neighbours"`
}

// scoresChunk is the seeds in one value. Short values fit the holes that the last scores left.
const scoresChunk = 256

func (w *writer) putScores(campaign *bolt.Bucket, scores *Scores) error {
	bucket, err := campaign.CreateBucketIfNotExists(scoresBucket)
	if err != nil {
		return err
	}
	bucket.FillPercent = 1
	var chunk []byte
	for first := 0; first < len(scores.Sums); first += scoresChunk {
		chunk = chunk[:0]
		for id := first; id < min(first+scoresChunk, len(scores.Sums)); id++ {
			chunk = binary.AppendUvarint(chunk, scores.Sums[id])
			chunk = binary.AppendUvarint(chunk, uint64(scores.Maxima[id]))
			for _, near := range scores.Neighbours[id] {
				chunk = binary.AppendUvarint(chunk, uint64(near.Seed))
				chunk = binary.AppendUvarint(chunk, uint64(near.Distance))
			}
		}
		if err := w.put(bucket, seedKey(first), chunk); err != nil {
			return err
		}
	}
	return w.putStruct(bucket, scoresHeaderKey, scoresHeader{scores.Bits, len(scores.Sums), matrix.NeighbourCount})
}

// Scores returns the scores of at most so many seeds, or none if there are none for these bits.
func (s *Store) Scores(build, bits string, seeds int) (scores matrix.Scores, err error) {
	err = s.view(build, func(campaign *bolt.Bucket) error {
		bucket := campaign.Bucket(scoresBucket)
		if bucket == nil {
			return nil
		}
		var header scoresHeader
		if err := getStruct(bucket, scoresHeaderKey, &header); err != nil {
			return fmt.Errorf("scores: %w", err)
		}
		if header.Bits != bits || header.Neighbours != matrix.NeighbourCount || header.Seeds > seeds {
			return nil
		}
		scores, err = getScores(bucket, header.Seeds)
		return err
	})
	return scores, err
}

func getScores(bucket *bolt.Bucket, seeds int) (matrix.Scores, error) {
	scores := matrix.Scores{
		Sums: make([]uint64, seeds), Maxima: make([]uint32, seeds),
		Neighbours: make([][matrix.NeighbourCount]matrix.Neighbour, seeds),
	}
	var chunk []byte
	var err error
	next := func() uint64 {
		value, size := binary.Uvarint(chunk)
		if size <= 0 {
			err = errors.Join(err, errMissing)
			return 0
		}
		chunk = chunk[size:]
		return value
	}
	for id := range seeds {
		if id%scoresChunk == 0 {
			chunk, err = get(bucket, seedKey(id))
		}
		if err == nil {
			scores.Sums[id] = next()
			scores.Maxima[id] = uint32(next())
			for k := range scores.Neighbours[id] {
				scores.Neighbours[id][k] = matrix.Neighbour{Seed: uint32(next()), Distance: uint32(next())}
			}
		}
		if err != nil {
			return matrix.Scores{}, fmt.Errorf("scores of seed %d: %w", id, err)
		}
	}
	return scores, nil
}
