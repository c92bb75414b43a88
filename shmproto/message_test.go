package shmproto

import (
	"bytes"
	"errors"
	"math"
	"strings"
	"testing"
)

// withExtra returns a ring message with one more, unknown, key.
func withExtra(value string) []byte { return []byte("\x82\xa2op\xa4ring\xa1x" + value) }

func TestMalformedPackets(t *testing.T) {
	long, _ := (&Message{Op: OpReport, Text: strings.Repeat("x", MaxText+1)}).encode()
	for want, packets := range map[string][][]byte{
		"not a msgpack map": {nil, []byte("\x91\xa4ring"), []byte("hello")},
		"cut short": {[]byte("\x81\xa2op"), withExtra("\xdd\xff\xff\xff\xff"),
			withExtra("\xdb\xff\xff\xff\xff"), withExtra("\xc9\x7f\xff\xff\xff\x01"), withExtra("\xc1")},
		"nested deeper": {withExtra(strings.Repeat("\x91", 8) + "\x00"),
			withExtra(strings.Repeat("\x81\x00", 8000) + "\x00")},
		"follow the map": {withExtra("\x00\x00")},
		`no "op"`:        {[]byte("\x80")},
		"past the limit": {long},
		"outcome":        {[]byte("\x81\xa2op\xa4done")},
		"build name":     {[]byte("\x82\xa2op\xa5hello\xa5build\xa3a/b")},
		"msgpack":        {[]byte("\x82\xa2op\xa4next\xa2id\xa1x")},
	} {
		for _, packet := range packets {
			if _, err := decodeMessage(packet); !errors.Is(err, ErrMalformed) || !strings.Contains(err.Error(), want) {
				t.Errorf("%.40q: %v; want %s", packet, err, want)
			}
		}
	}
	if _, err := decodeMessage(withExtra(strings.Repeat("\x91", 7) + "\x00")); err != nil {
		t.Errorf("nesting at the limit: %v", err)
	}
}

func FuzzControlDecoder(f *testing.F) {
	for name := range goldenMessages {
		f.Add(golden(f, name))
	}
	f.Add(golden(f, "pick-future"))
	f.Fuzz(func(t *testing.T, packet []byte) {
		m, err := decodeMessage(packet)
		if err != nil {
			if !errors.Is(err, ErrMalformed) {
				t.Fatalf("an error of another kind: %v", err)
			}
			return
		}
		if math.IsNaN(m.Score) {
			m.Score = 0
		}
		again, err := m.encode()
		if err != nil {
			t.Fatal(err)
		}
		if back, err := decodeMessage(again); err != nil || back != m {
			t.Fatalf("%+v came back as %+v, %v", m, back, err)
		}
	})
}

func TestRecordFaults(t *testing.T) {
	valid := golden(t, "record-seed")
	patched := func(offset int, word uint32) []byte {
		record := bytes.Clone(valid)
		le.PutUint32(record[offset:], word)
		return record
	}
	for name, c := range map[string]struct {
		stream []byte
		size   int
		err    error
	}{
		"incomplete":      {valid[:len(valid)-1], 0, nil},
		"unknown kind":    {patched(4, 99), len(valid), nil},
		"tiny":            {patched(0, 8), 0, ErrMalformed},
		"huge":            {patched(0, math.MaxUint32), 0, ErrMalformed},
		"lying counts":    {patched(16, math.MaxUint32), 0, ErrMalformed},
		"unordered trace": {patched(64, 43), 0, ErrMalformed},
		"entry number":    {patched(8, MaxEntries), len(valid), ErrLimit},
		"edge number":     {patched(72, MaxMapSize<<3), len(valid), ErrLimit},
		"input size": {(&Record{Input: make([]byte, MaxInput+1)}).Append(nil), recordHeader + MaxInput + 1,
			ErrLimit},
	} {
		if record, size, err := ParseRecord(c.stream); record != nil || size != c.size || !errors.Is(err, c.err) {
			t.Errorf("%s: %v, size %d, %v; want size %d, %v", name, record != nil, size, err, c.size, c.err)
		}
	}
}

func TestInputsFile(t *testing.T) {
	file := AppendInput(AppendInput(AppendInput(nil, []byte("ab")), nil), []byte("c"))
	if inputs, err := ParseInputs(file); err != nil || string(bytes.Join(inputs, []byte(","))) != "ab,,c" {
		t.Errorf("%q, %v", inputs, err)
	}
	if _, err := ParseInputs(file[:len(file)-1]); !errors.Is(err, ErrMalformed) {
		t.Errorf("a short file: %v", err)
	}
}
