package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/dsssched/dsssched/clients/internal/sidecar"
)

func newRunCommand(daemonFlags DaemonFlags) *cobra.Command {
	var describe func() (Daemon, []string, error)
	cmd := &cobra.Command{
		Use:   "run [flags] -- FUZZER [its arguments]",
		Short: "Run a fuzzer under the scheduler",
		Long: `Run starts a daemon, runs the fuzzer with its own screen, signals and exit status,
and ends with a summary. Runs with the same output folder share one daemon. If a
daemon already serves --socket or DSSSCHED_SOCKET, run joins it.`,
		Example: `  dsssched run -- afl-fuzz -i seeds -o out -- ./target @@
  dsssched run --policy max/norm --pick-log picks.jsonl -- dssfuzz -i seeds -o out -- ./target`,
		RunE: func(cmd *cobra.Command, command []string) error {
			if len(command) == 0 {
				return errors.New("no fuzzer to run; try `dsssched run -- afl-fuzz -i seeds -o out -- ./target @@`")
			}
			daemon, environ, err := describe()
			if err != nil {
				return err
			}
			return sidecar.Run(cmd.Context(), daemon, command, environ)
		},
	}
	describe = daemonFlags(cmd, ".dsssched in the fuzzer's output folder")
	cmd.Flags().SetInterspersed(false)
	return cmd
}
