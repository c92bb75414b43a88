package status

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"github.com/dsssched/dsssched/shmproto/safetext"
)

// SummaryFile is the name of a Summary in the output folder of `dsssched fuzz`.
const SummaryFile = "summary.json"

// summaryFormat changes when an older reader would misunderstand the file.
const summaryFormat = 1

// Summary describes the latest run of `dsssched fuzz` in an output folder. The run writes it when
// it starts and keeps it current. It holds no value of an environment variable, because people
// publish the file with their reports.
type Summary struct {
	Format int   `json:"format"`
	State  State `json:"state"`
	// Error says why a run has Failed.
	Error string `json:"error,omitempty"`
	PID   int    `json:"pid"`

	// Folder is the run's working folder. The user's relative paths start there.
	Folder string `json:"folder"`
	Corpus string `json:"corpus"`
	// Targets is the folder of the Harnesses, if the run has several. The figures below are then their sums.
	Targets   string    `json:"targets,omitempty"`
	Harnesses []Harness `json:"harnesses,omitempty"`
	// Builds begins with the plain build. With Targets it is empty, since each harness has a summary of its own.
	Builds  []Build  `json:"builds"`
	Limits  Limits   `json:"limits"`
	Fuzzer  string   `json:"fuzzer"`  // such as "AFL++ 4.21c"
	Fuzzers []string `json:"fuzzers"` // the names of their folders

	Started time.Time `json:"started"`
	Updated time.Time `json:"updated"`
	Ended   time.Time `json:"ended,omitzero"`
	// FuzzedSeconds is how long the fuzzers ran side by side, without the start-up and the report.
	FuzzedSeconds float64   `json:"fuzzed_seconds"`
	FuzzedUntil   time.Time `json:"fuzzed_until,omitzero"`
	Execs         uint64    `json:"execs"`
	// Edges are those that the main fuzzer's build has reached.
	Edges    int       `json:"edges"`
	LastEdge time.Time `json:"last_edge,omitzero"`
	// Climbing is set if an edge was new in the last quarter of the fuzzing.
	Climbing  bool      `json:"climbing"`
	Bugs      Bugs      `json:"bugs"`
	Unchecked Unchecked `json:"unchecked"`
}

// State is how far a run has come. One that was killed stays Running, and its PID is gone.
type State string

// The states of a run.
const (
	Running  State = "running"
	Finished State = "finished"
	Failed   State = "failed"
)

// Role is the flag that named a build.
type Role string

// The roles of a build.
const (
	Plain     Role = "plain"
	CmpLog    Role = "cmplog"
	Variant   Role = "variant"
	Sanitizer Role = "sanitizer"
)

// Build is one executable of the target.
type Build struct {
	Role Role `json:"role"`
	// Command is the program and its arguments as the user gave them. That file may have been rebuilt since.
	Command []string `json:"command"`
	ID      string   `json:"id"`
	// Pinned is the copy that was fuzzed, as a path within the output folder. It is "" if there is none.
	Pinned string `json:"pinned,omitempty"`
}

// Limits are those under which the fuzzers ran the target. Zero means that the user set none.
type Limits struct {
	TimeoutMillis int64 `json:"timeout_ms,omitempty"`
	// AddressSpaceBytes is the fuzzers' -m.
	AddressSpaceBytes int64 `json:"address_space_bytes,omitempty"`
}

// Timeout is the time after which a run counted as a hang, or 0.
func (l Limits) Timeout() time.Duration { return time.Duration(l.TimeoutMillis) * time.Millisecond }

// Unchecked counts the inputs that have not been replayed: so far while a run goes on, and for
// lack of time once it has ended.
type Unchecked struct {
	Crashes int `json:"crashes"`
	Hangs   int `json:"hangs"`
	// Inputs are the finds and the files of the corpus that the sanitizer builds have yet to run.
	Inputs int `json:"inputs"`
	// Steps names the other work that was left out, such as "growing the corpus".
	Steps []string `json:"steps,omitempty"`
}

// Health says, a fact to a line, how much a report on this run can be trusted. The lines may hold any text.
func (s *Summary) Health() []string {
	lines := []string{fmt.Sprintf("%s executions in %s, by %s of %s",
		Compact(float64(s.Execs)), Brief(s.Fuzzed()), counted(len(s.Fuzzers), "fuzzer"), s.Fuzzer)}
	if s.Targets != "" {
		lines = append(HarnessTable(s.Harnesses, len(s.Harnesses), s.Updated), lines...)
	}
	switch s.State {
	case Running:
		lines = append(lines, "the campaign had not ended")
	case Failed:
		lines = append(lines, "the campaign failed: "+s.Error)
	case Finished:
		lines = append(lines, s.Trend())
	}
	if unchecked := s.Unchecked.String(); unchecked != "" {
		lines = append(lines, "left unchecked: "+unchecked)
	}
	return lines
}

// Trend says whether more time would probably have reached more code.
func (s *Summary) Trend() string {
	quiet := max(s.FuzzedUntil.Sub(s.LastEdge), 0)
	switch {
	case s.LastEdge.IsZero():
		return "it is not known whether coverage was still climbing"
	case s.Climbing:
		return fmt.Sprintf("coverage was still climbing: the last new edge came %s before the end", Brief(quiet))
	case quiet >= s.Fuzzed():
		return fmt.Sprintf("coverage had stalled: no new edge in all %s", Brief(s.Fuzzed()))
	}
	return fmt.Sprintf("coverage had stalled: no new edge in the last %s of %s", Brief(quiet), Brief(s.Fuzzed()))
}

// Fuzzed is FuzzedSeconds as a duration.
func (s *Summary) Fuzzed() time.Duration {
	return time.Duration(s.FuzzedSeconds * float64(time.Second))
}

// WithRole returns the builds that have one of the roles, in the order of the roles.
func (s *Summary) WithRole(roles ...Role) (builds []Build) {
	for _, role := range roles {
		for _, b := range s.Builds {
			if b.Role == role {
				builds = append(builds, b)
			}
		}
	}
	return builds
}

// ReadSummary reads the summary in an output folder. The error wraps fs.ErrNotExist if there is
// none, as in a folder that a fuzzer made by itself.
func ReadSummary(output string) (*Summary, error) {
	path := filepath.Join(output, SummaryFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var s Summary
	err = json.Unmarshal(text, &s)
	switch {
	case s.Format > summaryFormat:
		return nil, fmt.Errorf("%s is from a later release of dsssched; use that release", safetext.Terminal(path))
	case err != nil:
		return nil, fmt.Errorf("%s is damaged (%w); delete it, and `dsssched fuzz` writes another",
			safetext.Terminal(path), err)
	case !s.isWhole():
		return nil, fmt.Errorf("%s is not the summary of a campaign; move it elsewhere", safetext.Terminal(path))
	}
	return &s, nil
}

func (s *Summary) isWhole() bool {
	for _, b := range s.Builds {
		if len(b.Command) == 0 || b.Pinned != "" && !filepath.IsLocal(b.Pinned) {
			return false
		}
	}
	for _, h := range s.Harnesses {
		if !filepath.IsLocal(h.Name) {
			return false
		}
	}
	if s.Targets != "" {
		return s.Format > 0
	}
	return s.Format > 0 && len(s.Builds) > 0 && s.Builds[0].Role == Plain
}

// Write replaces the summary in an output folder in one step.
func (s *Summary) Write(output string) error {
	s.Format = summaryFormat
	var text bytes.Buffer
	if err := safetext.WriteJSON(&text, s); err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(output, SummaryFile), text.Bytes(), 0o666, renameio.WithTempDir(output))
}
