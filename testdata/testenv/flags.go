package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// flagTable matches a table of flags in the manual. Its heading names a command, and may go on with
// "and" or "but not" and another command of the program, so that shared flags are listed once.
var flagTable = regexp.MustCompile(`(?m)^<!-- flags of (\w+) ?(\w*)(?: (and|but not) (\w+))? -->\n(?:\|.*\n)*`)

// ExpectFlagTables compares the manual's tables of a program's flags with its help texts, from which
// they are generated. Under DSSSCHED_WRITE_DOCS, which `make generate` sets, it rewrites them.
func ExpectFlagTables(t *testing.T, root *cobra.Command) {
	t.Helper()
	pages, err := filepath.Glob(Path("docs", "reference", "*.md"))
	Must(t, err)
	tables := 0
	for _, page := range pages {
		text, err := os.ReadFile(page)
		Must(t, err)
		current := flagTable.ReplaceAllStringFunc(string(text), func(table string) string {
			match := flagTable.FindStringSubmatch(table)
			if match[1] != root.Name() {
				return table
			}
			tables++
			heading, _, _ := strings.Cut(table, "\n")
			return heading + "\n" + tabulate(chooseFlags(t, root, match[2], match[3], match[4]))
		})
		switch {
		case current == string(text):
		case os.Getenv("DSSSCHED_WRITE_DOCS") != "":
			Must(t, os.WriteFile(page, []byte(current), 0o644))
		default:
			t.Errorf("a table of flags in %s differs from the help of %s; run `make generate`", page, root.Name())
		}
	}
	if tables == 0 {
		t.Errorf("no page has a table of the flags of %s", root.Name())
	}
}

func chooseFlags(t *testing.T, root *cobra.Command, command, conjunction, other string) []*pflag.Flag {
	flagsOf := func(name string) (flags []*pflag.Flag) {
		cmd, _, err := root.Find(strings.Fields(name))
		Must(t, err)
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { flags = append(flags, flag) })
		return flags
	}
	others := flagsOf(other)
	return slices.DeleteFunc(flagsOf(command), func(flag *pflag.Flag) bool {
		isShared := slices.ContainsFunc(others, func(f *pflag.Flag) bool { return f.Name == flag.Name })
		return flag.Hidden || (conjunction == "and" && !isShared) || (conjunction == "but not" && isShared)
	})
}

func tabulate(flags []*pflag.Flag) string {
	escape := strings.NewReplacer("|", `\|`, "$", `\$`, "<", `\<`, "*", `\*`).Replace
	table := "| Flag | Meaning |\n| --- | --- |\n"
	for _, flag := range flags {
		alone := pflag.NewFlagSet("", pflag.ContinueOnError)
		alone.AddFlag(flag)
		form, meaning, _ := strings.Cut(strings.TrimSpace(alone.FlagUsages()), "   ")
		table += fmt.Sprintf("| `%s` | %s |\n", escape(form), escape(strings.TrimSpace(meaning)))
	}
	return table
}
