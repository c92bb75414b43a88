// Command dsssched schedules the seeds of coverage-guided fuzzers by how much
// their coverage differs.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/dsssched/dsssched/asm"
	"github.com/dsssched/dsssched/clients/cli"
	"github.com/dsssched/dsssched/clients/program"
	"github.com/dsssched/dsssched/daemon/internal/server"
	"github.com/dsssched/dsssched/daemon/internal/store"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

func main() {
	err := program.Execute(context.Background(), newRootCommand())
	if err == nil {
		return
	}
	if status, mimicked := cli.MimicFuzzer(err); mimicked {
		os.Exit(status)
	}
	fmt.Fprintln(os.Stderr, "dsssched:", safetext.Message(err.Error()))
	os.Exit(exitStatus(err))
}

func exitStatus(err error) int {
	if errors.Is(err, server.ErrSocketInUse) || errors.Is(err, store.ErrInUse) {
		return cli.ExitContested
	}
	return cli.ExitStatus(err)
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "dsssched",
		Short: "Schedule a fuzzer's seeds by how much their coverage differs",
		Long: `Schedule a fuzzer's seeds by how much their coverage differs.

To measure whether that helps on your target: dssbench --seeds corpus -- ./target @@`,
		Example: `  dsssched run -- afl-fuzz -i seeds -o out -- ./target @@
  dsssched status
  dsssched triage --inputs out -- ./target.asan @@`,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			program.NoteRepeats(cmd, os.Args[1:])
			return asm.OverrideError()
		},
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see `%s --help`)", err, cmd.CommandPath())
	})
	root.AddCommand(cli.Commands(sidecarFlags)...)
	root.AddCommand(newServeCommand(), newStatusCommand(), newCampaignsCommand())
	addHelpCommands(root)
	return root
}
