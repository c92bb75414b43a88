package status

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dsssched/dsssched/shmproto/safetext"
)

// HarnessesFolder lies in the output folder of `fuzz --targets`, and has one for each harness.
const HarnessesFolder = "harnesses"

// Harness is one of several that a run fuzzes by turns.
type Harness struct {
	Name  string       `json:"name"`
	State HarnessState `json:"state"`
	Error string       `json:"error,omitempty"` // why it has failed
	Build string       `json:"build,omitempty"` // the name of its campaign in the daemon

	// These count this run only.
	Turns   int     `json:"turns"`
	Seconds float64 `json:"seconds"`
	Execs   uint64  `json:"execs"`
	Bugs    int     `json:"bugs"`
	// AtChange is set under --diff if it reaches the change, or a branch that leads there.
	AtChange bool `json:"at_change,omitempty"`

	// These are its history, which the next run takes up.
	Edges    int       `json:"edges"`
	LastEdge time.Time `json:"last_edge,omitzero"`
	LastTurn time.Time `json:"last_turn,omitzero"`
	// TotalSeconds is all its fuzzing, and RecentEdges its finds, of which the early ones count less.
	TotalSeconds float64 `json:"total_seconds"`
	RecentEdges  float64 `json:"recent_edges"`
}

// HarnessState is what a harness is doing.
type HarnessState string

// The states of a harness. One that is done has reached a limit that the user gave its fuzzers.
const (
	HarnessWaiting HarnessState = "waiting"
	HarnessFuzzing HarnessState = "fuzzing"
	HarnessPaused  HarnessState = "paused"
	HarnessDone    HarnessState = "done"
	HarnessFailed  HarnessState = "failed"
)

// Output returns the harness's own output folder, within that of the run.
func (h Harness) Output(output string) string { return filepath.Join(output, HarnessesFolder, h.Name) }

// ProjectOf returns the output folder above a harness's own, or "" if a folder is no harness's.
func ProjectOf(output string) string {
	above := filepath.Dir(filepath.Dir(output))
	if filepath.Base(filepath.Dir(output)) != HarnessesFolder {
		return ""
	}
	if s, err := ReadSummary(above); err != nil || s.Targets == "" {
		return ""
	}
	return above
}

// HarnessTable has a heading and at most so many rows. If the harnesses are more, it has those that
// have failed or are at work, and then those that have had the most time.
func HarnessTable(harnesses []Harness, room int, now time.Time) []string {
	shown := harnesses
	if len(shown) > room {
		urgency := map[HarnessState]int{HarnessFailed: 2, HarnessFuzzing: 1}
		shown = slices.SortedStableFunc(slices.Values(harnesses), func(a, b Harness) int {
			return cmp.Or(urgency[b.State]-urgency[a.State], cmp.Compare(b.Seconds, a.Seconds))
		})[:max(room-1, 0)]
	}
	rows := [][]string{{"HARNESS", "STATE", "TURNS", "TIME", "EXECS", "EDGES", "LAST EDGE", "BUGS"}}
	for _, h := range shown {
		state := safetext.Line(string(h.State))
		if h.State == HarnessFailed {
			state = strings.ToUpper(state)
		}
		rows = append(rows, []string{
			safetext.Terminal(h.Name), state, strconv.Itoa(h.Turns),
			Brief(time.Duration(h.Seconds * float64(time.Second))),
			Compact(float64(h.Execs)), strconv.Itoa(h.Edges), Ago(h.LastEdge, now), strconv.Itoa(h.Bugs),
		})
	}
	lines := Table("  ", rows)
	if more := len(harnesses) - len(shown); more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more, which %s lists", more, SummaryFile))
	}
	return lines
}
