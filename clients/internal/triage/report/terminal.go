// Package report writes the result of triage: for a terminal, as JSON, and as a folder with
// Markdown and SARIF. Text that came from the target stays text in each of them.
package report

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

// JSON writes the report for scripts, and for a later --known.
func JSON(w io.Writer, r *triage.Report) error { return safetext.WriteJSON(w, r) }

// Terminal writes a table of the bugs, and what else was seen.
func Terminal(w io.Writer, r *triage.Report) error {
	out := bufio.NewWriter(w)
	writeTable(out, r, r.Bugs)
	if len(r.Nearby) > 0 {
		fmt.Fprintln(out, nearbyTitle)
		writeTable(out, r, r.Nearby)
	}
	for _, record := range r.Fixed {
		fmt.Fprintf(out, "fixed: %s  %s  %s\n", safetext.Line(record.Reason), record.ID, record.Fault)
	}
	for _, record := range r.Unchecked {
		fmt.Fprintf(out, "unchecked: %s  %s  %s\n", safetext.Line(record.Reason), record.ID, record.Fault)
	}
	writeFiles(out, "not reproduced", r.NotReproduced)
	writeFiles(out, "not replayed", r.UncheckedFiles)
	if len(r.Fixed)+len(r.Unchecked)+len(r.NotReproduced)+len(r.UncheckedFiles) > 0 {
		fmt.Fprintln(out)
	}
	fmt.Fprintln(out, summary(r))
	return out.Flush()
}

// writeTable gives each bug one line, so that it can be found with grep.
func writeTable(out io.Writer, r *triage.Report, bugs []*triage.Bug) {
	if len(bugs) == 0 {
		return
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.ToUpper(strings.Join(headingsFor(bugs), "\t")))
	for _, b := range bugs {
		fmt.Fprintf(table, "%s\t%s\t%d", b.ID+prefixed(" ", state(r, b)), b.Severity, b.Count)
		for _, cell := range tableCells(b, bugs) {
			fmt.Fprint(table, "\t", orDash(safetext.Line(ending(cell))))
		}
		fmt.Fprintln(table)
	}
	_ = table.Flush() // the caller's buffer keeps the error
	fmt.Fprintln(out)
}

// ending cuts a long cell to its end, which in a C++ name says the most. One such name would widen every row.
func ending(cell string) string {
	const widest = 44
	if letters := []rune(cell); len(letters) > widest {
		return "..." + string(letters[len(letters)-widest+3:])
	}
	return cell
}

func writeFiles(out io.Writer, label string, files []triage.File) {
	const most = 10
	for _, file := range files[:min(len(files), most)] {
		name := safetext.Terminal(string(file.Name.Name))
		fmt.Fprintf(out, "%s  %s (%s)\n", label, name, safetext.Line(outcome(file)))
	}
	if len(files) > most {
		fmt.Fprintf(out, "%s  %d more; --json and --output list them all\n", label, len(files)-most)
	}
}

// Details writes, for each bug, what the table has no room for.
func Details(w io.Writer, r *triage.Report) error {
	out := bufio.NewWriter(w)
	sources := triage.Sources{}
	for _, b := range r.Bugs {
		writeDetails(out, b, sources)
	}
	for _, b := range r.Nearby {
		fmt.Fprintf(out, "%s  nearby: %s\n  %-9s%s\n\n", b.ID, b.Fault, "run", b.Command)
	}
	return out.Flush()
}

func writeDetails(out io.Writer, b *triage.Bug, sources triage.Sources) {
	const mostFrames, mostStacks, mostCauses = 5, 3, 3
	field := func(label string, lines ...string) {
		for _, line := range lines {
			if line != "" {
				fmt.Fprintf(out, "  %-9s%s\n", label, line)
				label = ""
			}
		}
	}
	fmt.Fprintf(out, "%s  %s\n", b.ID, b.Fault)
	field("source", excerpt(sources, b.File, b.Line, 0)...)
	field("harness", safetext.Line(strings.Join(b.Harnesses, ", ")))
	field("message", safetext.Line(b.Message))
	field("access", access(b, safetext.Line))
	field("stack", stackLines(b.Stack, mostFrames)...)
	if len(b.Stacks) > 1 {
		lines := []string{fmt.Sprintf("%d distinct", b.DistinctStacks)}
		for _, s := range b.Stacks[:min(len(b.Stacks), mostStacks)] {
			lines = append(lines, fmt.Sprintf("%s: %s", counted(s.Count, "file"), safetext.Line(stackLine(s.Frames))))
		}
		field("stacks", lines...)
	}
	likely := []string{safetext.Line(b.Doubt)}
	for _, c := range b.Causes[:min(len(b.Causes), mostCauses)] {
		likely = append(likely, safetext.Line(placeOf(c.Place)+": "+c.Evidence))
		likely = append(likely, excerpt(sources, c.File, c.Line, 0)...)
	}
	if b.Edit != nil || b.Doubt == "" {
		field("likely", likely...)
	}
	if b.Edit != nil {
		field("edit", passingEdit(b.Edit, safetext.Line))
	}
	if b.First != nil {
		field("found", sighting(b.First, safetext.Terminal))
	}
	field("size", sizes(b))
	field("needs", conditions(b))
	field("run", b.Command)
	if b.Command != "" && !b.Confirmed {
		field("", unconfirmed)
	}
	if b.Split != nil {
		field("split?", split(b.Split, safetext.Terminal))
	}
	fmt.Fprintln(out)
}
