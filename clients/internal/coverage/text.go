package coverage

import (
	"fmt"
	"os"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/dsssched/dsssched/clients/internal/corpus"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

// A printer escapes every line that it is given.
type printer struct {
	strings.Builder
	folder string // the working folder, which is left out of names
}

func newPrinter() *printer {
	folder, _ := os.Getwd() // without it names stay whole
	return &printer{folder: folder}
}

func (p *printer) line(format string, args ...any) {
	p.WriteString(safetext.Line(fmt.Sprintf(format, args...)) + "\n")
}

func (p *printer) name(path string) string {
	if p.folder == "" {
		return path
	}
	return strings.TrimPrefix(path, p.folder+"/")
}

func (p *printer) at(place Place) string { return fmt.Sprintf("%s:%d", p.name(place.File), place.Line) }

func counted(n int, noun string) string { return corpus.Counted(n, noun) }

// percent rounds down, so that it is 100 only if nothing is missed.
func percent(c Count) int { return 100 * c.Reached / max(c.Total, 1) }

func share(c Count, noun string) string {
	return fmt.Sprintf("%s of %s (%d%%)", humanize.Comma(int64(c.Reached)), counted(c.Total, noun), percent(c))
}

func (p *printer) more(total, shown int, where string) {
	if total > shown {
		p.line("  and %s more%s", humanize.Comma(int64(total-shown)), where)
	}
}

func (p *printer) totals(s *Summary) {
	p.line("Reached %s and %s with %s.",
		share(s.Lines, "line"), share(s.Functions, "function"), counted(s.Inputs, "input"))
	if s.Unchecked > 0 {
		p.line("There was no time for %s, which may reach more.", counted(s.Unchecked, "other input"))
	}
}

func (p *printer) blocker(indent string, b *Blocker, whole bool) {
	p.line("%s%s in %s: %s behind it", indent, p.at(b.Place), b.Function, counted(b.Behind, "line"))
	if b.Source != "" {
		p.line("%s    %s", indent, b.Source)
	}
	if !whole {
		return
	}
	way := p.at(b.Next)
	if b.Next.File == b.File {
		way = fmt.Sprint("line ", b.Next.Line)
	}
	if len(b.Enters) > 0 {
		way += ", and so to " + strings.Join(b.Enters, ", ")
	}
	p.line("%s    never went to %s", indent, way)
	p.line("%s    shortest input that gets there: %s", indent, p.name(b.Input))
}

func (p *printer) change(c *Change, most int) {
	if c.Lines.Total == 0 {
		p.line("No line that has changed since %s has code in this build.", c.Base)
	} else {
		p.line("Of the code that has changed since %s, %s ran.", c.Base, share(c.Lines, "line"))
	}
	for _, s := range c.Missed[:min(len(c.Missed), most)] {
		where, why := p.at(s.Place), "no branch that has run leads there"
		if s.LastLine > s.Line {
			where += fmt.Sprint("-", s.LastLine)
		}
		if b := s.Blocker; b != nil {
			why = strings.TrimSuffix(fmt.Sprintf("blocked at %s: %s", p.at(b.Place), b.Source), ": ")
		}
		p.line("  not run: %s in %s; %s", where, s.Function, why)
	}
	p.more(len(c.Missed), most, "")
	if len(c.Absent) > 0 {
		p.line("  changed, but with no code in this build: %s", andOthers(c.Absent[0], len(c.Absent)))
	}
	if len(c.Untracked) > 0 {
		p.line("  left out until `git add`: %s", andOthers(c.Untracked[0], len(c.Untracked)))
	}
}

func (p *printer) summary(s *Summary, blockers, stretches int, whole bool) {
	p.totals(s)
	if len(s.Blockers) > 0 {
		p.line("Blocked at:")
	}
	for _, b := range s.Blockers[:min(len(s.Blockers), blockers)] {
		p.blocker("  ", &b, whole)
	}
	if s.Change != nil {
		p.change(s.Change, stretches)
	}
	for _, note := range s.Notes {
		p.line("Note: %s.", note)
	}
}

// Text returns a few lines for a terminal.
func (s *Summary) Text() string {
	p := newPrinter()
	p.summary(s, 3, 10, false)
	return p.String()
}

// Markdown returns a section with a heading of the second level.
func (s *Summary) Markdown() string {
	p := newPrinter()
	p.summary(s, all, all, true)
	var page strings.Builder
	page.WriteString("## Coverage\n\n")
	for line := range strings.Lines(p.String()) {
		page.WriteString("    " + line) // a block of code, in which nothing is markup
	}
	return page.String()
}

// Text lists all files, and of the functions and the blockers at most so many. It leaves out the notes.
func (r *Report) Text(most int) string {
	p := newPrinter()
	p.line("%15s  %4s  %11s  %s", "lines", "", "functions", "file")
	for _, f := range r.Files {
		p.line("%15s  %3d%%  %11s  %s", fmt.Sprint(f.Lines.Reached, "/", f.Lines.Total), percent(f.Lines),
			fmt.Sprint(f.Functions.Reached, "/", f.Functions.Total), p.name(f.Path))
	}
	p.totals(&r.Summary)
	if len(r.Unentered) > 0 {
		p.WriteString("\nNever entered:\n")
	}
	for _, f := range r.Unentered[:min(len(r.Unentered), most)] {
		p.line("  %s in %s: %s", p.at(f.Place), f.Function, counted(f.Lines, "line"))
	}
	p.more(len(r.Unentered), most, " (--top)")
	if len(r.Blockers) > 0 {
		p.WriteString("\nBlocked at:\n")
	}
	for _, b := range r.Blockers[:min(len(r.Blockers), most)] {
		p.blocker("  ", &b, true)
	}
	p.more(len(r.Blockers), most, " (--top)")
	if r.Change != nil {
		p.WriteString("\n")
		p.change(r.Change, all)
	}
	return p.String()
}

// Text leaves out the notes.
func (a *Answer) Text() string {
	p := newPrinter()
	if a.State == NoCode {
		var nearby []string
		for _, number := range a.Nearby {
			nearby = append(nearby, fmt.Sprint("line ", number))
		}
		p.line("%s has no code in this build: it is no statement, or was optimised away. The nearest code is on %s.",
			p.at(a.Place), strings.Join(nearby, " and "))
		return p.String()
	}
	verdicts := map[State]string{Reached: "has run", Missed: "has not run"}
	p.line("%s in %s %s.", p.at(a.Place), a.Function, verdicts[a.State])
	if a.Source != "" {
		p.line("    %s", a.Source)
	}
	switch {
	case a.State == Reached:
		p.line("The shortest input that reaches it: %s", p.name(a.Input))
	case a.Blocker != nil:
		p.line("Blocked at:")
		p.blocker("  ", a.Blocker, true)
	default:
		p.line("No branch that has run leads there: only a pointer or an exception does, or the harness lacks a call.")
	}
	return p.String()
}
