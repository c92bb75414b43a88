package main

import "github.com/spf13/cobra"

// addHelpCommands adds cobra's own commands early, to give them examples like the rest.
func addHelpCommands(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Example = "  dsssched help afl patch"
		case "completion":
			cmd.Example = "  dsssched completion bash > ~/.local/share/bash-completion/completions/dsssched"
			for _, shell := range cmd.Commands() {
				shell.Example = "  dsssched completion " + shell.Name()
			}
		}
	}
}
