package campaign

import (
	"cmp"
	"fmt"

	"github.com/dsssched/dsssched/daemon/internal/safetext"
	"github.com/dsssched/dsssched/daemon/internal/status"
)

// Status describes every campaign, oldest first. It loads none.
func (r *Registry) Status() []status.Campaign {
	statuses := []status.Campaign{}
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

func (c *Campaign) status() status.Campaign {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := &c.summary
	described := status.Campaign{
		Build: s.Build, Target: safetext.Text(s.Target), Created: s.Created, LastAttached: s.LastAttached, LastFind: s.LastFind,
		Seeds: s.Seeds, Edges: s.Edges, Clients: len(c.clients), Cycle: s.Cycle + 1,
		Tally:            status.Tally{Picks: s.Picks, Fuzzed: s.Fuzzed, Refused: s.Refused, Fallbacks: s.Fallbacks},
		NeverPicked:      s.Seeds - s.SeedsPicked,
		MeanLength:       float64(s.SeedBytes) / float64(max(s.Seeds, 1)),
		MeanPickedLength: float64(s.PickedBytes) / float64(max(s.Picks, 1)),
		MatrixBytes:      c.memory.Load(), Fuzzers: []status.Fuzzer{}, LastFault: safetext.Text(c.lastFault),
	}
	for _, client := range c.clients {
		fuzzing := []safetext.Text{}
		for _, l := range client.leases {
			fuzzing = append(fuzzing, safetext.Text(l.Name))
		}
		described.Fuzzers = append(described.Fuzzers, status.Fuzzer{
			Name: safetext.Text(client.hello.Name), PID: client.hello.PID, Attached: client.attached, Seeds: len(client.entries),
			Edges: client.edges, NeverPicked: client.neverPicked,
			Tally:            status.Tally{Picks: client.picks, Fuzzed: client.fuzzed, Refused: client.refused, Fallbacks: client.fallbacks},
			MeanPickedLength: float64(client.pickedBytes) / float64(max(client.picks, 1)), LastFind: client.lastFind,
			Fuzzing: fuzzing, Observing: client.observing, Fault: safetext.Text(client.fault()),
		})
	}
	return described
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
