// Package report writes the result of triage: for a terminal, as JSON, and as a folder with
// Markdown and SARIF. Text that came from the target stays text in each of them.
package report

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/rivo/uniseg"

	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/shmproto/status"
)

// JSON writes the report for scripts, and for a later --known.
func JSON(w io.Writer, r *triage.Report) error { return safetext.WriteJSON(w, r) }

// Terminal writes a table of the bugs, and what else was seen.
func Terminal(w io.Writer, r *triage.Report) error {
	out := bufio.NewWriter(w)
	if len(r.Bugs) > 0 {
		writeTable(out, r)
		fmt.Fprintf(out, "\n%s\n\n", severityCaveat)
	}
	for _, record := range r.Fixed {
		fmt.Fprintf(out, "fixed      %s  %s\n", record.ID, record.Fault)
	}
	for _, record := range r.Unchecked {
		fmt.Fprintf(out, "unchecked  %s  %s: %s\n", record.ID, record.Fault, safetext.Line(record.Reason))
	}
	writeFiles(out, "not reproduced", r.NotReproduced)
	writeFiles(out, "hang", r.Hangs)
	if len(r.Fixed)+len(r.Unchecked)+len(r.NotReproduced)+len(r.Hangs) > 0 {
		fmt.Fprintln(out)
	}
	fmt.Fprintln(out, summary(r))
	return out.Flush()
}

// writeTable gives the place a line of its own if any row would otherwise be too wide.
func writeTable(out io.Writer, r *triage.Report) {
	rows := [][]string{{"ID", "SEVERITY", "COUNT", "KIND", "FUNCTION", "PLACE"}}
	for _, b := range r.Bugs {
		rows = append(rows, []string{
			b.ID + prefixed(" ", state(r, b)), b.Severity, fmt.Sprint(b.Count),
			safetext.Line(b.What()), orDash(safetext.Line(b.Function)), orDash(safetext.Line(b.Where())),
		})
	}
	lines := align(rows, len(rows[0]))
	if !slices.ContainsFunc(lines, func(line string) bool { return uniseg.StringWidth(line) > status.Width }) {
		fmt.Fprintln(out, strings.Join(lines, "\n"))
		return
	}
	const beforePlace = 4
	lines = align(rows, beforePlace)
	fmt.Fprintln(out, lines[0])
	for i, b := range r.Bugs {
		fmt.Fprintln(out, lines[i+1])
		if place := b.Place(); place != "" {
			fmt.Fprintln(out, strings.Join(status.Wrap("    ", safetext.Line(place)), "\n"))
		}
	}
}

// align lines up the first columns of rows.
func align(rows [][]string, columns int) []string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(row[:columns], "\t"))
	}
	_ = table.Flush() // a Builder cannot fail
	return strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
}

func writeFiles(out io.Writer, label string, files []triage.File) {
	const most = 10
	for _, file := range files[:min(len(files), most)] {
		fmt.Fprintf(out, "%s  %s (%s)\n", label, safetext.Terminal(string(file.Name.Name)), safetext.Line(outcome(file)))
	}
	if len(files) > most {
		fmt.Fprintf(out, "%s  %d more; --json and --output list them all\n", label, len(files)-most)
	}
}

// Details writes, for each bug, what the table has no room for.
func Details(w io.Writer, r *triage.Report) error {
	const mostFrames, mostDifferences = 5, 4
	out := bufio.NewWriter(w)
	field := func(label string, lines ...string) {
		for _, line := range lines {
			fmt.Fprintf(out, "  %-9s%s\n", label, line)
			label = ""
		}
	}
	for _, b := range r.Bugs {
		fmt.Fprintf(out, "%s  %s\n", b.ID, b.Fault)
		field("message", safetext.Line(b.Message))
		field("stack", stackLines(b.Stack, mostFrames)...)
		if b.First != nil {
			field("found", sighting(b.First, safetext.Terminal))
		}
		field("size", sizes(b))
		field("run", b.Command)
		if b.Nearest != nil {
			field("nearest", nearest(b.Nearest, safetext.Terminal))
			field("", differenceLines(b.Nearest, mostDifferences)...)
		}
		if b.Split != nil {
			field("split?", split(b.Split, safetext.Terminal))
		}
		fmt.Fprintln(out)
	}
	return out.Flush()
}

func orDash(text string) string {
	if strings.TrimSpace(text) == "" {
		return "-"
	}
	return text
}
