package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// invocation matches dsssched's arguments in a line of shell.
var invocation = regexp.MustCompile(`(?m)(?:^| |\()dsssched ([^\n)&|>#]*)`)

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example of itself", cmd.CommandPath())
		}
		for _, example := range invocation.FindAllStringSubmatch(cmd.Example, -1) {
			found, args, err := newRootCommand().Find(strings.Fields(example[1]))
			if err == nil {
				err = found.ParseFlags(args)
			}
			if err == nil {
				err = found.ValidateArgs(found.Flags().Args())
			}
			if err != nil {
				t.Errorf("%s: %v", example[0], err)
			}
		}
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(newRootCommand())
}
