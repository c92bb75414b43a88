package triage_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/clients/internal/triage/report"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestAnOutputFolder(t *testing.T) {
	t.Parallel()
	const earliest = "second/crashes.2026-01-31-12:00:00/id:000000,sig:11"
	out := writeFiles(t, map[string]string{
		"main/crashes/README.txt":       "!F",
		"main/crashes/id:000000,sig:11": "0123!E89",
		"main/crashes/id:000001,sig:11": "no longer crashes",
		"main/hangs/id:000000":          "was only slow",
		"main/queue/id:000000":          "z",
		"main/queue/id:000001":          "0123!Z89",
		"main/queue/id:000002":          "0123!C89",
		"main/queue/.state/id:000000":   "!F",
		earliest:                        "zzzz0123!E89",
		"second/crashes/id:000000":      "0123!E89",
		"second/queue/id:000000":        "z",
	})
	found := time.Date(2026, 1, 31, 11, 0, 0, 0, time.UTC)
	testenv.Must(t, os.Chtimes(filepath.Join(out, earliest), found, found))
	s := on(plantedASan(t), "@@")

	r := s.run(t, out, filepath.Join(out, "main", "crashes"))
	expectBugs(t, r, "write_null: SEGV-null (write) x3")
	expectFiles(t, "not reproduced", r.NotReproduced, "id:000001,sig:11", "id:000000")
	b := r.Bugs[0]
	if want := (triage.Sighting{Time: found, Fuzzer: "second", Input: filepath.Join(out, earliest)}); *b.First != want {
		t.Errorf("first found: %+v, want %+v", *b.First, want)
	}

	const queued = "use_freed: heap-use-after-free (read) x1"
	expectBugs(t, s.run(t, filepath.Join(out, "second", "crashes")), "write_null: SEGV-null (write) x1")
	expectBugs(t, s.run(t, filepath.Join(out, "main", "queue")), queued)
	s.queue = true
	expectBugs(t, s.run(t, out), "write_null: SEGV-null (write) x3", queued)
}

func TestAQueueIsCheckedForLeaks(t *testing.T) {
	t.Parallel()
	s := on(plantedASan(t), "@@")
	s.queue = true
	r := s.run(t, writeFiles(t, map[string]string{"queue/id:000000": "fine", "queue/id:000001": "!K"}))
	expectBugs(t, r, "forget_block: memory-leak x1")
}

func TestOddFileNames(t *testing.T) {
	folder := writeFiles(t, map[string]string{"caf\xe9 'x' $(y)\n\x1b[2J": "!E", "-rf.png": "!F", "empty": ""})
	r := on(plantedPlain(t), "--", "@@").run(t, folder) // the target takes "--" for its file, and fails
	expectBugs(t, r)
	testenv.ExpectText(t, r.NotReproduced[0].Outcome, "exited with status 2")

	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	r = on(plantedPlain(t), "@@").run(t, folder)
	testenv.Must(t, report.Cache(r))
	var parsed struct{ Bugs []struct{ Reproducer string } }
	testenv.Must(t, json.Unmarshal([]byte(jsonOf(t, r)), &parsed))
	for i, want := range []string{"!E", "!F"} {
		if content, err := os.ReadFile(parsed.Bugs[i].Reproducer); string(content) != want {
			t.Errorf("the reproducer holds %q (%v), want %q", content, err, want)
		}
	}
	if r.Bugs[1].Extension != ".png" {
		t.Errorf("the extension is %q", r.Bugs[1].Extension)
	}
}

func TestFarClustersSuggestTwoBugs(t *testing.T) {
	t.Parallel()
	inputs := writeInputs(t, "!E", "!E.", "0agz#Z!Z%E", "0agz#Z!Z%E.", "!F", "!F.", "a!F", "a!F.")
	r := on(plantedASan(t), "@@").run(t, inputs)
	if split := bugIn(t, r, "write_null").Split; split == nil || split.Clusters[0].Inputs != 2 || split.Within != 0 {
		t.Errorf("two far pairs give %+v", split)
	}
	if split := bugIn(t, r, "divide").Split; split != nil {
		t.Errorf("two near pairs give %+v", split)
	}
}
