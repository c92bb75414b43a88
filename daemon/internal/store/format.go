package store

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/vmihailenco/msgpack/v5"
	bolt "go.etcd.io/bbolt"
)

// format is the version of the layout that docs/state.md describes. A change that
// an earlier release would misread needs a new number, and a tested migration.
const format = "1"

var (
	metaBucket      = []byte("dsssched")
	formatKey       = []byte("format")
	campaignsBucket = []byte("campaigns") // holds a bucket for each build, which holds the rest
	summaryKey      = []byte("summary")
	seedsBucket     = []byte("seeds")
	tracesBucket    = []byte("traces")
	inputsBucket    = []byte("inputs")
)

// Digest is the SHA-256 of an input.
type Digest = [sha256.Size]byte

// Summary is what is known of a campaign without loading its seeds.
type Summary struct {
	Build        string    `msgpack:"build"`
	Target       string    `msgpack:"target"`
	Created      time.Time `msgpack:"created"`
	LastAttached time.Time `msgpack:"last_attached"`
	LastFind     time.Time `msgpack:"last_find"`
	Cycle        uint32    `msgpack:"cycle"` // counted from 0
	Seeds        int       `msgpack:"seeds"`
	SeedBytes    uint64    `msgpack:"seed_bytes"`
	SeedsPicked  int       `msgpack:"seeds_picked"`
	Edges        int       `msgpack:"edges"`
	Picks        uint64    `msgpack:"picks"`
	PickedBytes  uint64    `msgpack:"picked_bytes"`
	Fuzzed       uint64    `msgpack:"fuzzed"`
	Refused      uint64    `msgpack:"refused"`
	Fallbacks    uint64    `msgpack:"fallbacks"`
}

// Seed is a seed's identity and history. Seeds are numbered from 0 as they arrive.
type Seed struct {
	// Digests are of every form that the seed has had; the first is of the stored input.
	Digests    []Digest      `msgpack:"digests"`
	Name       string        `msgpack:"name"`
	Length     uint32        `msgpack:"length"` // of its shortest form
	ExecTime   time.Duration `msgpack:"exec_time"`
	Added      time.Time     `msgpack:"added"`
	Due        uint32        `msgpack:"due"` // the first cycle in which it may be picked again
	Picks      uint64        `msgpack:"picks"`
	LastPicked time.Time     `msgpack:"last_picked"`
	Execs      uint64        `msgpack:"execs"`
	Spent      time.Duration `msgpack:"spent"`
	Finds      uint64        `msgpack:"finds"`
	Crashes    uint64        `msgpack:"crashes,omitempty"` // saved in its rounds
}

func seedKey(id int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(id)) }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum guards each value and its key: bbolt checks only its two meta pages.
func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value)
}

// recount keeps a bucket's sequence number equal to its number of keys, so that a
// key that vanishes is noticed.
func recount(bucket *bolt.Bucket, change int64) error {
	return bucket.SetSequence(bucket.Sequence() + uint64(change))
}

func put(bucket *bolt.Bucket, key, value []byte) error {
	if bucket.Get(key) == nil {
		if err := recount(bucket, +1); err != nil {
			return err
		}
	}
	sealed := binary.LittleEndian.AppendUint32(make([]byte, 0, 4+len(value)), checksum(key, value))
	return bucket.Put(key, append(sealed, value...))
}

var errMissing = errors.New("it is missing")

// get returns bytes that are valid only during the transaction.
func get(bucket *bolt.Bucket, key []byte) ([]byte, error) {
	if bucket == nil {
		return nil, errors.New("its bucket is missing")
	}
	sealed := bucket.Get(key)
	if sealed == nil {
		return nil, errMissing
	}
	if len(sealed) < 4 || binary.LittleEndian.Uint32(sealed) != checksum(key, sealed[4:]) {
		return nil, errors.New("its checksum is wrong")
	}
	return sealed[4:], nil
}

func putStruct(bucket *bolt.Bucket, key []byte, value any) error {
	encoded, err := msgpack.Marshal(value)
	if err != nil {
		return err
	}
	return put(bucket, key, encoded)
}

func getStruct(bucket *bolt.Bucket, key []byte, into any) error {
	encoded, err := get(bucket, key)
	if err != nil {
		return err
	}
	return msgpack.Unmarshal(encoded, into)
}

// encodeTrace writes the gaps between words as varints, about a third of the size.
func encodeTrace(trace []uint32) (encoded []byte) {
	var previous uint32
	for _, word := range trace {
		encoded, previous = binary.AppendUvarint(encoded, uint64(word-previous)), word
	}
	return encoded
}

func decodeTrace(encoded []byte) ([]uint32, error) {
	trace, word := make([]uint32, 0, len(encoded)), uint32(0)
	for len(encoded) > 0 {
		gap, size := binary.Uvarint(encoded)
		if size <= 0 {
			return nil, fmt.Errorf("word %d is cut short", len(trace))
		}
		word += uint32(gap)
		trace, encoded = append(trace, word), encoded[size:]
	}
	return trace, nil
}
