// Package report writes the result of triage: for a terminal, as JSON, and as a folder with
// Markdown and SARIF. Text that came from the target stays text in each of them.
package report

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/dsssched/dsssched/daemon/internal/safetext"
	"github.com/dsssched/dsssched/daemon/internal/status"
	"github.com/dsssched/dsssched/daemon/internal/triage"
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

func writeTable(out io.Writer, r *triage.Report) {
	const widestFunction = 40
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tSEVERITY\tCOUNT\tKIND\tFUNCTION\tPLACE")
	for _, b := range r.Bugs {
		function := status.Fit(safetext.Line(b.Function), widestFunction)
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\t%s\n",
			b.ID+prefixed(" ", state(r, b)), b.Severity, b.Count, safetext.Line(b.What()), orDash(function), orDash(safetext.Line(b.Where())))
	}
	_ = table.Flush() // out keeps the error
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
