package web

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/dsssched/dsssched/shmproto/status"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestASeriesOfAnyLengthKeepsItsEndsAndSpreadsEvenly(t *testing.T) {
	const start, span = 1_700_000_001, 3 * 86400
	var s series
	for second := 0; second <= span; second += 16 {
		s.add(sample{Time: start + int64(second), Edges: second})
	}
	if n := len(s.Samples); n > maxSamples || n < maxSamples/2 || s.Samples[0].Edges != 0 ||
		s.Samples[n-1].Edges != span {
		t.Fatalf("%d samples, from %v to %v", n, s.Samples[0], s.Samples[n-1])
	}
	for i, next := range s.Samples[1:] {
		if gap := next.Time - s.Samples[i].Time; gap <= 0 || gap > s.Step {
			t.Fatalf("a gap of %d s in steps of %d", gap, s.Step)
		}
	}
	s.add(sample{Time: start})
	if s.Samples[len(s.Samples)-1].Time != start+span {
		t.Error("time ran backwards with the clock")
	}
}

var created = time.Unix(1000, 5)

func reopen(folder string) *history { return openHistory(folder, silent) }

// tick samples a campaign and saves the history.
func (h *history) tick(t *testing.T, seconds int64, c status.Campaign) {
	h.record(time.Unix(seconds, 0), []status.Campaign{c})
	testenv.Must(t, h.save())
}

func (h *history) expect(t *testing.T, want ...sample) {
	t.Helper()
	if got := h.samples("b"); !slices.Equal(got, want) {
		t.Fatalf("samples %v, want %v", got, want)
	}
}

func TestHistoryOutlivesTheDaemonButNotItsCampaign(t *testing.T) {
	folder := t.TempDir()
	reopen(folder).tick(t, 1002, status.Campaign{Build: "b", Created: created, Clients: 1, Edges: 7})

	h := reopen(folder)
	h.tick(t, 2000, status.Campaign{Build: "b", Created: created, Edges: 7}) // idle
	h.expect(t, sample{Time: 1000}, sample{Time: 1002, Edges: 7})
	h.tick(t, 4000, status.Campaign{Build: "b", Created: time.Unix(3000, 0), Clients: 1, Edges: 9})
	reopen(folder).expect(t, sample{Time: 4000, Edges: 9})

	testenv.Must(t, os.WriteFile(filepath.Join(folder, historyFile),
		[]byte(`{"b": {"samples": [{"time": 1}], "step": "`), 0o600))
	reopen(folder).expect(t)
}

func TestAPauseIsAGap(t *testing.T) {
	folder := t.TempDir()
	heardAt := func(seconds int64) status.Campaign {
		return status.Campaign{Build: "b", Created: created, Clients: 1,
			Fuzzers: []status.Fuzzer{{LastHeard: time.Unix(seconds, 0)}}}
	}
	h := reopen(folder)
	h.tick(t, 1002, heardAt(1002))
	h.tick(t, 1004, heardAt(1004))
	h.tick(t, 1010, heardAt(1004)) // it is stopped
	h.tick(t, 1020, heardAt(1020))
	h.tick(t, 1022, heardAt(1022))
	h = reopen(folder) // a resume
	h.tick(t, 1024, heardAt(1024))
	h.expect(t, sample{Time: 1000}, sample{Time: 1002}, sample{Time: 1004},
		sample{Time: 1020, Resumed: true}, sample{Time: 1022}, sample{Time: 1024, Resumed: true})
}

func TestChartsWithoutCrashesOpen(t *testing.T) {
	folder := t.TempDir()
	const released = `{"b":{"created":"2026-01-02T03:04:05Z","step":1,
		"samples":[{"time":9,"edges":1,"seeds":2,"picks":3,"fallbacks":4}]}}`
	testenv.Must(t, os.WriteFile(filepath.Join(folder, historyFile), []byte(released), 0o600))
	reopen(folder).expect(t, sample{Time: 9, Edges: 1, Seeds: 2, Picks: 3, Fallbacks: 4})
}
