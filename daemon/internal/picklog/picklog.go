// Package picklog writes --pick-log: a line of JSON for each pick that ends.
package picklog

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/daemon/internal/warnings"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

// line is a promise to scripts: keys may be added, and none changed.
type line struct {
	safetext.Name
	Score    float64          `json:"score"`
	Outcome  shmproto.Outcome `json:"outcome"`
	Client   safetext.Text    `json:"client"`
	Build    string           `json:"build"`
	Entry    uint32           `json:"entry"`
	Seed     string           `json:"seed"`
	Length   uint32           `json:"length"`
	Cycle    uint32           `json:"cycle"`
	Began    time.Time        `json:"began"`
	Ended    time.Time        `json:"ended"`
	Execs    uint64           `json:"execs"`
	Seconds  float64          `json:"seconds"`
	Finds    uint64           `json:"finds"`
	Crashes  uint64           `json:"crashes"`
	Limit    float64          `json:"limit"` // in seconds, or 0
	Partners []uint32         `json:"partners,omitempty"`
	Donors   []uint32         `json:"donors,omitempty"`

	NewEdges  int                `json:"new_edges"`
	EdgeFinds int                `json:"edge_finds"`
	Arm       string             `json:"arm,omitempty"`
	Terms     map[string]float32 `json:"terms,omitempty"`
}

// Log is an open pick log. It is safe for concurrent use.
type Log struct {
	mu       sync.Mutex
	file     *os.File
	warnings *warnings.Registry
}

// Open appends to the file at path, which it makes if need be.
func Open(path string, warnings *warnings.Registry) (*Log, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, fmt.Errorf("--pick-log: %w; name a file in a folder that exists and can be written", err)
	}
	return &Log{file: file, warnings: warnings}, nil
}

// Write logs a pick that has just ended. A failure costs the line, and is warned of.
func (l *Log) Write(pick campaign.Pick, round campaign.Round) {
	terms := map[string]float32{}
	for name, term := range pick.Terms.All() {
		terms[name] = float32(term)
	}
	text, err := json.Marshal(line{
		Name: safetext.JSON(pick.Name), Score: pick.Score, Outcome: round.Outcome,
		Client: safetext.Text(pick.Client), Build: pick.Build, Entry: pick.Entry,
		Seed:   hex.EncodeToString(pick.Digest[:]),
		Length: pick.Length, Cycle: pick.Cycle, Began: pick.Began, Ended: pick.Ended,
		Execs: round.Execs, Seconds: round.Time.Seconds(), Finds: round.Finds, Crashes: round.Crashes,
		Limit: pick.Limit.Seconds(), Partners: pick.Partners, Donors: pick.Donors,
		NewEdges: pick.NewEdges, EdgeFinds: pick.EdgeFinds, Arm: pick.Arm, Terms: terms,
	})
	if err == nil {
		err = l.append(append(text, '\n'))
	}
	if err != nil {
		err = fmt.Errorf("picks are not being logged: %w", err)
	}
	l.warnings.Condition("pick-log", err)
}

func (l *Log) append(line []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	written, err := l.file.Write(line)
	if err != nil && written > 0 {
		// Half a line would spoil the next one too, once the disk has room again.
		if info, err := l.file.Stat(); err == nil {
			_ = l.file.Truncate(info.Size() - int64(written))
		}
	}
	return err
}

// Close closes the file.
func (l *Log) Close() error { return l.file.Close() }
