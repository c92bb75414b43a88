package web

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/shmproto/status"
)

const (
	samplePause = 2 * time.Second
	maxSamples  = 600
)

type sample struct {
	Time      int64  `json:"time"` // Unix seconds
	Edges     int    `json:"edges"`
	Seeds     int    `json:"seeds"`
	Picks     uint64 `json:"picks"`
	Fallbacks uint64 `json:"fallbacks"`
	Crashes   uint64 `json:"crashes"`
	Hangs     uint64 `json:"hangs"`
}

// series is one campaign's counts over time: the first sample, and the last of each
// step. The step doubles when they become too many, so any span fits.
type series struct {
	Created time.Time `json:"created"`
	Step    int64     `json:"step"` // seconds
	Samples []sample  `json:"samples"`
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
			s.Samples = s.Samples[:n-1]
		}
	}
	s.Samples = append(s.Samples, next)
}

func (s series) last() sample {
	if len(s.Samples) == 0 {
		return sample{}
	}
	return s.Samples[len(s.Samples)-1]
}

// history is the series of every campaign, by build.
type history struct {
	archive *archive // only follow uses it, so a slow disk holds up no visitor

	mu      sync.Mutex
	byBuild map[string]series
}

func newHistory(archive *archive) *history {
	return &history{archive: archive, byBuild: archive.load()}
}

func (h *history) follow(ctx context.Context, campaigns *campaign.Registry) {
	sampling := time.NewTicker(samplePause)
	defer sampling.Stop()
	for {
		select {
		case now := <-sampling.C:
			h.record(now, campaigns.Status())
			h.archive.keep(h.snapshot())
		case <-ctx.Done():
			h.record(time.Now(), campaigns.Status())
			h.archive.close(h.snapshot())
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
		known = known && s.Created.Equal(c.Created)
		if !known {
			s = series{Created: c.Created}
			if now.Sub(c.Created) <= time.Minute { // an older one grew unobserved, and a line from zero would be a guess
				s.Samples = []sample{{Time: c.Created.Unix()}}
			}
		}
		if c.Clients > 0 {
			s.add(sample{now.Unix(), c.Edges, c.Seeds, c.Picks, c.Fallbacks, c.Crashes, c.Hangs})
		}
		if known || c.Clients > 0 {
			current[c.Build] = s
		}
	}
	h.byBuild = current
}

func (h *history) snapshot() map[string]series {
	h.mu.Lock()
	defer h.mu.Unlock()
	return maps.Clone(h.byBuild)
}

func (h *history) samples(build string) []sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.byBuild[build].Samples
}
