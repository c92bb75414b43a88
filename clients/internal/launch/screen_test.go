package launch

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rivo/uniseg"

	"github.com/dsssched/dsssched/clients/internal/coverage"
	"github.com/dsssched/dsssched/shmproto/status"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func busyView(fuzzers int) *view {
	now := time.Now()
	activity := status.Activity{FuzzingSeconds: 100, SteeredSeconds: 97, ExecsPerSecond: 123456, Crashes: 25000,
		LastEdge: now.Add(-93 * time.Second)}
	v := &view{
		now: now, program: "parser", elapsed: 50 * time.Hour, limit: 999 * time.Hour, answered: true,
		edges: 1234567, total: activity, bugs: status.Bugs{Count: 3, New: 1, Unsorted: 2},
		coverage: &coverage.Summary{Lines: coverage.Count{Reached: 40, Total: 90}},
	}
	for n := range fuzzers {
		f := status.Fuzzer{Seeds: 1234567, Edges: 1234567, Tally: status.Tally{Picks: 1}, Activity: activity,
			LastFind: now.Add(-time.Hour)}
		v.fuzzers = append(v.fuzzers, fuzzerView{Fuzzer: f, name: fmt.Sprint("sanitizer", n), restarts: 99999})
	}
	return v
}

func TestScreenHasEveryFigure(t *testing.T) {
	v := busyView(2)
	testenv.ExpectText(t, strings.Join(v.lines(23), "\n"), "parser, 2d2h of 41d15h: steering 2 fuzzers",
		"1234567; last new edge 1m33s ago",
		"123k executions a second", "3 bugs, 1 new; 2 crashes still to sort", "97.0% of the fuzzing time",
		"40 of 90", "sanitizer0", "sanitizer1")
	const want = "[2d2h] 3 bugs, 1 new; 2 crashes still to sort; 1234567 edges, last new 1m33s ago; " +
		"123k execs/s, 97.0% steered"
	if v.line() != want {
		t.Errorf("got  %s\nwant %s", v.line(), want)
	}
}

func TestScreenFitsAnyTerminalAndPutsTroubleFirst(t *testing.T) {
	v := busyView(64)
	v.program = strings.Repeat("字", 60)
	v.fuzzers[63] = fuzzerView{name: "sanitizer63", absence: notAttached}
	for rows := range 80 {
		lines := v.lines(rows)
		if len(lines) > rows || slices.ContainsFunc(lines, func(line string) bool {
			return uniseg.StringWidth(line) > status.Width
		}) {
			t.Fatalf("too much for %d rows:\n%s", rows, strings.Join(lines, "\n"))
		}
	}
	testenv.ExpectText(t, strings.Join(v.lines(23), "\n"), "NOT STEERING 1 of 64", "sanitizer63", "NOT ATTACHED",
		"and 51 more")
}

func TestNothingIsCalledSteeredUnlessItIs(t *testing.T) {
	for want, spoil := range map[string]func(*view){
		"NOT STEERING: the daemon does not answer": func(v *view) { v.answered = false },
		"NOT STEERING 1 of 2":                      func(v *view) { v.fuzzers[1].Fault = "is frozen" },
		"steering 1 of 2 fuzzers, 1 starting":      func(v *view) { v.fuzzers[0] = fuzzerView{absence: restarting} },
	} {
		v := busyView(2)
		spoil(v)
		testenv.ExpectText(t, v.line(), want)
	}
}

func TestNoticesScrollAboveTheScreen(t *testing.T) {
	c, written := quietConsole(24)
	c.show("one", "two")
	written.Reset()
	c.sayOnce("a \x1b[2J name")
	c.sayOnce("a \x1b[2J name")
	const erase, redraw = "\r\x1b[?7l\x1b[2A\x1b[J\x1b[?7h", "\r\x1b[?7l\x1b[Kone\n\x1b[Ktwo\n\x1b[J\x1b[?7h"
	if want := erase + `dsssched: a \x1b[2J name` + "\n" + redraw; written.String() != want {
		t.Errorf("got  %q\nwant %q", written, want)
	}

	c, written = quietConsole(0)
	c.show("one")
	c.say("a notice")
	if written.String() != "dsssched: a notice\n" {
		t.Errorf("a pipe got %q", written)
	}
}

func TestLogKeepsWhatMatters(t *testing.T) {
	const printed = "\x1b[1;93m[!] \x1b[1;97mWARNING: \x1b[0mMistyped AFL environment variable: AFL_FAST=1\x1b[0m\n" +
		"\x1b[1;94m[*] \x1b[0mFuzzing test case #1 (2 total)...\n[+] All set, 0 ignored\n" +
		"\x0f\x1b)B\x1b[?25h\n[-] Oops, the disk\n    is full\n\n[-] PROGRAM ABORT : Short write"
	var warnings []string
	words := &fuzzerLog{warn: func(line string) { warnings = append(warnings, line) }}
	for piece := range slices.Chunk([]byte(printed), 7) {
		_, _ = words.Write(piece)
	}
	want := "    [-] Oops, the disk\n        is full\n    [-] PROGRAM ABORT : Short write"
	if words.lastWords() != want {
		t.Errorf("last words %q", words.lastWords())
	}
	if strings.Contains(words.file.Tail(), "test case") ||
		!slices.Equal(warnings, []string{"Mistyped AFL environment variable: AFL_FAST=1"}) {
		t.Errorf("warnings %q, log %q", warnings, words.file.Tail())
	}
}
