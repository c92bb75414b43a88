package status

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestSummaryIsReadAsItWasWritten(t *testing.T) {
	output := t.TempDir()
	if _, err := ReadSummary(output); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a folder without a summary gives %v", err)
	}
	written := &Summary{
		State:   Finished,
		Started: time.Unix(1e9, 0).UTC(),
		Builds: []Build{
			{Role: Plain, Command: []string{"./t", "\x1b@@"}, Pinned: ".builds/1/t"},
			{Role: Sanitizer, Command: []string{"./t.asan"}},
		},
		Unchecked: Unchecked{Hangs: 2},
	}
	if err := written.Write(output); err != nil {
		t.Fatal(err)
	}
	read, err := ReadSummary(output)
	if err != nil || !reflect.DeepEqual(read, written) {
		t.Fatalf("read %+v, %v", read, err)
	}
	if builds := read.WithRole(Sanitizer, Plain); len(builds) != 2 || builds[0].Role != Sanitizer {
		t.Errorf("the builds by role are %+v", builds)
	}
}

func TestUnusableSummaryIsRefused(t *testing.T) {
	const withPlain = `{"format": 1, "builds": [{"role": "plain"`
	for text, want := range map[string]string{
		`{"format": 1, "bui`:         "is damaged",
		`{"format": 2, "builds": 7}`: "later release",
		`{"tests": 12}`:              "not the summary",
		withPlain + `}]}`:            "not the summary",
		withPlain + `, "command": ["t"], "pinned": "../t"}]}`: "not the summary",
	} {
		output := t.TempDir()
		if err := os.WriteFile(filepath.Join(output, SummaryFile), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := ReadSummary(output); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", text, err, want)
		}
	}
}

func TestTrendSaysWhenTheLastEdgeCame(t *testing.T) {
	end := time.Now()
	for want, s := range map[string]Summary{
		"it is not known": {},
		"still climbing: the last new edge came 5s":  {LastEdge: end.Add(-5 * time.Second), Climbing: true},
		"stalled: no new edge in the last 40s of 1m": {LastEdge: end.Add(-40 * time.Second)},
		"stalled: no new edge in all 1m":             {LastEdge: end.Add(-time.Hour)},
	} {
		s.FuzzedSeconds, s.FuzzedUntil = 60, end
		if !strings.Contains(s.Trend(), want) {
			t.Errorf("got %q, want %q", s.Trend(), want)
		}
	}
}
