package shmproto

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// Op names a control message.
type Op string

// The messages of docs/internals/protocol.md.
const (
	OpHello   Op = "hello"
	OpWelcome Op = "welcome"
	OpRing    Op = "ring"
	OpNext    Op = "next"
	OpPick    Op = "pick"
	OpChoose  Op = "choose"
	OpDone    Op = "done"
	OpReport  Op = "report"
	OpFetch   Op = "fetch"
	OpInputs  Op = "inputs"
	OpStatus  Op = "status"
	OpDrop    Op = "drop"
	OpBugs    Op = "bugs"
	OpPrefer  Op = "prefer"
	OpAdopt   Op = "adopt"
	OpOK      Op = "ok"
	OpError   Op = "error"
)

// Outcome says how a pick ended.
type Outcome string

// The outcomes of a pick. Only an abandoned seed keeps its turn in the cycle.
const (
	Fuzzed    Outcome = "fuzzed"
	Refused   Outcome = "refused"
	Abandoned Outcome = "abandoned"
)

// Code is the kind of an error message.
type Code string

// The error codes of docs/internals/protocol.md.
const (
	CodeVersion     Code = "version"
	CodeProtocol    Code = "protocol"
	CodeLimit       Code = "limit"
	CodeUnsupported Code = "unsupported"
	CodeRefused     Code = "refused"
)

// Message is any control message; Op says which fields apply.
type Message struct {
	Op Op     `msgpack:"op"`
	ID uint64 `msgpack:"id,omitempty"`

	Min     uint64 `msgpack:"min,omitempty"`
	Max     uint64 `msgpack:"max,omitempty"`
	Build   string `msgpack:"build,omitempty"`
	Target  string `msgpack:"target,omitempty"`
	Name    string `msgpack:"name,omitempty"`
	Version uint64 `msgpack:"version,omitempty"`

	Partial bool    `msgpack:"partial,omitempty"`
	Entry   uint64  `msgpack:"entry,omitempty"`
	Score   float64 `msgpack:"score,omitempty"`

	Lease   uint64  `msgpack:"lease,omitempty"`
	Outcome Outcome `msgpack:"outcome,omitempty"`
	Execs   uint64  `msgpack:"execs,omitempty"`
	Micros  uint64  `msgpack:"micros,omitempty"`
	Finds   uint64  `msgpack:"finds,omitempty"`

	Fallbacks uint64 `msgpack:"fallbacks,omitempty"`
	Observing bool   `msgpack:"observing,omitempty"`
	Count     uint64 `msgpack:"count,omitempty"`
	Code      Code   `msgpack:"code,omitempty"`
	Text      string `msgpack:"text,omitempty"`

	Group    string   `msgpack:"group,omitempty"`
	Output   string   `msgpack:"output,omitempty"`
	Partners Partners `msgpack:"partners,omitempty"`
	Donors   Partners `msgpack:"donors,omitempty"`
	Steered  uint64   `msgpack:"steered,omitempty"`
	Crashes  uint64   `msgpack:"crashes,omitempty"`
	Hangs    uint64   `msgpack:"hangs,omitempty"`
	Imports  uint64   `msgpack:"imports,omitempty"`
	CutShort uint64   `msgpack:"cut_short,omitempty"`
	Queued   uint64   `msgpack:"queued,omitempty"`
	Starting bool     `msgpack:"starting,omitempty"`
}

// Partners is a list of entries that guide a pick's mutation: 32-bit little-endian
// numbers, at most MaxPartners of them. It is a string so that Message stays comparable.
type Partners string

// MakePartners packs entry numbers.
func MakePartners(entries []uint32) Partners {
	packed := make([]byte, 0, 4*len(entries))
	for _, entry := range entries {
		packed = le.AppendUint32(packed, entry)
	}
	return Partners(packed)
}

// Entries unpacks the entry numbers.
func (p Partners) Entries() []uint32 {
	entries := make([]uint32, min(len(p)/4, MaxPartners))
	for i := range entries {
		entries[i] = le.Uint32([]byte(p[4*i : 4*i+4]))
	}
	return entries
}

