package main

import "github.com/spf13/cobra"

func newAFLCommand() *cobra.Command {
	return &cobra.Command{Use: "afl", Short: "Attach AFL and AFL++"}
}
