package web

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/status"
)

func TestASeriesOfAnyLengthKeepsItsEndsAndSpreadsEvenly(t *testing.T) {
	const start, span = 1_700_000_001, 3 * 86400
	var s series
	for second := 0; second <= span; second += 2 {
		s.add(sample{Time: start + int64(second), Edges: second})
	}
	if n := len(s.Samples); n > maxSamples || n < maxSamples/2 || s.Samples[0].Edges != 0 || s.Samples[n-1].Edges != span {
		t.Fatalf("%d samples, from %v to %v", n, s.Samples[0], s.Samples[n-1])
	}
	for i, next := range s.Samples[1:] {
		if gap := next.Time - s.Samples[i].Time; gap <= 0 || gap > s.Step {
			t.Fatalf("a gap of %d s in steps of %d", gap, s.Step)
		}
	}
	if s.add(sample{Time: start}); s.Samples[len(s.Samples)-1].Time != start+span {
		t.Error("time ran backwards with the clock")
	}
}

func TestHistoryOutlivesTheDaemonButNotItsCampaign(t *testing.T) {
	folder, created := t.TempDir(), time.Unix(1000, 5)
	at := func(h *history, seconds int64, c status.Campaign) {
		h.record(time.Unix(seconds, 0), []status.Campaign{c})
	}
	expect := func(h *history, want ...sample) {
		t.Helper()
		if got := h.samples("b"); !slices.Equal(got, want) {
			t.Errorf("samples %v, want %v", got, want)
		}
	}
	h := loadHistory(folder, silent)
	at(h, 1002, status.Campaign{Build: "b", Created: created, Clients: 1, Edges: 7})
	h.save()

	h = loadHistory(folder, silent)
	at(h, 2000, status.Campaign{Build: "b", Created: created, Edges: 7}) // idle
	expect(h, sample{Time: 1000}, sample{Time: 1002, Edges: 7})
	at(h, 4000, status.Campaign{Build: "b", Created: time.Unix(3000, 0), Clients: 1, Edges: 9})
	expect(h, sample{Time: 4000, Edges: 9})

	must(t, os.WriteFile(filepath.Join(folder, historyFile), []byte(`{"b": {"samples": [{"time": 1}], "step": "`), 0o600))
	expect(loadHistory(folder, silent))
}
