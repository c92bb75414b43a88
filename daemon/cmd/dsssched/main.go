// Command dsssched runs fuzzing campaigns, schedules their seeds, and sorts their
// crashes into bugs.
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

// The help lists the commands as they are added, which puts fuzz first.
func init() { cobra.EnableCommandSorting = false }

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "dsssched",
		Short: "Fuzz a program on every core, and sort what it finds into bugs",
		Long: `Fuzz a program on every core, and sort what it finds into bugs.

Start with fuzz, which runs a whole campaign. The other commands are its parts.`,
		Example: `  dsssched fuzz --corpus corpus --output out --time 1h -- ./target @@
  dsssched triage --inputs out      # after a fix: is the bug gone?
  dsssched coverage --inputs out    # what was never reached, and why?
  dsssched run -- afl-fuzz -i seeds -o out -- ./target @@    # steer your own set-up`,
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
	root.AddCommand(newStatusCommand(), newServeCommand(), newCampaignsCommand())
	addHelpCommands(root)
	return root
}
