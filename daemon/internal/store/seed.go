package store

import (
	"bytes"
	"fmt"
	"time"

	"github.com/vmihailenco/msgpack/v5"
)

// A seedDecoder reads what msgpack.Marshal makes of a Seed. A restart waits for every seed,
// and decoding by reflection takes three times as long.
type seedDecoder struct {
	encoded []byte
	rest    bytes.Reader // not buffered again, so it tracks the decoder
	values  *msgpack.Decoder
	err     error // the first
}

func newSeedDecoder() *seedDecoder {
	d := new(seedDecoder)
	d.values = msgpack.NewDecoder(&d.rest)
	return d
}

func (d *seedDecoder) decode(encoded []byte, s *Seed) error {
	d.encoded = encoded
	d.rest.Reset(encoded)
	number := func() uint64 { return checked(d, d.values.DecodeUint64) }
	for keys := checked(d, d.values.DecodeMapLen); keys > 0 && d.err == nil; keys-- {
		switch string(d.bytes()) {
		case "digests":
			for n := checked(d, d.values.DecodeArrayLen); n > 0 && d.err == nil; n-- {
				var digest Digest
				copy(digest[:], d.bytes())
				s.Digests = append(s.Digests, digest)
			}
		case "name":
			s.Name = string(d.bytes())
		case "length":
			s.Length = uint32(number())
		case "exec_time":
			s.ExecTime = time.Duration(number())
		case "added":
			s.Added = checked(d, d.values.DecodeTime)
		case "parent":
			s.Parent = uint32(number())
		case "due":
			s.Due = uint32(number())
		case "common":
			s.Common = uint8(number())
		case "picks":
			s.Picks = number()
		case "own_rounds":
			s.OwnRounds = number()
		case "last_picked":
			s.LastPicked = checked(d, d.values.DecodeTime)
		case "execs":
			s.Execs = number()
		case "spent":
			s.Spent = time.Duration(number())
		case "finds":
			s.Finds = number()
		case "crashes":
			s.Crashes = number()
		default:
			checked(d, d.values.DecodeRaw)
		}
	}
	return d.err
}

func checked[T any](d *seedDecoder, read func() (T, error)) T {
	value, err := read()
	if d.err == nil {
		d.err = err
	}
	return value
}

// bytes returns a string or binary value where it lies.
func (d *seedDecoder) bytes() []byte {
	size := max(0, checked(d, d.values.DecodeBytesLen))
	rest := d.encoded[len(d.encoded)-d.rest.Len():]
	if size > len(rest) {
		d.err = fmt.Errorf("a value of %d bytes is cut short", size)
		return nil
	}
	d.rest.Reset(rest[size:])
	return rest[:size]
}
