package cluster

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
)

// This file is the layout that docs/cluster.md describes. Servers keep it and other
// releases read it, so a change that an earlier one would misread needs a new format.
const (
	formatLabel = "dsssched format 1, build " // begins the description of every stream

	maxMessage = 256 << 10
	// A longer input goes to the object store, and its message has objectHeader instead.
	maxInline    = 128 << 10
	objectHeader = "Dsssched-Object"

	// With this many of each, an announcement stays below maxMessage.
	maxClaims, maxTurns = 1024, 2048
	// maxCycle keeps a corrupt turn from making the count of cycles wrap.
	maxCycle = 1 << 31

	claimLife    = 30 * time.Second
	turnLogBytes = 16 << 20
)

// names are a campaign's places on the server.
type names struct {
	description               string
	inputs, inputPrefix       string // a stream and the start of its subjects
	turns, turnSubject        string // a stream and its subject
	objectBucket, peersBucket string
}

// namesOf hashes the build, which may hold dots or differ from another only in case.
func namesOf(build string) names {
	sum := sha256.Sum256([]byte(build))
	key := hex.EncodeToString(sum[:16])
	base := "dsssched-" + key
	return names{
		description: formatLabel + build,
		inputs:      base + "-inputs", inputPrefix: "dsssched." + key + ".input.",
		turns: base + "-turns", turnSubject: "dsssched." + key + ".turns",
		objectBucket: base + "-large", peersBucket: base + "-peers",
	}
}

// hexDigest is a digest as subjects, object names and JSON have it.
type hexDigest campaign.Digest

func (d hexDigest) String() string { return hex.EncodeToString(d[:]) }

func (d hexDigest) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

func (d *hexDigest) UnmarshalText(text []byte) error {
	if len(text) == 2*len(d) {
		// Upper case would give one input a second subject.
		if _, err := hex.Decode(d[:], text); err == nil && d.String() == string(text) {
			return nil
		}
	}
	return errors.New("it names no SHA-256 in lower-case hex")
}

// turns gives the latest cycle, counted from 1, in which each input was fuzzed.
type turns map[hexDigest]uint32

// some returns as many turns as one message takes.
func (t turns) some() turns {
	part := turns{}
	for digest, cycle := range t {
		if part[digest] = cycle; len(part) == maxTurns {
			break
		}
	}
	return part
}

func (t turns) remove(part turns) {
	for digest := range part {
		delete(t, digest)
	}
}

// announcement is a daemon's value in the peers bucket. A message in the stream of
// turns is one that has only Turns.
type announcement struct {
	Name    string      `json:"name,omitempty"`
	Fuzzers int         `json:"fuzzers,omitempty"`
	Seeds   int         `json:"seeds,omitempty"`
	Claims  []hexDigest `json:"claims,omitempty"` // all that it is fuzzing now
	Turns   turns       `json:"turns,omitempty"`  // finished since its last announcement
}

func (a *announcement) encode() []byte {
	encoded, _ := json.Marshal(a) // every field can be marshalled
	return encoded
}

// parseAnnouncement is the one place where a peer's JSON becomes a checked value.
func parseAnnouncement(encoded []byte) (*announcement, error) {
	var a announcement
	if err := json.Unmarshal(encoded, &a); err != nil {
		return nil, err
	}
	if len(a.Name) > 255 || a.Fuzzers < 0 || a.Seeds < 0 || len(a.Claims) > maxClaims || len(a.Turns) > maxTurns {
		return nil, errors.New("it is past a limit")
	}
	for _, cycle := range a.Turns {
		if cycle == 0 || cycle > maxCycle {
			return nil, fmt.Errorf("it has a turn in cycle %d", cycle)
		}
	}
	return &a, nil
}

// checkFormat refuses a stream that this release might misread or spoil.
func checkFormat(stream, description string) error {
	if !strings.HasPrefix(description, formatLabel) {
		return fmt.Errorf("stream %s is described as %.60q, not %q; run the same release of dsssched everywhere, or delete the stream",
			stream, description, formatLabel+"...")
	}
	return nil
}
