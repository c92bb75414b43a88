package store

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"sync"
	"time"

	"github.com/vmihailenco/msgpack/v5"
	bolt "go.etcd.io/bbolt"
)

// format is the version of the layout that docs/internals/state.md describes. A change that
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
	scoresBucket    = []byte("scores") // may be absent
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

	OwnRounds uint64   `msgpack:"own_rounds,omitempty"`
	Activity  Activity `msgpack:"activity"`
	// SinceEdge is how long the fuzzers have run, side by side, since an edge was last new.
	SinceEdge time.Duration `msgpack:"since_edge,omitempty"`
	LastHeard time.Time     `msgpack:"last_heard,omitempty"`
	// Output is the last fuzzer's output folder. It is empty for the one around the state.
	Output string `msgpack:"output,omitempty"`
	// Group is empty for no group, and for that of the output folder around the state.
	Group string `msgpack:"group,omitempty"`
	// Alias is the build that its fuzzers name, if that is not Build: the name was taken
	// by a program with other traces.
	Alias     string `msgpack:"alias,omitempty"`
	Follows   string `msgpack:"follows,omitempty"` // the build of which this is a rebuild
	Inherited int    `msgpack:"inherited,omitempty"`
}

// Activity is what fuzzers have done, as status.Activity describes it.
type Activity struct {
	Fuzzing   time.Duration `msgpack:"fuzzing,omitempty"`
	Steered   time.Duration `msgpack:"steered,omitempty"`
	Execs     uint64        `msgpack:"execs,omitempty"`
	Imports   uint64        `msgpack:"imports,omitempty"`
	CutShort  uint64        `msgpack:"cut_short,omitempty"`
	Crashes   uint64        `msgpack:"crashes,omitempty"`
	Hangs     uint64        `msgpack:"hangs,omitempty"`
	LastEdge  time.Time     `msgpack:"last_edge,omitempty"`
	LastCrash time.Time     `msgpack:"last_crash,omitempty"`
	LastHang  time.Time     `msgpack:"last_hang,omitempty"`
}

// Seed is a seed's identity and history. Seeds are numbered from 0 as they arrive.
type Seed struct {
	// Digests are of every form that the seed has had; the first is of the stored input.
	Digests  []Digest      `msgpack:"digests"`
	Name     string        `msgpack:"name"`
	Length   uint32        `msgpack:"length"` // of its shortest form
	ExecTime time.Duration `msgpack:"exec_time,omitempty"`
	Added    time.Time     `msgpack:"added"`
	Parent   uint32        `msgpack:"parent,omitempty"` // 1 + the seed from which it was mutated
	Due      uint32        `msgpack:"due,omitempty"`    // the first cycle in which it may be picked again
	// Common, if not 0, says that more than so many earlier seeds hit each of its edges.
	Common  uint8 `msgpack:"common,omitempty"`
	History `msgpack:",inline"`
}

// History is what a seed's rounds on this machine have cost and found.
type History struct {
	Picks      uint64        `msgpack:"picks,omitempty"`
	OwnRounds  uint64        `msgpack:"own_rounds,omitempty"` // that a fuzzer chose itself
	LastPicked time.Time     `msgpack:"last_picked,omitempty"`
	Execs      uint64        `msgpack:"execs,omitempty"`
	Spent      time.Duration `msgpack:"spent,omitempty"`
	Finds      uint64        `msgpack:"finds,omitempty"`
	Crashes    uint64        `msgpack:"crashes,omitempty"`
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

// writer puts the values of one transaction. bbolt keeps each until the transaction ends, so
// they are sealed one after another in a buffer that the next transaction uses again.
type writer struct{ sealed []byte }

var writers = sync.Pool{New: func() any { return new(writer) }}

// put adds or replaces a value.
func (w *writer) put(bucket *bolt.Bucket, key, value []byte) error {
	if bucket.Get(key) == nil {
		if err := recount(bucket, +1); err != nil {
			return err
		}
	}
	if size := 4 + len(value); cap(w.sealed)-len(w.sealed) < size {
		w.sealed = make([]byte, 0, 2*cap(w.sealed)+size)
	}
	start := len(w.sealed)
	w.sealed = append(binary.LittleEndian.AppendUint32(w.sealed, checksum(key, value)), value...)
	return bucket.Put(key, w.sealed[start:])
}

var errMissing = errors.New("it is missing")

// get returns bytes that are valid only during the transaction.
func get(bucket *bolt.Bucket, key []byte) ([]byte, error) {
	if bucket == nil {
		return nil, errors.New("its bucket is missing")
	}
	return unseal(key, bucket.Get(key))
}

func unseal(key, sealed []byte) ([]byte, error) {
	if sealed == nil {
		return nil, errMissing
	}
	if len(sealed) < 4 || binary.LittleEndian.Uint32(sealed) != checksum(key, sealed[4:]) {
		return nil, errors.New("its checksum is wrong")
	}
	return sealed[4:], nil
}

func (w *writer) putStruct(bucket *bolt.Bucket, key []byte, value any) error {
	encoded, err := msgpack.Marshal(value)
	if err != nil {
		return err
	}
	return w.put(bucket, key, encoded)
}

func getStruct(bucket *bolt.Bucket, key []byte, into any) error {
	encoded, err := get(bucket, key)
	if err != nil {
		return err
	}
	return msgpack.Unmarshal(encoded, into)
}
