package report

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

// A page is Markdown in the making. All outside text goes into code spans and blocks, where
// nothing is markup, a link or a mention.
type page struct{ bytes.Buffer }

func (p *page) printf(format string, args ...any) { fmt.Fprintf(p, format, args...) }

func (p *page) heading(text string) { p.printf("\n## %s\n\n", text) }

func (p *page) block(lines ...string) {
	text := strings.Join(lines, "\n")
	fence := fenceFor(text, "```")
	p.printf("%s\n%s\n%[1]s\n", fence, text)
}

func (p *page) row(cells ...string) {
	for _, cell := range cells {
		p.printf("| %s ", strings.ReplaceAll(cell, "|", `\|`))
	}
	p.printf("|\n")
}

func (p *page) table(headings ...string) {
	p.row(headings...)
	p.printf("%s|\n", strings.Repeat("| --- ", len(headings)))
}

// fenceFor returns a run of backticks that text cannot end.
func fenceFor(text, fence string) string {
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence
}

func code(text string) string {
	if text == "" {
		return "-"
	}
	text = safetext.Line(text)
	// Before a bar, a backslash would undo the one that a table needs.
	text = strings.ReplaceAll(text, `\|`, `\x5c|`)
	fence := fenceFor(text, "`")
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}

func indexPage(r *triage.Report) []byte {
	var p page
	p.printf("%s\n\n%s.\n", indexTitle, summary(r))
	if len(r.Bugs) > 0 {
		p.heading("Bugs")
		p.table("Id", "Severity", "Count", "Kind", "Function", "Place")
		for _, b := range r.Bugs {
			link := fmt.Sprintf("[%s](%s/%[1]s/%[3]s)", b.ID, bugsFolder, markdownName)
			p.row(link+prefixed(" ", state(r, b)), b.Severity, fmt.Sprint(b.Count), code(b.What()), code(b.Function), code(b.Where()))
		}
		p.printf("\n%s\n", severityCaveat)
	}
	p.records("Fixed", r.Fixed)
	p.records("Known, and not checked", r.Unchecked)
	p.files("Not reproduced", r.NotReproduced)
	p.files("Hangs", r.Hangs)
	if len(r.Notes) > 0 {
		p.heading("Notes")
		p.block(r.Notes...)
	}
	return p.Bytes()
}

func (p *page) records(heading string, records []triage.Record) {
	if len(records) > 0 {
		p.heading(heading)
	}
	for _, record := range records {
		p.printf("- %s: %s\n", code(record.ID), code(record.String()+prefixed(": ", record.Reason)))
	}
}

func (p *page) files(heading string, files []triage.File) {
	if len(files) == 0 {
		return
	}
	p.heading(heading)
	p.table("File", "Saved as", "Tries", "Outcome")
	for _, file := range files {
		p.row(code(string(file.Name.Name)), string(file.SavedAs), fmt.Sprint(file.Tries), code(file.Outcome))
	}
}

func bugPage(r *triage.Report, b *triage.Bug) []byte {
	const mostFrames = 40
	var p page
	p.printf("# %s\n\n", code(b.String()))
	p.printf("- Id: %s%s\n", code(b.ID), prefixed(", ", state(r, b)))
	p.printf("- Severity: %s, as a guide to what to fix first\n", b.Severity)
	p.printf("- Count: %d\n", b.Count)
	if b.First != nil {
		p.printf("- First found: %s\n", sighting(b.First, code))
	}
	if len(b.Kinds) > 1 {
		p.printf("- Its crashes show as: %s\n", codeList(b.Kinds))
	}
	if len(b.Callers) > 1 {
		p.printf("- Reached from: %s\n", codeList(b.Callers))
	}
	if b.Split != nil {
		p.printf("\n%s\n", split(b.Split, code))
	}
	p.heading("Report")
	p.block(safetext.Line(strings.TrimPrefix(b.Sanitizer+": "+b.Message, ": ")))
	if len(b.Stack) > 0 {
		p.heading("Stack")
		p.block(stackLines(b.Stack, mostFrames)...)
	}
	for _, related := range b.Related {
		p.printf("\nThe memory was %s here:\n\n", related.Event)
		p.block(stackLines(related.Frames, mostFrames)...)
	}
	p.heading("Reproducer")
	p.printf("[%s](%[1]s): %s.\n\n", reproducerName+b.Extension, sizes(b))
	p.block(b.Command)
	if b.Nearest != nil {
		p.heading("The nearest input that does not crash")
		p.printf("%s from %s.\n\n", nearest(b.Nearest, code), codeOr(b.Input, "the reproducer"))
		p.block(differenceLines(b.Nearest, len(b.Nearest.Differences))...)
	}
	return p.Bytes()
}

func codeOr(text, otherwise string) string {
	if text == "" {
		return otherwise
	}
	return code(text)
}

func codeList[T string | crash.Kind](names []T) string {
	var spans []string
	for _, name := range names {
		spans = append(spans, code(string(name)))
	}
	return strings.Join(spans, ", ")
}
