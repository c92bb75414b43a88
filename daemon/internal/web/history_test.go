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
	if n := len(s.Samples); n > maxSamples || n < maxSamples/2 || s.Samples[0].Edges != 0 || s.Samples[n-1].Edges != span {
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

func openHistory(folder string) *history { return newHistory(&archive{folder: folder, log: silent}) }

// tick does what follow does every other second.
func (h *history) tick(seconds int64, c status.Campaign) {
	h.record(time.Unix(seconds, 0), []status.Campaign{c})
	h.archive.keep(h.snapshot())
}

func (h *history) expect(t *testing.T, want ...sample) {
	t.Helper()
	if got := h.samples("b"); !slices.Equal(got, want) {
		t.Fatalf("samples %v, want %v", got, want)
	}
}

func TestHistoryOutlivesTheDaemonButNotItsCampaign(t *testing.T) {
	folder := t.TempDir()
	openHistory(folder).tick(1002, status.Campaign{Build: "b", Created: created, Clients: 1, Edges: 7})

	h := openHistory(folder)
	h.tick(2000, status.Campaign{Build: "b", Created: created, Edges: 7}) // idle
	h.expect(t, sample{Time: 1000}, sample{Time: 1002, Edges: 7})
	h.tick(4000, status.Campaign{Build: "b", Created: time.Unix(3000, 0), Clients: 1, Edges: 9})
	openHistory(folder).expect(t, sample{Time: 4000, Edges: 9})

	testenv.Must(t, os.WriteFile(filepath.Join(folder, historyFile), []byte(`{"b": {"samples": [{"time": 1}], "step": "`), 0o600))
	openHistory(folder).expect(t)
}

func TestADaemonKilledAtAnyMomentKeepsEverySample(t *testing.T) {
	folder := t.TempDir()
	journal := filepath.Join(folder, journalFile)
	h := openHistory(folder)
	var older []byte
	for i := range maxJournalLines + 30 {
		h.tick(int64(1002+2*i), status.Campaign{Build: "b", Created: created, Clients: 1, Edges: i})
		text, _ := os.ReadFile(journal)
		switch {
		case len(text) == 0 && len(older) > 0: // killed before it removed the journal
			testenv.Must(t, os.WriteFile(journal, older, 0o600))
		case i == maxJournalLines+10: // killed within a line, and started again
			testenv.Must(t, os.WriteFile(journal, append(text, `{"build":"b","ti`...), 0o600))
			h = openHistory(folder)
			text = nil
		case i == maxJournalLines+20: // the state folder was deleted and came back
			testenv.Must(t, os.RemoveAll(folder))
			testenv.Must(t, os.Mkdir(folder, 0o700))
			continue
		}
		older = text
		openHistory(folder).expect(t, h.samples("b")...)
	}
	if got, want := len(h.samples("b")), maxJournalLines+31; got != want {
		t.Errorf("%d samples, want %d", got, want)
	}
}

func TestChartsWithoutCrashesOpen(t *testing.T) {
	folder := t.TempDir()
	const released = `{"b":{"created":"2026-01-02T03:04:05Z","step":1,"samples":[{"time":9,"edges":1,"seeds":2,"picks":3,"fallbacks":4}]}}`
	testenv.Must(t, os.WriteFile(filepath.Join(folder, historyFile), []byte(released), 0o600))
	openHistory(folder).expect(t, sample{Time: 9, Edges: 1, Seeds: 2, Picks: 3, Fallbacks: 4})
}
