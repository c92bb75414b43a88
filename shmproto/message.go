package shmproto

import (
	"fmt"
	"strings"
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
	Explore  bool     `msgpack:"explore,omitempty"`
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
