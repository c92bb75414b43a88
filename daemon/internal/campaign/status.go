package campaign

import (
	"cmp"
	"slices"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/store"
	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/shmproto/status"
)

// Status describes every campaign, oldest first. It loads none.
func (r *Registry) Status() []status.Campaign {
	campaigns, _ := r.Describe()
	return campaigns
}

// Groups describes the groups that have a name and a campaign.
func (r *Registry) Groups() []status.Group {
	_, groups := r.Describe()
	return groups
}

// Output returns the output folder of a campaign's last fuzzer, or "".
func (r *Registry) Output(build string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := r.campaigns[build]; c != nil {
		return cmp.Or(c.journal.Summary().Output, r.config.Home)
	}
	return ""
}

// Describe is Status and Groups, as of one moment.
func (r *Registry) Describe() ([]status.Campaign, []status.Group) {
	r.mu.Lock()
	defer r.mu.Unlock()
	campaigns, groups, now := []status.Campaign{}, []status.Group{}, time.Now()
	for _, c := range r.sorted() {
		described := c.status(now)
		described.Group = safetext.Text(c.group.name)
		campaigns = append(campaigns, described)
		if described.Group == "" {
			continue
		}
		i := slices.IndexFunc(groups, func(g status.Group) bool { return g.Name == described.Group })
		if i < 0 {
			i = len(groups)
			groups = append(groups, status.Group{Name: described.Group, Inputs: c.group.pool.Len(), Bugs: c.group.bugs})
		}
		g := &groups[i]
		g.Builds = append(g.Builds, c.build)
		g.Clients += described.Clients
		g.Inputs = max(g.Inputs, described.Seeds)
		g.Add(described.Activity)
	}
	return campaigns, groups
}

func (c *campaign) status(now time.Time) status.Campaign {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := &c.summary
	described := status.Campaign{
		Build: s.Build, Target: safetext.Text(s.Target),
		Output:  safetext.Text(cmp.Or(s.Output, c.registry.config.Home)),
		Created: s.Created, LastAttached: s.LastAttached, LastFind: s.LastFind, SecondsSinceEdge: s.SinceEdge.Seconds(),
		Seeds: s.Seeds, Edges: s.Edges, Clients: len(c.fuzzers), Cycle: s.Cycle + 1, Fuzzers: []status.Fuzzer{},
		Tally: status.Tally{
			Picks: s.Picks, Fuzzed: s.Fuzzed, Refused: s.Refused, Fallbacks: s.Fallbacks, OwnRounds: s.OwnRounds,
		},
		NeverPicked:      max(s.Seeds-s.SeedsPicked, 0),
		MeanLength:       float64(s.SeedBytes) / float64(max(s.Seeds, 1)),
		MeanPickedLength: float64(s.PickedBytes) / float64(max(s.Picks, 1)),

		LastFault: safetext.Text(c.lastFault.text), LastFaultCode: c.lastFault.code,
		Follows: s.Follows, Inherited: s.Inherited, Loading: c.corpus.loading() && s.Seeds > 0,
	}
	if c.corpus.ready() {
		progress := c.corpus.distances.Progress()
		described.Measured, described.Pairs = progress.Seeds, progress.Pairs
		described.MatrixBytes = progress.Bytes + c.corpus.scheduler.Bytes()
		if focus := c.corpus.focus; focus != nil {
			edges, reached, seeds := focus.Reach()
			described.Preferred = &status.Preferred{Edges: edges, Reached: reached, Seeds: seeds}
		}
	}
	var perSecond float64
	for _, f := range c.fuzzers {
		one := f.status(now)
		described.Fuzzers = append(described.Fuzzers, one)
		perSecond += one.ExecsPerSecond
	}
	described.Activity = describeActivity(s.Activity, perSecond)
	described.Stalled = stalled(s, len(c.fuzzers))
	return described
}

// stalled reports whether the latter half of the fuzzing has found no edge.
func stalled(s *store.Summary, fuzzers int) bool {
	const least, most = 30 * time.Second, 6 * time.Hour
	each := s.Activity.Fuzzing / time.Duration(max(fuzzers, 1))
	return s.SinceEdge >= min(max(each/2, least), most)
}

func (f *fuzzer) status(now time.Time) status.Fuzzer {
	h, fuzzing := &f.health, []safetext.Text{}
	for _, l := range f.leases {
		fuzzing = append(fuzzing, safetext.Text(l.Name))
	}
	slices.SortFunc(fuzzing, cmp.Compare)
	fault := f.fault(now)
	return status.Fuzzer{
		Name: safetext.Text(f.hello.Name), PID: f.hello.PID, Attached: h.attached, Seeds: len(f.entries),
		Edges: f.edges,
		Tally: f.tally, Activity: describeActivity(h.activity, h.speed.read(now)), NeverPicked: f.neverPicked,
		MeanPickedLength: float64(f.pickedBytes) / float64(max(f.tally.Picks, 1)), LastFind: f.lastFind,
		Fuzzing: fuzzing, Observing: h.observing, Fault: safetext.Text(fault.text), FaultCode: fault.code,
		Starting: h.starting, Unscored: f.unscored.line.Len(), LastHeard: h.lastHeard, LastPick: h.lastPick,
		ExploredSeconds: f.explored.Seconds(),
	}
}
