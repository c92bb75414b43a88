// Command dsssched schedules the seeds of coverage-guided fuzzers by how much
// their coverage differs.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/dsssched/dsssched/daemon/internal/safetext"
)

func main() {
	if err := newRootCommand().Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "dsssched:", safetext.Message(err.Error()))
		os.Exit(1)
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "dsssched",
		Short:         "Schedule a fuzzer's seeds by how much their coverage differs",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(corpusCommands()...)
	root.AddCommand(newAFLCommand())
	return root
}
