package main

import "github.com/spf13/cobra"

// fuzzingCommands are those that start fuzzers.
func fuzzingCommands() []*cobra.Command { return []*cobra.Command{newRunCommand()} }
