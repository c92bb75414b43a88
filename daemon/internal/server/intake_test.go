package server

import (
	"encoding/binary"
	"errors"
	"reflect"
	"testing"

	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/ring"
)

// FuzzRingReader plays a client that writes any bytes in pieces of any size, and
// then moves its cursor. Whatever comes out must be what a plain parse of the same
// bytes gives.
func FuzzRingReader(f *testing.F) {
	seed := &shmproto.Record{Entry: 1, Name: "a", Input: []byte("input"), Trace: shmproto.Trace{8, 17, 900}}
	stream := seed.Append((&shmproto.Record{Entry: 2, Retracted: true}).Append(seed.Append(nil)))
	f.Add(stream, uint8(7), int64(0))
	f.Add(stream[:100], uint8(255), int64(64))
	f.Add(stream, uint8(64), int64(-1))
	f.Fuzz(func(t *testing.T, stream []byte, piece uint8, move int64) {
		const capacity = 256
		reader, file, err := ring.Create(capacity)
		if err != nil {
			t.Fatal(err)
		}
		defer reader.Close()
		defer file.Close()
		writer, err := ring.Open(file)
		if err != nil {
			t.Fatal(err)
		}
		defer writer.Close()

		var records recordReader
		var got []*shmproto.Record
		var fault error
		for rest := stream; len(rest) > 0 && fault == nil; {
			n := min(int(piece)+1, len(rest))
			if left, err := writer.Write(rest[:n]); err != nil || len(left) > 0 {
				t.Fatalf("an empty ring left %d of %d bytes: %v", len(left), n, err)
			}
			var some []*shmproto.Record
			some, fault = records.read(reader, new(batch))
			got, rest = append(got, some...), rest[n:]
		}
		want, wantFault := parseAll(stream)
		if !reflect.DeepEqual(got, want) || (fault == nil) != (wantFault == nil) {
			t.Fatalf("%d records and %v; want %d and %v", len(got), fault, len(want), wantFault)
		}
		if fault != nil {
			return
		}

		cursor := binary.LittleEndian.AppendUint64(nil, uint64(int64(len(stream))+move))
		if _, err := file.WriteAt(cursor, 128); err != nil {
			t.Fatal(err)
		}
		some, err := records.read(reader, new(batch))
		if outside := move < 0 || move > capacity; outside != errors.Is(err, ring.ErrCorrupt) {
			t.Fatalf("cursor moved by %d: %v", move, err)
		}
		for _, record := range append(got, some...) {
			if err := record.Check(); err != nil {
				t.Fatalf("an unchecked record came through: %v", err)
			}
		}
	})
}

func parseAll(stream []byte) (records []*shmproto.Record, err error) {
	for {
		record, size, err := shmproto.ParseRecord(stream)
		if size == 0 {
			return records, err
		}
		if stream = stream[size:]; record != nil {
			records = append(records, record)
		}
	}
}
