package main

import "github.com/spf13/cobra"

// corpusCommands returns the commands that work on a folder and need no daemon.
func corpusCommands() []*cobra.Command { return nil }