// EncodeMsgpack writes the numbers as binary data, which unlike a string need not be UTF-8.
func (p Partners) EncodeMsgpack(encoder *msgpack.Encoder) error {
	return encoder.EncodeBytes([]byte(p))
}

func (m *Message) encode() ([]byte, error) {
	var packet bytes.Buffer
	encoder := msgpack.GetEncoder()
	defer msgpack.PutEncoder(encoder)
	encoder.Reset(&packet)
	encoder.UseCompactInts(true)
	err := encoder.Encode(m)
	return packet.Bytes(), err
}

// decodeMessage is the one place where a peer's packet becomes a checked value.
func decodeMessage(packet []byte) (Message, error) {
	var m Message
	err := checkShape(packet)
	if err == nil {
		err = msgpack.Unmarshal(packet, &m)
	}
	if err == nil {
		err = m.check()
	}
	if err != nil {
		return Message{}, fmt.Errorf("%w: bad control packet: %w", ErrMalformed, err)
	}
	return m, nil
}

func (m *Message) check() error {
	if m.Op == "" {
		return fmt.Errorf(`it has no "op"`)
	}
	if longest := max(len(m.Target), len(m.Name), len(m.Text), len(m.Group), len(m.Output)); longest > MaxText {
		return fmt.Errorf("a text of %d bytes is past the limit of %d", longest, MaxText)
	}
	if m.Op == OpDone && m.Outcome != Fuzzed && m.Outcome != Refused && m.Outcome != Abandoned {
		return fmt.Errorf("outcome %.40q is not fuzzed, refused or abandoned", m.Outcome)
	}
	if m.Build != "" {
		return CheckBuild(m.Build)
	}
	return nil
}

// CheckBuild says why a string cannot name a campaign, or returns nil.
func CheckBuild(build string) error {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-"
	if build == "" || len(build) > maxBuild || strings.Trim(build, alphabet) != "" {
		return fmt.Errorf("build name %.140q is not 1 to %d letters, digits, dots, dashes or underscores",
			build, maxBuild)
	}
	return nil
}

// checkShape proves that packet is exactly one map, that its nesting is bounded
// and that every declared length fits. The decoder recurses and allocates on the
// word of those declarations, so it must not see a packet before this has.
func checkShape(packet []byte) error {
	if len(packet) == 0 || !isMap(packet[0]) {
		return fmt.Errorf("it is not a msgpack map")
	}
	rest := bytes.NewReader(packet)
	decoder := msgpack.GetDecoder()
	defer msgpack.PutDecoder(decoder)
	decoder.Reset(rest) // a bytes.Reader is not buffered again, so rest tracks the decoder
	if err := skipValue(decoder, rest, 1); err != nil {
		return err
	}
	if rest.Len() > 0 {
		return fmt.Errorf("%d bytes follow the map", rest.Len())
	}
	return nil
}

func isMap(code byte) bool {
	return msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32
}

func skipValue(decoder *msgpack.Decoder, rest *bytes.Reader, depth int) error {
	code, err := decoder.PeekCode()
	if err != nil {
		return fmt.Errorf("it is cut short")
	}
	var children, payload int
	switch {
	case isMap(code):
		children, err = decoder.DecodeMapLen()
		children *= 2
	case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
		children, err = decoder.DecodeArrayLen()
	case msgpcode.IsString(code) || msgpcode.IsBin(code):
		payload, err = decoder.DecodeBytesLen()
	case msgpcode.IsExt(code):
		_, payload, err = decoder.DecodeExtHeader()
	default:
		err = decoder.Skip()
	}
	switch {
	case err != nil || children+payload > rest.Len():
		return fmt.Errorf("it is cut short, or declares more than it holds")
	case children > 0 && depth > maxNesting:
		return fmt.Errorf("it is nested deeper than the limit of %d", maxNesting)
	}
	for range children {
		if err := skipValue(decoder, rest, depth+1); err != nil {
			return err
		}
	}
	_, err = rest.Seek(int64(payload), io.SeekCurrent)
	return err
}
