package main

import (
	"fmt"
	"regexp"
	"strings"
)

// A help is a command's --help, taken apart. Manual pages and the completions
// of flagPrograms are made from it, so they cannot drift from the programs.
type help struct {
	command         []string
	description     string
	usage, examples []string
	subcommands     []subcommand
	options         []option
}

type subcommand struct{ name, summary string }

// An option has no short name, or no value, if these are empty.
type option struct{ short, long, value, meaning string }

var (
	headingLine    = regexp.MustCompile(`^([A-Z][A-Za-z ]+):$`)
	subcommandLine = regexp.MustCompile(`^  (\S+) +(.+)$`)
	optionLine     = regexp.MustCompile(`^ +(?:-(\w), )?--([\w-]+)(?: (\S+))?  +(.+)$`)
)

// parseHelp reads cobra's layout, and refuses a line that a manual would lose.
func parseHelp(command []string, text string) (help, error) {
	description, rest, found := strings.Cut(text, "\nUsage:\n")
	h := help{command: command, description: strings.TrimSpace(description)}
	if !found || h.description == "" {
		return h, fmt.Errorf("%s --help lacks a description or a Usage section", strings.Join(command, " "))
	}
	section := "Usage"
	for line := range strings.SplitSeq(rest, "\n") {
		heading, sub, flag := headingLine.FindStringSubmatch(line), subcommandLine.FindStringSubmatch(line), optionLine.FindStringSubmatch(line)
		switch {
		case heading != nil:
			section = heading[1]
		case section == "Examples":
			h.examples = append(h.examples, strings.TrimPrefix(line, "  "))
		case line == "" || strings.HasPrefix(line, `Use "`):
		case section == "Usage":
			h.usage = append(h.usage, strings.TrimSpace(line))
		case section == "Available Commands" && sub != nil:
			if sub[1] != "help" && sub[1] != "completion" { // the packages make both needless
				h.subcommands = append(h.subcommands, subcommand{sub[1], sub[2]})
			}
		case strings.HasSuffix(section, "Flags") && flag != nil:
			h.options = append(h.options, option{flag[1], flag[2], flag[3], flag[4]})
		default:
			return h, fmt.Errorf("%s --help has a line of unknown form under %s: %q", strings.Join(command, " "), section, line)
		}
	}
	return h, nil
}
