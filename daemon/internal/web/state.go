package web

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/shmproto/sourceview"
	"github.com/dsssched/dsssched/shmproto/status"
)

// state is all that the page shows but the seeds. Like every answer under /page/, it
// is for the script of the same release only. Judgements come ready-made, so that the
// page and `dsssched status` cannot disagree.
type state struct {
	Now        time.Time            `json:"now"` // the browser's clock may differ
	Daemon     *status.Document     `json:"daemon"`
	Judgements map[string]judgement `json:"judgements"` // by build
	Chosen     *chosen              `json:"chosen"`     // nil if there is no such campaign
}

type judgement struct {
	Verdict status.Verdict `json:"verdict"`
	Alerts  []status.Alert `json:"alerts,omitempty"`
}

// chosen is what the page needs of the campaign that it shows.
type chosen struct {
	Build        string         `json:"build"`
	GroupVerdict status.Verdict `json:"group_verdict,omitzero"`
	FuzzedShare  string         `json:"fuzzed_share"`
	Steering     []string       `json:"steering"` // for each fuzzer
	History      []sample       `json:"history,omitempty"`
	NoMap        string         `json:"no_map,omitempty"` // why its seeds cannot be shown
	Loadable     bool           `json:"loadable"`

	Run    *run    `json:"run,omitempty"`
	Report *report `json:"report,omitempty"`
	Source *source `json:"source,omitempty"`
	// Problems are the files of the output folder that cannot be read.
	Problems []string `json:"problems,omitempty"`
}

// run is the latest `dsssched fuzz` in the campaign's output folder.
type run struct {
	Verdict   status.Verdict   `json:"verdict"`
	Ended     bool             `json:"ended"`
	Fuzzed    bool             `json:"fuzzed"` // it is past its start
	Error     string           `json:"error,omitempty"`
	Report    string           `json:"report"` // the path of its index
	Unsorted  int              `json:"unsorted"`
	Unchecked string           `json:"unchecked"`
	Harnesses []status.Harness `json:"harnesses,omitempty"`
}

type source struct {
	Version int64 `json:"version"`
	// Build is the campaign whose edges it has, or "".
	Build string           `json:"build"`
	Edges int              `json:"edges"`
	Lines sourceview.Count `json:"lines"`
}

func (s *Server) serveState(w http.ResponseWriter, r *http.Request) {
	writeJSON(w, s.state(r.FormValue("campaign")))
}

func (s *Server) state(build string) state {
	daemon := s.config.Status()
	answer := state{Now: time.Now(), Daemon: daemon, Judgements: map[string]judgement{}}
	for _, c := range daemon.Campaigns {
		answer.Judgements[c.Build] = judgement{status.Judge(c), c.Alerts()}
	}
	if c := choose(daemon.Campaigns, cmp.Or(build, s.mainBuild(daemon.Campaigns))); c != nil {
		s.history.record(answer.Now, daemon.Campaigns) // so that the charts end on the figures beside them
		answer.Chosen = s.describe(daemon, c)
		own := string(c.Output)
		answer.Chosen.addOutput(s.outputs.at(own), s.outputs.at(cmp.Or(status.ProjectOf(own), own)), daemon.Campaigns)
	}
	return answer
}

// mainBuild returns the plain build of the `dsssched fuzz` that a visitor most likely means, or "".
func (s *Server) mainBuild(campaigns []status.Campaign) string {
	if c := choose(campaigns, ""); c != nil {
		summary := s.outputs.at(string(c.Output)).readSummary()
		if summary != nil && summary.Targets == "" && choose(campaigns, summary.Builds[0].ID) != nil {
			return summary.Builds[0].ID
		}
	}
	return ""
}

// addOutput takes the source view from the campaign's own folder. That of the run is another if it has
// several harnesses.
func (c *chosen) addOutput(own, out *output, campaigns []status.Campaign) {
	if summary := out.readSummary(); summary != nil {
		c.Run = &run{
			Verdict: summary.Verdict(), Ended: summary.HasEnded(), Fuzzed: summary.Execs > 0, Error: summary.Error,
			Report:   filepath.Join(out.path, reportFolder, "report.md"),
			Unsorted: max(summary.Bugs.Unsorted, summary.Unchecked.Crashes), Unchecked: summary.Unchecked.String(),
			Harnesses: summary.Harnesses,
		}
	}
	view, version, err := own.readSource()
	if err != nil {
		c.Problems = append(c.Problems, err.Error())
	} else if view != nil {
		c.Source = &source{Version: version, Edges: view.Edges, Lines: view.Lines}
		for _, other := range campaigns {
			if describes(view, other.Build) && c.Source.Build != c.Build {
				c.Source.Build = other.Build
			}
		}
	}
	if stored, err := out.readReport(); err != nil {
		c.Problems = append(c.Problems, "the report cannot be read: "+err.Error())
	} else if stored != nil {
		c.Report = stored.linked(view)
	}
}

func (s *Server) describe(daemon *status.Document, c *status.Campaign) *chosen {
	described := &chosen{Build: c.Build, FuzzedShare: status.FuzzedShare(c.Tally, c.Fuzzers...),
		History: s.history.samples(c.Build)}
	for _, f := range c.Fuzzers {
		described.Steering = append(described.Steering, f.Steering())
	}
	if group := daemon.GroupOf(c.Build); group != nil {
		described.GroupVerdict = status.Judge(daemon.BuildsOf(group)...)
	}
	view, err := s.config.Campaigns.View(c.Build)
	switch {
	case err == nil:
		view.Close()
	case errors.Is(err, campaign.ErrOnDisk):
		described.NoMap = "There is no map, because this campaign's seeds are on disk. Loading them takes the " +
			"daemon's time and memory."
		described.Loadable = true
	case errors.Is(err, campaign.ErrLoading):
		described.NoMap = "The seeds are being loaded…"
	default:
		described.NoMap = "There is no map: " + err.Error()
	}
	return described
}

// choose returns the campaign with a name, or the only one whose name begins so, or nil. With no
// name it returns the one that was joined last, busy ones first.
func choose(campaigns []status.Campaign, build string) (best *status.Campaign) {
	const shortest = 6
	var begun []*status.Campaign
	for i := range campaigns {
		c := &campaigns[i]
		switch {
		case c.Build == build:
			return c
		case len(build) >= shortest && strings.HasPrefix(c.Build, build):
			begun = append(begun, c)
		case build != "":
		case best == nil, c.Clients > 0 && best.Clients == 0:
			best = c
		case (c.Clients > 0) == (best.Clients > 0) && c.LastAttached.After(best.LastAttached):
			best = c
		}
	}
	if len(begun) == 1 {
		return begun[0]
	}
	return best
}

// serveLoad begins to load a campaign's seeds. The next states show how it fares.
func (s *Server) serveLoad(w http.ResponseWriter, r *http.Request) {
	if err := s.config.Campaigns.Load(r.FormValue("campaign")); err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // fails only if the visitor has left
}
