package campaign

import (
	"cmp"
	"fmt"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/safetext"
)

// Status is a campaign as `dsssched status --json` shows it. Its keys are a promise.
type Status struct {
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
	NeverPicked      int            `json:"never_picked"`
	MeanLength       float64        `json:"mean_length"`
	MeanPickedLength float64        `json:"mean_picked_length"`
	MatrixBytes      int64          `json:"matrix_bytes"`
	Fuzzers          []ClientStatus `json:"fuzzers"`
	LastFault        safetext.Text  `json:"last_fault,omitempty"` // of the fuzzer that left last
}

// Tally counts what became of the rounds of a campaign or a client. Picks that are
// neither fuzzed nor refused are open or were abandoned.
type Tally struct {
	Picks     uint64 `json:"picks"`
	Fuzzed    uint64 `json:"fuzzed"`
	Refused   uint64 `json:"refused"`
	Fallbacks uint64 `json:"fallbacks"`
}

// ClientStatus is one attached fuzzer, since it attached.
type ClientStatus struct {
	Name     safetext.Text `json:"name"`
	PID      int           `json:"pid"`
	Attached time.Time     `json:"attached"`
	Seeds    int           `json:"seeds"`
	Edges    int           `json:"edges"`
	Tally
	NeverPicked      int             `json:"never_picked"` // of its seeds, by any fuzzer
	MeanPickedLength float64         `json:"mean_picked_length"`
	LastFind         time.Time       `json:"last_find,omitzero"`
	Fuzzing          []safetext.Text `json:"fuzzing"` // the names of its open picks
	Observing        bool            `json:"observing"`
	Fault            safetext.Text   `json:"fault,omitempty"`
}

// Status describes every campaign, oldest first. It loads none.
func (r *Registry) Status() []Status {
	statuses := []Status{}
	for _, c := range r.all() {
		statuses = append(statuses, c.status())
	}
	return statuses
}

// SaveError says why the last attempt to save failed, or returns nil.
func (r *Registry) SaveError() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.saveError
}

func (c *Campaign) status() Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := &c.summary
	status := Status{
		Build: s.Build, Target: safetext.Text(s.Target), Created: s.Created, LastAttached: s.LastAttached, LastFind: s.LastFind,
		Seeds: s.Seeds, Edges: s.Edges, Clients: len(c.clients), Cycle: s.Cycle + 1,
		Tally:            Tally{s.Picks, s.Fuzzed, s.Refused, s.Fallbacks},
		NeverPicked:      s.Seeds - s.SeedsPicked,
		MeanLength:       float64(s.SeedBytes) / float64(max(s.Seeds, 1)),
		MeanPickedLength: float64(s.PickedBytes) / float64(max(s.Picks, 1)),
		MatrixBytes:      c.memory.Load(), Fuzzers: []ClientStatus{}, LastFault: safetext.Text(c.lastFault),
	}
	for _, client := range c.clients {
		fuzzing := []safetext.Text{}
		for _, l := range client.leases {
			fuzzing = append(fuzzing, safetext.Text(l.Name))
		}
		status.Fuzzers = append(status.Fuzzers, ClientStatus{
			Name: safetext.Text(client.hello.Name), PID: client.hello.PID, Attached: client.attached, Seeds: len(client.entries),
			Edges: client.edges, NeverPicked: client.neverPicked,
			Tally:            Tally{client.picks, client.fuzzed, client.refused, client.fallbacks},
			MeanPickedLength: float64(client.pickedBytes) / float64(max(client.picks, 1)), LastFind: client.lastFind,
			Fuzzing: fuzzing, Observing: client.observing, Fault: safetext.Text(client.fault()),
		})
	}
	return status
}

// fault names what keeps a client from being steered, if anything does.
func (client *Client) fault() string {
	const enough = 10 // rounds to judge by
	switch {
	case client.observing:
		return "only observes: " + cmp.Or(client.observingReason, "it gave no reason")
	case client.missedInARow >= enough:
		return fmt.Sprintf("fell back to its own order for its last %d rounds: the daemon answers too late; give it a free core", client.missedInARow)
	case client.refused >= enough && client.refused > client.fuzzed:
		return fmt.Sprintf("refuses most picks (%d of %d): see the fuzzer's log", client.refused, client.picks)
	}
	return ""
}
