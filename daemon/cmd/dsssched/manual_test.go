package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dsssched/dsssched/testdata/testenv"
)

// manual returns the text of each page by its path.
func manual(t *testing.T) map[string]string {
	t.Helper()
	pages := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		paths, err := filepath.Glob(testenv.Path(pattern))
		if len(paths) == 0 {
			t.Fatalf("no page is at %s: %v", pattern, err)
		}
		for _, path := range paths {
			text, err := os.ReadFile(path)
			testenv.Must(t, err)
			pages[path] = string(text)
		}
	}
	return pages
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	code := regexp.MustCompile("(?s)```.*?```")
	link := regexp.MustCompile(`\]\(([^):#\s]*)#?([^):\s]*)\)`)
	heading := regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation := regexp.MustCompile(`[^\w -]`)
	pages := manual(t)
	for path, text := range pages {
		for _, found := range link.FindAllStringSubmatch(code.ReplaceAllString(text, ""), -1) {
			target, anchor := path, found[2]
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(path), found[1])
			}
			anchors := []string{""}
			for _, title := range heading.FindAllStringSubmatch(code.ReplaceAllString(pages[target], ""), -1) {
				words := punctuation.ReplaceAllString(strings.ToLower(title[1]), "")
				anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
			}
			if _, err := os.Stat(target); err != nil || !slices.Contains(anchors, anchor) {
				t.Errorf("%s: %s leads nowhere", path, found[0])
			}
		}
	}
}

func TestTheManualNamesEveryFlag(t *testing.T) {
	named := map[string]bool{}
	for _, text := range manual(t) {
		for _, flag := range regexp.MustCompile(`--[\w-]+`).FindAllString(text, -1) {
			named[flag] = true
		}
	}
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden && !named["--"+flag.Name] {
				t.Errorf("no page names %s --%s", cmd.CommandPath(), flag.Name)
			}
		})
		for _, child := range cmd.Commands() {
			if child.Name() != "completion" { // cobra's own
				visit(child)
			}
		}
	}
	visit(newRootCommand())
}

func TestFlagTablesAreCurrent(t *testing.T) { testenv.ExpectFlagTables(t, newRootCommand()) }

func TestHelpLeadsWithFuzz(t *testing.T) {
	_, commands, _ := strings.Cut(newRootCommand().UsageString(), "Available Commands:")
	if !strings.HasPrefix(strings.TrimSpace(commands), "fuzz ") {
		t.Errorf("the commands are:%s", commands)
	}
}
