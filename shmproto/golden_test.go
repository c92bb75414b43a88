package shmproto

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
)

// golden reads testdata/golden/NAME.hex, which the C client's tests read too.
func golden(t testing.TB, name string) []byte {
	t.Helper()
	text, err := os.ReadFile("../testdata/golden/" + name + ".hex")
	if err != nil {
		t.Fatal(err)
	}
	var digits strings.Builder
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		digits.WriteString(strings.Join(strings.Fields(line), ""))
	}
	data, err := hex.DecodeString(digits.String())
	if err != nil {
		t.Fatal(err)
	}
	return data
}

var goldenMessages = map[string]Message{
	"hello":   {Op: OpHello, ID: 1, Min: 1, Max: 1, Build: "abc123", Target: "./target", Name: "default"},
	"welcome": {Op: OpWelcome, ID: 1, Version: 1},
	"ring":    {Op: OpRing},
	"next":    {Op: OpNext, ID: 300, Partial: true},
	"pick":    {Op: OpPick, ID: 300, Entry: 70000, Score: 2.5},
	"choose":  {Op: OpChoose, ID: 300},
	"done":    {Op: OpDone, Lease: 300, Outcome: Fuzzed, Execs: 200, Micros: 5_000_000_000, Finds: 3},
	"report":  {Op: OpReport, Fallbacks: 2, Observing: true, Text: "unknown layout"},
	"fetch":   {Op: OpFetch, ID: 4},
	"inputs":  {Op: OpInputs, ID: 4, Count: 2},
	"error":   {Op: OpError, ID: 1, Code: CodeVersion, Text: "too old"},

	"pick-partners": {Op: OpPick, ID: 300, Entry: 7, Micros: 50_000, Partners: MakePartners([]uint32{1, 70000})},
}

var goldenRecords = map[string]Record{
	"record-seed": {
		Entry: 7, Resumed: true, ExecTime: 150 * time.Microsecond, Origin: sha256.Sum256([]byte("hello, world")),
		Trace: Trace{1 << 3, 5<<3 | 3, 70000<<3 | 7}, Name: "id:000007", Input: []byte("hello"),
	},
	"record-retraction": {Entry: 7, Retracted: true},
}

func TestGoldenMessages(t *testing.T) {
	for name, message := range goldenMessages {
		want := golden(t, name)
		if got, err := message.encode(); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s encodes to %x, %v; want %x", name, got, err, want)
		}
		if got, err := decodeMessage(want); err != nil || got != message {
			t.Errorf("%s decodes to %+v, %v", name, got, err)
		}
	}
}

func TestUnknownKeysAndWideIntegersAreAccepted(t *testing.T) {
	if got, err := decodeMessage(golden(t, "pick-future")); err != nil || got != goldenMessages["pick"] {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestGoldenRecords(t *testing.T) {
	for name, record := range goldenRecords {
		want := golden(t, name)
		if got := record.Append(nil); !bytes.Equal(got, want) {
			t.Errorf("%s encodes to %x; want %x", name, got, want)
		}
		if got, size, err := ParseRecord(want); err != nil || size != len(want) || !reflect.DeepEqual(*got, record) {
			t.Errorf("%s parses to %+v, %d, %v", name, got, size, err)
		}
	}
}

func TestPartnersAreBoundedAndWhole(t *testing.T) {
	many := make([]uint32, MaxPartners+5)
	many[1] = 70000
	if got := (MakePartners(many) + "odd").Entries(); !reflect.DeepEqual(got, many[:MaxPartners]) {
		t.Errorf("got %v", got)
	}
}
