package report

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/dsssched/dsssched/clients/internal/cause"
	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/clients/target/stack"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

const (
	severityCaveat = "Severity is a guide to what to fix first. It does not say what can be exploited."
	nearbyTitle    = "The search for causes ran into these too. None of your inputs shows them."
	unconfirmed    = "The command did not show the bug when we ran it. " +
		"It may take several tries, or a fuzzer's fork server."
)

func expandTabs(text string) string { return strings.ReplaceAll(text, "\t", "    ") }

// A quoter makes outside text safe in one kind of report.
type quoter func(string) string

func counted(n int, noun string) string { return english.Plural(n, noun, "") }

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func orDash(text string) string {
	if strings.TrimSpace(text) == "" {
		return "-"
	}
	return text
}

func summary(r *triage.Report) string {
	files := map[string]bool{} // one may have several leaks
	fresh := 0
	for _, b := range r.Bugs {
		for _, path := range b.Inputs {
			files[path] = true
		}
		if b.New {
			fresh++
		}
	}
	parts := []string{fmt.Sprintf("%s from %s", counted(len(r.Bugs), "bug"), counted(len(files), "crashing file"))}
	if r.Compared {
		parts = append(parts, fmt.Sprintf("%d new", fresh))
	}
	if r.Compared || len(r.Fixed) > 0 {
		parts = append(parts, fmt.Sprintf("%d fixed", len(r.Fixed)))
	}
	if len(r.Unchecked) > 0 {
		parts = append(parts, fmt.Sprintf("%d unchecked", len(r.Unchecked)))
	}
	parts = append(parts, fmt.Sprintf("%d not reproduced", len(r.NotReproduced)), counted(len(r.Hangs), "hang"))
	text := counted(r.Replayed, "file") + " replayed: " + strings.Join(parts, ", ")
	if len(r.Nearby) > 0 {
		text += "; " + counted(len(r.Nearby), "more bug") + " nearby"
	}
	if left := len(r.UncheckedFiles) + r.UncheckedInputs; left > 0 {
		text += "; " + counted(left, "file") + " left unchecked"
	}
	return text
}

// state returns "new" or "known", or "" if there was nothing to compare with.
func state(r *triage.Report, b *triage.Bug) string {
	switch {
	case !r.Compared:
		return ""
	case b.New:
		return "new"
	}
	return "known"
}

// headingsFor returns those of the table of bugs, which is the same in a terminal and on a page.
func headingsFor(bugs []*triage.Bug) []string {
	headings := []string{"Id", "Severity", "Count", "Kind", "Function", "Place", "Likely cause"}
	if slices.ContainsFunc(bugs, hasHarness) {
		return append(headings, "Harnesses")
	}
	return headings
}

func hasHarness(b *triage.Bug) bool { return b.Harness != "" }

// harnesses reads like "parse, print and 2 more". A bug's own page has them all.
func harnesses(b *triage.Bug) string {
	const most = 4
	if more := len(b.Harnesses) - most; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(b.Harnesses[:most], ", "), more)
	}
	return strings.Join(b.Harnesses, ", ")
}

// tableCells returns the cells that hold outside text, which follow the id, the severity and the count.
func tableCells(b *triage.Bug, all []*triage.Bug) []string {
	place := triage.FileAndLine(b.File, b.Line)
	likely := ""
	if len(b.Causes) > 0 && b.Doubt == "" {
		likely = triage.FileAndLine(b.Causes[0].File, b.Causes[0].Line)
	}
	switch call := b.CalledAt; {
	case call == nil:
	case call.File == b.File && call.Line > 0:
		place += fmt.Sprintf(" from :%d", call.Line)
	case call.File != "":
		place += " from " + triage.FileAndLine(call.File, call.Line)
	}
	cells := []string{b.What(), b.Function, place, likely}
	if slices.ContainsFunc(all, hasHarness) {
		return append(cells, harnesses(b))
	}
	return cells
}

func outcome(file triage.File) string {
	if file.Tries == 0 {
		return file.Outcome
	}
	return fmt.Sprintf("%s; %s", counted(file.Tries, "try"), file.Outcome)
}

