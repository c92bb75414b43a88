package status

import (
	"time"

	"github.com/dsssched/dsssched/shmproto/safetext"
)

// Group is the builds of one target, whose fuzzers hand each other their inputs. It
// has no count of edges, because edge numbers mean nothing across builds.
type Group struct {
	Name    safetext.Text `json:"name"`   // DSSSCHED_GROUP, or else the output folder
	Builds  []string      `json:"builds"` // oldest first
	Clients int           `json:"clients"`
	Inputs  int           `json:"inputs"` // different ones, in the builds that are in memory
	Activity
	Bugs *Bugs `json:"bugs,omitempty"` // if something triages its crashes
}

// Bugs is what a group's crashes come down to.
type Bugs struct {
	Count    int `json:"count"`
	New      int `json:"new"`
	Unsorted int `json:"unsorted"` // crashes that triage has yet to look at
}

// Campaign is the seeds of one build, and the fuzzers that work on them.
type Campaign struct {
	Build        string        `json:"build"`
	Target       safetext.Text `json:"target"`
	Created      time.Time     `json:"created"`
	LastAttached time.Time     `json:"last_attached"`
	LastFind     time.Time     `json:"last_find,omitzero"`
	Seeds        int           `json:"seeds"`
	Edges        int           `json:"edges"`
	Clients      int           `json:"clients"`
	Cycle        uint32        `json:"cycle"`
	Tally
	Activity
	NeverPicked      int           `json:"never_picked"`
	MeanLength       float64       `json:"mean_length"`
	MeanPickedLength float64       `json:"mean_picked_length"`
	MatrixBytes      int64         `json:"matrix_bytes"`
	Fuzzers          []Fuzzer      `json:"fuzzers"`
	LastFault        safetext.Text `json:"last_fault,omitempty"` // of the fuzzer that left last
	LastFaultCode    FaultCode     `json:"last_fault_code,omitempty"`

	// SecondsSinceEdge is the time of fuzzing, and not of the clock, since an edge was last new.
	SecondsSinceEdge float64 `json:"seconds_since_edge"`
	Stalled          bool    `json:"stalled"`

	Output    safetext.Text `json:"output,omitempty"` // the last fuzzer's output folder
	Group     safetext.Text `json:"group,omitempty"`
	Follows   string        `json:"follows,omitempty"` // the earlier build of which this is a rebuild
	Inherited int           `json:"inherited"`         // seeds that took over their history from it
	Loading   bool          `json:"loading"`           // its seeds are being read from the state file
	Measured  int           `json:"measured"`          // seeds whose distances are in memory
	Pairs     uint64        `json:"pairs"`             // distances computed since it was loaded

	Preferred *Preferred `json:"preferred,omitempty"` // under `fuzz --diff`
}

// Preferred is the edges that have a weight, and how far the seeds reach them.
type Preferred struct {
	Edges   int `json:"edges"`
	Reached int `json:"reached"`
	Seeds   int `json:"seeds"` // that hit one or more
}

// Tally counts what became of the rounds of a campaign or a fuzzer. Picks that are
// neither fuzzed nor refused are open or were abandoned.
type Tally struct {
	Picks     uint64 `json:"picks"`
	Fuzzed    uint64 `json:"fuzzed"`
	Refused   uint64 `json:"refused"`
	Fallbacks uint64 `json:"fallbacks"`
	OwnRounds uint64 `json:"own_rounds"` // that the fuzzer chose itself, and reported
}

// Activity is what fuzzers have done. Times leave out dry runs.
type Activity struct {
	FuzzingSeconds float64   `json:"fuzzing_seconds"`
	SteeredSeconds float64   `json:"steered_seconds"` // of those, on picks
	SteeredShare   float64   `json:"steered_share"`   // their ratio, from 0 to 1
	Execs          uint64    `json:"execs"`
	ExecsPerSecond float64   `json:"execs_per_second"` // in the last few seconds
	Imports        uint64    `json:"imports"`
	CutShort       uint64    `json:"stages_cut_short"` // by a round's limit, and not resumed
	Crashes        uint64    `json:"crashes"`
	Hangs          uint64    `json:"hangs"`
	LastEdge       time.Time `json:"last_edge,omitzero"` // when an edge was hit for the first time
	LastCrash      time.Time `json:"last_crash,omitzero"`
	LastHang       time.Time `json:"last_hang,omitzero"`
}

// Add counts other's work in a, as if the two ran side by side.
func (a *Activity) Add(other Activity) {
	a.FuzzingSeconds += other.FuzzingSeconds
	a.SteeredSeconds += other.SteeredSeconds
	if a.FuzzingSeconds > 0 {
		a.SteeredShare = min(a.SteeredSeconds/a.FuzzingSeconds, 1)
	}
	a.Execs += other.Execs
	a.ExecsPerSecond += other.ExecsPerSecond
	a.Imports += other.Imports
	a.CutShort += other.CutShort
	a.Crashes += other.Crashes
	a.Hangs += other.Hangs
	a.LastEdge = later(a.LastEdge, other.LastEdge)
	a.LastCrash = later(a.LastCrash, other.LastCrash)
	a.LastHang = later(a.LastHang, other.LastHang)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Fuzzer is one attached fuzzer, since it attached.
type Fuzzer struct {
	Name     safetext.Text `json:"name"`
	PID      int           `json:"pid"`
	Attached time.Time     `json:"attached"`
	Seeds    int           `json:"seeds"`
	Edges    int           `json:"edges"`
	Tally
	Activity
	NeverPicked      int             `json:"never_picked"` // of its seeds, by any fuzzer
	MeanPickedLength float64         `json:"mean_picked_length"`
	LastFind         time.Time       `json:"last_find,omitzero"`
	Fuzzing          []safetext.Text `json:"fuzzing"` // the names of its open picks
	Observing        bool            `json:"observing"`
	Fault            safetext.Text   `json:"fault,omitempty"` // what keeps it from being steered, and the remedy
	FaultCode        FaultCode       `json:"fault_code,omitempty"`

	ExploredSeconds float64   `json:"explored_seconds"` // of those steered
	Starting        bool      `json:"starting"`         // it is in its dry run
	Unscored        int       `json:"unscored"`         // entries refused at a limit, which take turns without a score
	LastHeard       time.Time `json:"last_heard"`
	LastPick        time.Time `json:"last_pick,omitzero"`
}

// FaultCode names a fault for programs, since its text may change.
type FaultCode string

// The faults, which docs/guide/troubleshooting.md describes.
const (
	Observing        FaultCode = "observing"
	Frozen           FaultCode = "frozen"
	NoExecutions     FaultCode = "no-executions"
	NothingPublished FaultCode = "nothing-published"
	LittlePublished  FaultCode = "little-published"
	FallingBack      FaultCode = "falling-back"
	Refusing         FaultCode = "refusing"
	NoPicks          FaultCode = "no-picks"
	Overrunning      FaultCode = "overrunning"
)
