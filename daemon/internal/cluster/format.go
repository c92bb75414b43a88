package cluster

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/daemon/policy"
)

// This file is the layout that docs/internals/cluster.md describes. Servers keep it and other
// releases read it, so a change that an earlier one would misread needs a new format.
const (
	formatLabel = "dsssched format 1, build " // begins the description of every stream

	maxMessage = 256 << 10
	// A longer input goes to the object store, and its message has objectHeader instead.
	maxInline    = 128 << 10
	objectHeader = "Dsssched-Object"

	// With this many of each, an announcement stays below maxMessage. A stored one may have up
	// to maxTurns.
	maxClaims, maxTurns, maxWork = 1024, 2048, 512
	// maxCycle keeps a corrupt turn from making the count of cycles wrap.
	maxCycle = 1 << 31

	claimLife = 30 * time.Second
)

// names are a campaign's places on the server.
type names struct {
	inputs, inputPrefix       string // a stream and the start of its subjects
	turns, turnSubject        string // a stream and its subject
	objectBucket, peersBucket string
	// The starts of the descriptions: of the inputs and the objects, and of the turns and the peers.
	inputsLabel, turnsLabel string
}

// namesOf gives a group's builds one stream of inputs, since inputs mean the same to all.
// Claims and turns stay with their build.
func namesOf(build, group string) names {
	source := build
	if group != "" {
		source = "group:" + group // no build has a colon
	}
	inputsKey, turnsKey := keyOf(source), keyOf(build)
	return names{
		inputsLabel:  fmt.Sprintf("%s%.200s", formatLabel, source),
		inputs:       "dsssched-" + inputsKey + "-inputs",
		inputPrefix:  "dsssched." + inputsKey + ".input.",
		objectBucket: "dsssched-" + inputsKey + "-large",

		turnsLabel:  formatLabel + build,
		turns:       "dsssched-" + turnsKey + "-turns",
		turnSubject: "dsssched." + turnsKey + ".turns",
		peersBucket: "dsssched-" + turnsKey + "-peers",
	}
}

// keyOf hashes a name, which may hold dots or differ from another only in case.
func keyOf(name string) string {
	sum := sha256.Sum256([]byte(name))
	return hex.EncodeToString(sum[:16])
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

// work is all that one machine has spent on an input: rounds, executions, finds and
// microseconds. Totals can be heard twice or out of order, and one that is missed is made
// good by the next.
type work [4]uint64

// mostWork keeps the sum over any number of machines from overflowing.
const mostWork = 1 << 45

func workOf(h policy.History) work {
	w := work{h.Rounds, h.Execs, h.Finds, uint64(h.Spent.Microseconds())}
	for i := range w {
		w[i] = min(w[i], mostWork)
	}
	return w
}

func (w work) history() policy.History {
	return policy.History{Rounds: w[0], Execs: w[1], Finds: w[2], Spent: time.Duration(w[3]) * time.Microsecond}
}

// announcement is a daemon's value in the peers bucket. A message in the stream of
// turns is one that has only Turns, Work and Machine.
type announcement struct {
	Name    string             `json:"name,omitempty"`
	Fuzzers int                `json:"fuzzers,omitempty"`
	Seeds   int                `json:"seeds,omitempty"`
	Claims  []hexDigest        `json:"claims,omitempty"`         // all that it is fuzzing now
	Turns   turns              `json:"turns,omitempty"`          // finished since its last announcement
	Work    map[hexDigest]work `json:"work,omitempty"`           // on the inputs that have had a round since then
	Machine int64              `json:"machine,string,omitempty"` // whose work it is; a restart keeps it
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
	hasTooMany := len(a.Claims) > maxClaims || len(a.Turns) > maxTurns || len(a.Work) > maxTurns
	if hasTooMany || len(a.Name) > 255 || a.Fuzzers < 0 || a.Seeds < 0 {
		return nil, errors.New("it is past a limit")
	}
	for _, cycle := range a.Turns {
		if cycle == 0 || cycle > maxCycle {
			return nil, fmt.Errorf("it has a turn in cycle %d", cycle)
		}
	}
	for _, w := range a.Work {
		if slices.Max(w[:]) > mostWork {
			return nil, errors.New("its work is past a limit")
		}
	}
	return &a, nil
}

// checkFormat refuses a stream that this release might misread or spoil.
func checkFormat(stream, description string) error {
	if !strings.HasPrefix(description, formatLabel) {
		return fmt.Errorf("stream %s is described as %.60q, not %q; "+
			"run the same release of dsssched everywhere, or delete the stream",
			stream, description, formatLabel+"...")
	}
	return nil
}