func sighting(first *triage.Sighting, quote quoter) string {
	text := first.Time.Format(time.DateTime) + " UTC"
	if first.Fuzzer != "" {
		text += " by " + quote(first.Fuzzer)
	}
	return text + ", as " + quote(first.Input)
}

func sizes(b *triage.Bug) string {
	text := counted(b.Size, "byte")
	if b.Size < b.InputSize {
		text += fmt.Sprintf(", shrunk from %d", b.InputSize)
	}
	if b.Flaky {
		text += "; some inputs crash only now and then"
	}
	return text
}

// conditions says what it takes to see a bug. It is empty for one that a fresh process shows.
func conditions(b *triage.Bug) string {
	switch c := b.Conditions; {
	case len(c.Earlier) > 0:
		return fmt.Sprintf("It shows only after %s in the same process.", counted(len(c.Earlier), "earlier input"))
	case c.AddressSpace > 0:
		return fmt.Sprintf("It shows only under the fuzzer's limit of %d MB on memory.", c.AddressSpace>>20)
	case c.Fuzzer:
		return "It shows only as a fuzzer runs the target."
	}
	return ""
}

// access reads like "write of 4 bytes at 0x602000000014, 0 bytes after a 4-byte block on the heap".
func access(b *triage.Bug, quote quoter) string {
	m := b.Memory
	var parts []string
	if m.Size > 0 {
		parts = append(parts, strings.TrimPrefix(b.Access+" of ", " of ")+counted(int(m.Size), "byte"))
	}
	if m.Address != "" {
		parts = append(parts, "at "+quote(m.Address))
	}
	text := strings.Join(parts, " ")
	if m.Where != "" {
		text += ", " + quote(m.Where)
	}
	if m.Variable != "" && !strings.Contains(m.Where, m.Variable) {
		text += ", in the variable " + quote(m.Variable)
	}
	return strings.TrimPrefix(text, ", ")
}

func placeOf(p cause.Place) string {
	return fmt.Sprintf("%s:%d", filepath.Base(p.File), p.Line) + prefixed(" in ", p.Function)
}

func passingEdit(e *cause.Edit, quote quoter) string {
	text := "It passes if you " + quote(e.String()) + "."
	if e.Parting != nil {
		text += " The two runs part at " + quote(placeOf(*e.Parting)) + "."
	}
	return text
}

func split(s *triage.Split, quote quoter) string {
	one, other := s.Clusters[0], s.Clusters[1]
	return fmt.Sprintf("This group may hold two bugs: %d of the sampled inputs, such as %s, are %d edges away "+
		"from the other %d, such as %s.",
		one.Inputs, quote(one.Example), s.Distance, other.Inputs, quote(other.Example))
}

// stackLines returns lines that are safe to print.
func stackLines(frames []stack.Frame, most int) (lines []string) {
	for _, frame := range frames[:min(len(frames), most)] {
		line := orDash(frame.Name()) + prefixed("  ", frame.File)
		if frame.Line > 0 {
			line += fmt.Sprintf(":%d", frame.Line)
		}
		lines = append(lines, safetext.Line(line))
	}
	if len(frames) > most {
		lines = append(lines, "and "+counted(len(frames)-most, "more frame"))
	}
	return lines
}

// stackLine reads like "get:12 < parse:40 < main:7".
func stackLine(frames []stack.Frame) string {
	var calls []string
	for _, frame := range frames {
		calls = append(calls, strings.TrimSuffix(fmt.Sprintf("%s:%d", frame.Name(), frame.Line), ":0"))
	}
	return strings.Join(calls, " < ")
}

// excerpt returns the source around a line, safe to print. It is empty if the file is not at hand.
func excerpt(sources triage.Sources, file string, line, around int) (lines []string) {
	if _, found := sources.Line(file, line); !found {
		return nil
	}
	for number := line - around; number <= line+around; number++ {
		text, found := sources.Line(file, number)
		marker := " "
		if number == line {
			marker = ">"
		}
		if found {
			text = safetext.Line(expandTabs(text))
			lines = append(lines, strings.TrimRight(fmt.Sprintf("%s %5d  %s", marker, number, text), " "))
		}
	}
	return lines
}
