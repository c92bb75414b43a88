package report

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/dsssched/dsssched/shmproto/safetext"
)

// A page is Markdown in the making. All outside text goes into code spans and blocks, where
// nothing is markup, a link or a mention.
type page struct{ bytes.Buffer }

func (p *page) printf(format string, args ...any) { fmt.Fprintf(p, format, args...) }

func (p *page) heading(text string) { p.printf("\n## %s\n", text) }

// paragraph and block leave out what is empty.
func (p *page) paragraph(text string) {
	if text != "" {
		p.printf("\n%s\n", text)
	}
}

func (p *page) block(lines ...string) {
	if len(lines) == 0 {
		return
	}
	text := strings.Join(lines, "\n")
	fence := fenceFor(text, "```")
	p.printf("\n%s\n%s\n%[1]s\n", fence, text)
}

func (p *page) list(items ...string) {
	p.printf("\n")
	for _, item := range items {
		if item != "" {
			p.printf("- %s\n", item)
		}
	}
}

func (p *page) row(cells ...string) {
	for _, cell := range cells {
		p.printf("| %s ", strings.ReplaceAll(cell, "|", `\|`))
	}
	p.printf("|\n")
}

func (p *page) table(headings ...string) {
	p.printf("\n")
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

func codeList[T ~string](names []T) string {
	var spans []string
	for _, name := range names {
		spans = append(spans, code(string(name)))
	}
	return strings.Join(spans, ", ")
}
