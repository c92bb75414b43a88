package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dsssched/dsssched/daemon/internal/runner"
)

func newRunCommand() *cobra.Command {
	var flags daemonFlags
	cmd := &cobra.Command{
		Use:   "run [flags] -- FUZZER [its arguments]",
		Short: "Run a fuzzer under the scheduler",
		Long: `Run starts a daemon, runs the fuzzer with its own screen, signals and exit status, and ends with a summary.
Runs with the same output folder share one daemon. If a daemon already serves --socket or DSSSCHED_SOCKET, run joins it.`,
		Example: `  dsssched run -- afl-fuzz -i seeds -o out -- ./target @@
  dsssched run --policy max/norm --pick-log picks.jsonl -- dssfuzz -i seeds -o out -- ./target`,
		RunE: func(cmd *cobra.Command, command []string) error {
			if len(command) == 0 {
				return errors.New("no fuzzer to run; try `dsssched run -- afl-fuzz -i seeds -o out -- ./target @@`")
			}
			daemon, environ, err := flags.forRunner(cmd)
			if err != nil {
				return err
			}
			return runner.Run(cmd.Context(), daemon, command, environ)
		},
	}
	flags.add(cmd, ".dsssched in the fuzzer's output folder")
	cmd.Flags().SetInterspersed(false)
	return cmd
}

// forRunner describes the daemon that a command's flags ask for, and returns the
// environment for its fuzzers. Of the command's flags the daemon gets those that serve has.
func (f *daemonFlags) forRunner(cmd *cobra.Command) (daemon runner.Daemon, environ []string, err error) {
	daemon = runner.Daemon{Socket: f.socket, State: f.state}
	serveFlags := newServeCommand().Flags()
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Name != "socket" && flag.Name != "state" && serveFlags.Lookup(flag.Name) != nil {
			daemon.Flags = append(daemon.Flags, "--"+flag.Name+"="+flag.Value.String())
		}
	})
	daemon.Environment, err = f.cluster.daemonEnvironment()
	return daemon, f.cluster.withoutLogin(os.Environ()), err
}
