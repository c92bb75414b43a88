package web

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/daemon/internal/status"
)

const (
	samplePause = 2 * time.Second
	savePause   = 5 * time.Minute
	maxSamples  = 600
	historyFile = "charts.json"
)

type sample struct {
	Time      int64  `json:"time"` // Unix seconds
	Edges     int    `json:"edges"`
	Seeds     int    `json:"seeds"`
	Picks     uint64 `json:"picks"`
	Fallbacks uint64 `json:"fallbacks"`
}

// series is one campaign's counts over time: the first sample, and the last of each
// step. The step doubles when they become too many, so any span fits.
type series struct {
	Created time.Time `json:"created"`
	Step    int64     `json:"step"` // seconds
	Samples []sample  `json:"samples"`
}

func (s *series) add(next sample) {
	s.Step = max(s.Step, 1)
	if n := len(s.Samples); n > 0 {
		next.Time = max(next.Time, s.Samples[n-1].Time) // the clock may be set back
		if n > 1 && s.Samples[n-1].Time/s.Step == next.Time/s.Step {
			s.Samples = s.Samples[:n-1]
		}
	}
	if s.Samples = append(s.Samples, next); len(s.Samples) > maxSamples {
		dense := s.Samples
		s.Step, s.Samples = 2*s.Step, nil
		for _, kept := range dense {
			s.add(kept)
		}
	}
}

// history is the series of every campaign. It is only for the charts, so a file that
// cannot be read or written costs a line in the log and no more.
type history struct {
	path string // "" keeps nothing
	log  *slog.Logger

	mu      sync.Mutex
	byBuild map[string]series
	unsaved bool
}

func loadHistory(folder string, log *slog.Logger) *history {
	h := &history{log: log}
	if folder == "" {
		return h
	}
	h.path = filepath.Join(folder, historyFile)
	text, err := os.ReadFile(h.path)
	if err == nil {
		err = json.Unmarshal(text, &h.byBuild)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		log.Warn("the page's charts start afresh", "file", h.path, "error", err)
		h.byBuild = nil
	}
	return h
}

func (h *history) follow(ctx context.Context, campaigns *campaign.Registry) {
	sampling, saving := time.NewTicker(samplePause), time.NewTicker(savePause)
	defer sampling.Stop()
	defer saving.Stop()
	for {
		select {
		case now := <-sampling.C:
			h.record(now, campaigns.Status())
		case <-saving.C:
			h.save()
		case <-ctx.Done():
			h.record(time.Now(), campaigns.Status())
			h.save()
			return
		}
	}
}

// record samples the campaigns that are being fuzzed, and forgets those that are gone.
func (h *history) record(now time.Time, campaigns []status.Campaign) {
	h.mu.Lock()
	defer h.mu.Unlock()
	current := map[string]series{}
	for _, c := range campaigns {
		s, known := h.byBuild[c.Build]
		if known = known && s.Created.Equal(c.Created); !known {
			s = series{Created: c.Created, Samples: []sample{{Time: c.Created.Unix()}}}
			if now.Sub(c.Created) > time.Minute { // it grew unobserved, and a line from zero would be a guess
				s.Samples = nil
			}
		}
		if c.Clients > 0 {
			s.add(sample{now.Unix(), c.Edges, c.Seeds, c.Picks, c.Fallbacks})
			h.unsaved = true
		}
		if known || c.Clients > 0 {
			current[c.Build] = s
		}
	}
	h.byBuild = current
}

func (h *history) samples(build string) []sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.byBuild[build].Samples)
}

func (h *history) save() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.path == "" || !h.unsaved {
		return
	}
	text, err := json.Marshal(h.byBuild)
	if err == nil {
		err = os.WriteFile(h.path+".new", text, 0o600)
	}
	if err == nil {
		err = os.Rename(h.path+".new", h.path)
	}
	if h.unsaved = err != nil; h.unsaved {
		h.log.Warn("the page's charts are not being saved", "error", err)
	}
}
