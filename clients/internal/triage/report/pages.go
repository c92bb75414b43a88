package report

import (
	"encoding/hex"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

func indexPage(r *triage.Report) []byte {
	var p page
	p.printf("%s\n\n%s.\n", indexTitle, summary(r))
	if verdict := r.Verdict(); verdict != nil {
		p.paragraph("**Not clean: " + verdict.Error() + ".**")
	}
	p.bugs("Bugs", severityCaveat, r, r.Bugs)
	p.bugs("Nearby bugs", nearbyTitle, r, r.Nearby)
	p.records("Fixed", "fixed: ", r.Fixed)
	p.records("Earlier bugs that could not be checked", "", r.Unchecked)
	p.files("Not reproduced", r, r.NotReproduced)
	p.files("Not replayed", r, r.UncheckedFiles)
	if r.Coverage != nil {
		p.printf("\n%s", r.Coverage.Markdown())
	}
	if r.Campaign != nil {
		p.heading("Campaign")
		p.block(r.Campaign.Health()...)
	}
	if len(r.Notes) > 0 {
		p.heading("Notes")
		p.block(r.Notes...)
	}
	return p.Bytes()
}

func (p *page) bugs(heading, remark string, r *triage.Report, bugs []*triage.Bug) {
	if len(bugs) == 0 {
		return
	}
	p.heading(heading)
	p.table(headingsFor(bugs)...)
	for _, b := range bugs {
		link := fmt.Sprintf("[%s](%s/%s)", b.ID, folderOf(r, b), markdownName)
		row := []string{link + prefixed(" ", state(r, b)), b.Severity, fmt.Sprint(b.Count)}
		for _, cell := range tableCells(b, bugs) {
			row = append(row, code(cell))
		}
		p.row(row...)
	}
	p.paragraph(remark)
}

func (p *page) records(heading, label string, records []triage.Record) {
	if len(records) == 0 {
		return
	}
	p.heading(heading)
	p.table("Id", "Bug", "Evidence")
	for _, record := range records {
		p.row(code(record.ID), code(record.String()), code(label+record.Reason))
	}
}

func (p *page) files(heading string, r *triage.Report, files []triage.File) {
	if len(files) == 0 {
		return
	}
	p.heading(heading)
	p.table("File", "Saved as", "Tries", "Outcome")
	for _, file := range files {
		name := code(string(file.Name.Name))
		if r.Kept[file.Digest] != nil {
			name += fmt.Sprintf(" ([copy](%s/%s))", keptFolder, file.Digest)
		}
		p.row(name, string(file.SavedAs), fmt.Sprint(file.Tries), code(file.Outcome))
	}
}

// bugPage begins with what it takes to fix the bug, and ends with the statistics.
func bugPage(r *triage.Report, b *triage.Bug, sources triage.Sources) []byte {
	var p page
	p.printf("# %s\n", code(b.String()))
	p.fault(b, sources)
	p.causes(b, sources)
	p.reproducer(b)
	p.stacks(b)

	p.heading("About this bug")
	facts := []string{
		"Id: " + code(b.ID) + prefixed(", ", state(r, b)),
		"Severity: " + b.Severity + ", as a guide to what to fix first",
		fmt.Sprintf("Count: %d", b.Count),
	}
	if b.Harness != "" {
		facts = append(facts, "Harnesses: "+codeList(b.Harnesses)+"; the reproducer is for "+code(b.Harness))
	}
	if b.First != nil {
		facts = append(facts, "First found: "+sighting(b.First, code))
	}
	if len(b.Kinds) > 1 {
		facts = append(facts, "Its crashes show as: "+codeList(b.Kinds))
	}
	if b.Split != nil {
		facts = append(facts, split(b.Split, code))
	}
	p.list(facts...)
	return p.Bytes()
}

const linesAround = 3

func (p *page) fault(b *triage.Bug, sources triage.Sources) {
	p.block(excerpt(sources, b.File, b.Line, linesAround)...)
	if call := b.CalledAt; call != nil {
		p.paragraph("It may fail on behalf of " + code(call.Name()) +
			", so each line that calls it counts as a bug of its own.")
		p.block(excerpt(sources, call.File, call.Line, linesAround)...)
	}
	message := strings.TrimPrefix(b.Sanitizer+": "+b.Message, ": ")
	facts := []string{code(message), prefixed("Access: ", access(b, code))}
	if b.Text != "" {
		facts = append(facts, fmt.Sprintf("[%s](%[1]s) has the whole report.", outputName))
	}
	p.list(facts...)
}

func (p *page) causes(b *triage.Bug, sources triage.Sources) {
	if len(b.Causes) == 0 {
		return
	}
	p.heading("Likely causes")
	if b.Doubt != "" {
		p.paragraph(code(b.Doubt))
	}
	for i, c := range b.Causes {
		p.paragraph(fmt.Sprintf("**%d.** %s: %s.", i+1, code(placeOf(c.Place)), code(c.Evidence)))
		if c.File != b.File || c.Line != b.Line { // or else it stands above
			p.block(excerpt(sources, c.File, c.Line, linesAround-1)...)
		}
	}
}

func (p *page) reproducer(b *triage.Bug) {
	p.heading("Reproducer")
	p.paragraph(fmt.Sprintf("[%s](%[1]s): %s.", reproducerName+b.Extension, sizes(b)) + prefixed(" ", conditions(b)))
	p.block(shown(b.Data)...)
	if b.Edit != nil {
		p.paragraph(passingEdit(b.Edit, code))
	}
	if b.Command == "" {
		return
	}
	p.paragraph("To see the fault:")
	p.block(b.Command)
	if !b.Confirmed {
		p.paragraph(unconfirmed)
	}
}

// shown returns a short input as lines of text, or as a dump if any of it would not print.
func shown(data []byte) []string {
	const longestText, longestDump = 1024, 256
	text := strings.TrimSuffix(string(data), "\n")
	prints := utf8.Valid(data) && safetext.Message(text) == text
	isBlank := strings.TrimSpace(text) == ""
	hasHiddenSpace := strings.Contains(text+"\n", " \n") || strings.Contains(text, "\t")
	switch {
	case len(data) <= longestText && prints && !isBlank && !hasHiddenSpace:
		return strings.Split(text, "\n")
	case len(data) > 0 && len(data) <= longestDump:
		return strings.Split(strings.TrimSuffix(hex.Dump(data), "\n"), "\n")
	}
	return nil
}

func (p *page) stacks(b *triage.Bug) {
	const mostFrames = 40
	if len(b.Stack) == 0 {
		return
	}
	p.heading("Stack")
	p.block(stackLines(b.Stack, mostFrames)...)
	for _, related := range b.Related {
		p.paragraph("The memory was " + related.Event + " here:")
		p.block(stackLines(related.Frames, mostFrames)...)
	}
	if len(b.Stacks) < 2 {
		return
	}
	p.paragraph(fmt.Sprintf("Its files have %d distinct stacks. If these are several bugs, "+
		"name the function that they share in `--skip-frame`.", b.DistinctStacks))
	p.table("Files", "Stack", "Example")
	for _, s := range b.Stacks {
		p.row(fmt.Sprint(s.Count), code(stackLine(s.Frames)), code(s.Input))
	}
}
