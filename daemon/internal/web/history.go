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

	"github.com/google/renameio/v2"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/shmproto/status"
)

const (
	samplePause = 2 * time.Second
	maxSamples  = 600
	// A killed daemon loses up to this much of the charts.
	savePause = 10 * time.Second

	historyFile = "charts.json"
	// silenceLimit is how long all fuzzers may be silent before their campaign counts as paused.
	silenceLimit = 4 * time.Second
)

type sample struct {
	Time      int64  `json:"time"` // Unix seconds
	Edges     int    `json:"edges"`
	Seeds     int    `json:"seeds"`
	Picks     uint64 `json:"picks"`
	Fallbacks uint64 `json:"fallbacks"`
	Crashes   uint64 `json:"crashes"`
	Hangs     uint64 `json:"hangs"`
	// Resumed says that the campaign was paused between the sample before and this one.
	Resumed bool `json:"resumed,omitempty"`
}

// series is one campaign's counts over time: the first sample, and the last of each
// step. The step doubles when they become too many, so any span fits.
type series struct {
	Created time.Time `json:"created"`
	Step    int64     `json:"step"` // seconds
	Samples []sample  `json:"samples"`

	running bool // when this daemon last looked
}

// add never writes to the samples that s had, so a copy of s can be read without a lock.
func (s *series) add(next sample) {
	s.Samples = slices.Clone(s.Samples)
	s.Step = max(s.Step, 1)
	s.put(next)
	for len(s.Samples) > maxSamples {
		dense := s.Samples
		s.Step *= 2
		s.Samples = nil
		for _, kept := range dense {
			s.put(kept)
		}
	}
}

func (s *series) put(next sample) {
	if n := len(s.Samples); n > 0 {
		next.Time = max(next.Time, s.Samples[n-1].Time) // the clock may be set back
		if n > 1 && s.Samples[n-1].Time/s.Step == next.Time/s.Step {
			next.Resumed = next.Resumed || s.Samples[n-1].Resumed
			s.Samples = s.Samples[:n-1]
		}
	}
	s.Samples = append(s.Samples, next)
}

// repeats reports whether a sample has the counts of the last one.
func (s *series) repeats(next sample) bool {
	if len(s.Samples) == 0 {
		return false
	}
	last := s.Samples[len(s.Samples)-1]
	last.Time, last.Resumed = next.Time, next.Resumed
	return last == next
}

// history is the series of every campaign, by build. It is only for the charts, so a file that
// cannot be read or written costs a line in the log and no more.
type history struct {
	folder string // "" keeps nothing
	log    *slog.Logger

	mu      sync.Mutex
	byBuild map[string]series
}

func openHistory(folder string, log *slog.Logger) *history {
	h := &history{folder: folder, log: log}
	if folder == "" {
		return h
	}
	text, err := os.ReadFile(filepath.Join(folder, historyFile))
	if err == nil {
		err = json.Unmarshal(text, &h.byBuild)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		log.Warn("the page's charts start afresh", "error", err)
		h.byBuild = nil
	}
	return h
}

func (h *history) save() error {
	h.mu.Lock()
	byBuild := h.byBuild // which record replaces, and does not change
	h.mu.Unlock()
	text, err := json.Marshal(byBuild)
	if err != nil || h.folder == "" {
		return err
	}
	return renameio.WriteFile(filepath.Join(h.folder, historyFile), text, 0o600, renameio.WithTempDir(h.folder))
}

func (h *history) follow(ctx context.Context, campaigns *campaign.Registry) {
	sampling := time.NewTicker(samplePause)
	defer sampling.Stop()
	var saved time.Time
	var unsaved, warned bool
	for ctx.Err() == nil {
		select {
		case <-sampling.C:
		case <-ctx.Done():
		}
		unsaved = h.record(time.Now(), campaigns.Status()) || unsaved
		if !unsaved || ctx.Err() == nil && time.Since(saved) < savePause {
			continue
		}
		err := h.save()
		if err != nil && !warned {
			h.log.Warn("the page's charts are not being saved", "error", err)
		}
		saved, unsaved, warned = time.Now(), err != nil, err != nil
	}
}

// record samples the campaigns that are being fuzzed, and forgets those that are gone. It reports
// whether it took a sample.
func (h *history) record(now time.Time, campaigns []status.Campaign) (sampled bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	heard := func(f status.Fuzzer) bool { return now.Sub(f.LastHeard) < silenceLimit }
	current := map[string]series{}
	for _, c := range campaigns {
		s, known := h.byBuild[c.Build]
		known = known && s.Created.Equal(c.Created)
		if !known {
			s = series{Created: c.Created, running: true}
			// An older one grew unobserved, and a line from zero would be a guess.
			if now.Sub(c.Created) <= time.Minute {
				s.Samples = []sample{{Time: c.Created.Unix()}}
			}
		}
		next := sample{now.Unix(), c.Edges, c.Seeds, c.Picks, c.Fallbacks, c.Crashes, c.Hangs, !s.running}
		// A fuzzer's last counts may come just before it leaves.
		s.running = slices.ContainsFunc(c.Fuzzers, heard) || (c.Clients > 0 || known && s.running) && !s.repeats(next)
		if s.running {
			s.add(next)
			sampled = true
		}
		if known || s.running {
			current[c.Build] = s
		}
	}
	h.byBuild = current
	return sampled
}

func (h *history) samples(build string) []sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.byBuild[build].Samples
}
