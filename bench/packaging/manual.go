package main

import (
	"fmt"
	"strings"
	"time"
	"unicode"
)

func pageName(command []string) string { return strings.Join(command, "-") }

// manual returns the command's page, in roff.
func (h *help) manual(version string, date time.Time) string {
	var page strings.Builder
	name := pageName(h.command)
	release, _, _ := strings.Cut(version, "-") // a commit's date and hash would overrun the footer
	fmt.Fprintf(&page, ".TH %s 1 %s \"dsssched %s\" \"User Commands\"\n", strings.ToUpper(name), date.UTC().Format(time.DateOnly), release)
	page.WriteString(".nh\n.ad l\n") // a flag must not be split
	fmt.Fprintf(&page, ".SH NAME\n%s \\- %s\n", roff(name), roff(h.summary()))
	fmt.Fprintf(&page, ".SH SYNOPSIS\n%s\n", strings.ReplaceAll(roff(strings.Join(h.usage, "\n")), "\n", "\n.br\n"))
	fmt.Fprintf(&page, ".SH DESCRIPTION\n%s\n", strings.ReplaceAll(roff(h.description), "\n\n", "\n.PP\n"))
	if len(h.subcommands) > 0 {
		page.WriteString(".SH COMMANDS\n")
	}
	for _, sub := range h.subcommands {
		fmt.Fprintf(&page, ".TP\n.BR %s (1)\n%s\n", roff(name+"-"+sub.name), roff(sub.summary))
	}
	page.WriteString(".SH OPTIONS\n")
	for _, o := range h.options {
		page.WriteString(".TP\n")
		if o.short != "" {
			fmt.Fprintf(&page, `\fB\-%s\fR, `, o.short)
		}
		fmt.Fprintf(&page, `\fB%s\fR`, roff("--"+o.long))
		if o.value != "" {
			fmt.Fprintf(&page, ` \fI%s\fR`, roff(o.value))
		}
		fmt.Fprintf(&page, "\n%s\n", roff(o.meaning))
	}
	fmt.Fprintf(&page, ".SH EXAMPLES\n.nf\n%s\n.fi\n", roff(strings.TrimSpace(strings.Join(h.examples, "\n"))))
	related := "dsssched"
	if name == related {
		related = "dssfuzz"
	}
	fmt.Fprintf(&page, ".SH SEE ALSO\n.BR %s (1),\n.BR afl\\-fuzz (8)\n.PP\nThe full manual is in %sdocs, below the prefix of installation.\n", related, docFolder)
	return page.String()
}

// summary is the description's first sentence.
func (h *help) summary() string {
	paragraph, _, _ := strings.Cut(h.description, "\n\n")
	sentence, _, _ := strings.Cut(strings.Join(strings.Fields(paragraph), " ")+" ", ". ")
	return strings.TrimSpace(sentence)
}

// asTyped holds the characters that roff would obey, or print in a form that no shell accepts.
var asTyped = map[rune]string{'\\': `\e`, '-': `\-`, '\'': `\(aq`, '`': `\(ga`, '~': `\(ti`, '^': `\(ha`}

func roff(text string) string {
	var escaped strings.Builder
	previous := '\n'
	for _, r := range text {
		switch {
		case asTyped[r] != "":
			escaped.WriteString(asTyped[r])
		case r == '.' && previous == '\n':
			escaped.WriteString(`\&.`)
		case r > unicode.MaxASCII:
			fmt.Fprintf(&escaped, `\[u%04X]`, r)
		default:
			escaped.WriteRune(r)
		}
		previous = r
	}
	return escaped.String()
}
