// Command dsssched schedules the seeds of coverage-guided fuzzers by how much
// their coverage differs.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/dsssched/dsssched/asm"
	"github.com/dsssched/dsssched/daemon/internal/cli"
	"github.com/dsssched/dsssched/daemon/internal/runner"
	"github.com/dsssched/dsssched/daemon/internal/safetext"
	"github.com/dsssched/dsssched/daemon/internal/server"
	"github.com/dsssched/dsssched/daemon/internal/store"
	"github.com/dsssched/dsssched/daemon/internal/triage"
)

// version is set by the linker in a packaged build.
var version string

func main() {
	err := newRootCommand().Execute()
	if err == nil {
		return
	}
	if fuzzer := runner.Ended(0); errors.As(err, &fuzzer) {
		os.Exit(fuzzer.Mimic())
	}
	fmt.Fprintln(os.Stderr, "dsssched:", safetext.Message(err.Error()))
	os.Exit(exitStatus(err))
}

func exitStatus(err error) int {
	if _, foundBugs := errors.AsType[triage.NewBugs](err); foundBugs {
		return triage.ExitNewBugs
	}
	if errors.Is(err, server.ErrSocketInUse) || errors.Is(err, store.ErrInUse) {
		return runner.ExitContested
	}
	return 1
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
		Version: programVersion(),
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			cli.NoteRepeats(cmd, os.Args[1:])
			return asm.OverrideError()
		},
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see `%s --help`)", err, cmd.CommandPath())
	})
	root.AddCommand(fuzzingCommands()...)
	root.AddCommand(newServeCommand(), newStatusCommand(), newCampaignsCommand(), newAFLCommand())
	root.AddCommand(corpusCommands()...)
	root.AddCommand(newTriageCommand())
	addHelpCommands(root)
	return root
}

func programVersion() string {
	if info, known := debug.ReadBuildInfo(); version == "" && known {
		return info.Main.Version
	}
	return version
}
