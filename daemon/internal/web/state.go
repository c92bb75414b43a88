package web

import (
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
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
}

func (s *Server) serveState(w http.ResponseWriter, r *http.Request) {
	daemon := s.config.Status()
	answer := state{Now: time.Now(), Daemon: daemon, Judgements: map[string]judgement{}}
	for _, c := range daemon.Campaigns {
		answer.Judgements[c.Build] = judgement{status.Judge(c), c.Alerts()}
	}
	if c := choose(daemon.Campaigns, r.FormValue("campaign")); c != nil {
		s.history.record(answer.Now, daemon.Campaigns) // so that the charts end on the figures beside them
		answer.Chosen = s.describe(daemon, c)
	}
	writeJSON(w, answer)
}

func (s *Server) describe(daemon *status.Document, c *status.Campaign) *chosen {
	described := &chosen{Build: c.Build, FuzzedShare: status.FuzzedShare(c.Tally, c.Fuzzers...), History: s.history.samples(c.Build)}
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
		described.NoMap = "There is no map, because this campaign's seeds are on disk. Loading them takes the daemon's time and memory."
		described.Loadable = true
	case errors.Is(err, campaign.ErrLoading):
		described.NoMap = "The seeds are being loaded…"
	default:
		described.NoMap = "There is no map: " + err.Error()
	}
	return described
}

// choose returns the named campaign, or nil. With no name it returns the one that was
// joined last, busy ones first.
func choose(campaigns []status.Campaign, build string) (best *status.Campaign) {
	for i := range campaigns {
		c := &campaigns[i]
		switch {
		case c.Build == build:
			return c
		case build != "":
		case best == nil, c.Clients > 0 && best.Clients == 0:
			best = c
		case (c.Clients > 0) == (best.Clients > 0) && c.LastAttached.After(best.LastAttached):
			best = c
		}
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
