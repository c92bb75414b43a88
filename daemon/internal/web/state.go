package web

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/status"
)

// state is all that the page shows but the seeds. Like every answer under /page/, it
// is for the script of the same release only.
type state struct {
	Now    time.Time        `json:"now"` // the browser's clock may differ
	Daemon *status.Document `json:"daemon"`
	// The rest is of one campaign, if there is any.
	Build       string   `json:"build"`
	Verdict     string   `json:"verdict"`
	FuzzedShare string   `json:"fuzzed_share"`
	History     []sample `json:"history"`
}

func (s *Server) serveState(w http.ResponseWriter, r *http.Request) {
	answer := state{Now: time.Now(), Daemon: s.config.Status()}
	if c := choose(answer.Daemon.Campaigns, r.FormValue("campaign")); c != nil {
		s.history.record(answer.Now, answer.Daemon.Campaigns) // so that the charts end on the figures beside them
		answer.Build, answer.History = c.Build, s.history.samples(c.Build)
		answer.Verdict, answer.FuzzedShare = status.Judge(*c).Text, status.FuzzedShare(c.Tally, c.Fuzzers...)
	}
	writeJSON(w, answer)
}

// choose returns the named campaign, or else the one that was joined last, busy ones first.
func choose(campaigns []status.Campaign, build string) (best *status.Campaign) {
	for i := range campaigns {
		switch c := &campaigns[i]; {
		case c.Build == build:
			return c
		case best == nil, c.Clients > 0 && best.Clients == 0:
			best = c
		case (c.Clients > 0) == (best.Clients > 0) && c.LastAttached.After(best.LastAttached):
			best = c
		}
	}
	return best
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // fails only if the visitor has left
}
