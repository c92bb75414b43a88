package launch

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/dsssched/dsssched/clients/internal/coverage"
	"github.com/dsssched/dsssched/shmproto/status"
)

// A view is a campaign at one moment.
type view struct {
	now            time.Time
	program        string // safe for a terminal
	elapsed, limit time.Duration
	// answered is false if the daemon gave no figures.
	answered bool
	// edges are those of the main fuzzer's build, since the edges of two builds cannot be added.
	edges    int
	total    status.Activity
	bugs     status.Bugs
	coverage *coverage.Summary // nil if lines are not measured
	fuzzers  []fuzzerView
	// harnesses, if there are any, take the fuzzers' place in the table.
	harnesses []status.Harness
}

type fuzzerView struct {
	status.Fuzzer
	name     string
	restarts int
	// absence says why the daemon has no figures for it, and is "" if it has.
	absence string
}

// The reasons for a fuzzer's absence.
const (
	starting    = "starting"
	restarting  = "restarting"
	finished    = "finished"
	notAttached = "NOT ATTACHED"
)

// verdict counts every fuzzer that should be at work, whether or not the daemon knows of it.
func (v *view) verdict() string {
	if !v.answered {
		return "NOT STEERING: the daemon does not answer"
	}
	if v.harnesses != nil && len(v.fuzzers) == 0 {
		return "between two turns"
	}
	var all status.Campaign
	for _, f := range v.fuzzers {
		if f.absence == notAttached {
			f.Fault = notAttached
		}
		if f.absence != finished {
			all.Fuzzers = append(all.Fuzzers, f.Fuzzer)
		}
	}
	return status.Judge(all).Text
}

func (v *view) clock() string {
	if v.limit > 0 {
		return status.Brief(v.elapsed) + " of " + status.Brief(v.limit)
	}
	return status.Brief(v.elapsed)
}

// line is the whole view, for a log.
func (v *view) line() string {
	text := fmt.Sprintf("[%s] %s; %d edges, last new %s; %s execs/s, %s steered", status.Brief(v.elapsed), v.bugs,
		v.edges, status.Ago(v.total.LastEdge, v.now), status.Compact(v.total.ExecsPerSecond), v.total.SteeredPercent())
	if verdict := v.verdict(); verdict != "steering "+english.Plural(len(v.fuzzers), "fuzzer", "") {
		text += "; " + verdict
	}
	return text
}

// lines fills at most so many rows of status.Width columns.
func (v *view) lines(rows int) []string {
	after := ", " + v.clock() + ": " + v.verdict()
	const leastRoom = 8
	program := status.Fit(v.program, max(status.Width-len(after), leastRoom))
	lines := []string{"", status.Fit(program+after, status.Width)}
	fact := func(name, text string) { lines = append(lines, status.Wrap(fmt.Sprintf("  %-9s", name), text)...) }
	fact("bugs", v.bugs.String())
	if v.coverage != nil {
		lines := fmt.Sprintf("%d of %d", v.coverage.Lines.Reached, v.coverage.Lines.Total)
		if change := v.coverage.Change; change != nil {
			lines += fmt.Sprintf("; %d of the %d that changed", change.Lines.Reached, change.Lines.Total)
		}
		fact("lines", lines)
	}
	fact("edges", fmt.Sprintf("%d; last new edge %s", v.edges, status.Ago(v.total.LastEdge, v.now)))
	fact("speed", status.Compact(v.total.ExecsPerSecond)+" executions a second")
	fact("steered", v.total.Headline())

	const blankAndHeading = 2
	switch room := rows - len(lines) - blankAndHeading; {
	case v.harnesses != nil && room >= 2:
		lines = slices.Concat(lines, []string{""}, status.HarnessTable(v.harnesses, room, v.now))
	case v.harnesses == nil && room >= min(len(v.fuzzers), 2):
		lines = slices.Concat(lines, []string{""}, v.table(room))
	}
	return lines[:min(len(lines), rows)]
}

// table lists the fuzzers in so many rows, below a heading. If there are too many, those
// that need attention come first.
func (v *view) table(room int) []string {
	fuzzers := v.fuzzers
	if len(fuzzers) > room {
		troubled := slices.DeleteFunc(slices.Clone(fuzzers), fuzzerView.isWell)
		well := slices.DeleteFunc(slices.Clone(fuzzers), func(f fuzzerView) bool { return !f.isWell() })
		fuzzers = append(troubled, well...)[:room-1]
	}
	rows := [][]string{{"FUZZER", "STEERED", "EXECS/S", "QUEUE", "EDGES", "CRASHES", "LAST FIND", "RESTARTS"}}
	for _, f := range fuzzers {
		cells := []string{f.absence, "-", "-", "-", "-", "-"}
		if f.absence == "" {
			cells = []string{
				f.Steering(), status.Compact(f.ExecsPerSecond), status.Compact(float64(f.Seeds)), strconv.Itoa(f.Edges),
				status.Compact(float64(f.Crashes)), strings.TrimSuffix(status.Ago(f.LastFind, v.now), " ago"),
			}
		}
		rows = append(rows, slices.Concat([]string{f.name}, cells, []string{status.Compact(float64(f.restarts))}))
	}
	lines := status.Table("  ", rows)
	if more := len(v.fuzzers) - len(fuzzers); more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more, which `dsssched status` lists", more))
	}
	return lines
}

func (f fuzzerView) isWell() bool { return f.Fault == "" && f.absence == "" }
