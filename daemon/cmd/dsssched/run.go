package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dsssched/dsssched/daemon/internal/afl"
	"github.com/dsssched/dsssched/daemon/internal/places"
	"github.com/dsssched/dsssched/daemon/internal/runner"
	"github.com/dsssched/dsssched/daemon/internal/safetext"
	"github.com/dsssched/dsssched/daemon/internal/status"
	"github.com/dsssched/dsssched/shmproto"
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
			var settings []string
			cmd.Flags().Visit(func(flag *pflag.Flag) {
				if flag.Name != "socket" {
					settings = append(settings, "--"+flag.Name+"="+flag.Value.String())
				}
			})
			return run(cmd.Context(), &flags, settings, command)
		},
	}
	flags.add(cmd, ".dsssched in the fuzzer's output folder")
	cmd.Flags().SetInterspersed(false)
	return cmd
}

// run passes settings, the flags that the user gave, on to any daemon that it starts.
func run(ctx context.Context, flags *daemonFlags, settings, command []string) error {
	fuzzer := exec.Command(command[0], command[1:]...)
	if fuzzer.Err == nil {
		_, fuzzer.Err = exec.LookPath(fuzzer.Path)
	}
	if fuzzer.Err != nil {
		return fmt.Errorf("cannot run the fuzzer: %w; install it (Debian and Ubuntu have afl++), or give its path", fuzzer.Err)
	}
	environment, err := afl.Environment(command, os.Environ())
	if err != nil {
		return err
	}
	keeper, mayReplace, err := newKeeper(flags, settings, command)
	if err != nil {
		return err
	}
	fuzzer.Env = append(flags.cluster.withoutLogin(environment), shmproto.SocketVariable+"="+keeper.Socket)

	own, err := keeper.Ensure(ctx)
	if err != nil {
		return err
	}
	summary := runner.Summary{}
	summary.Before, _, _ = status.Query(ctx, keeper.Socket) // a stopped daemon must not keep the fuzzer from starting
	announce(keeper.Socket, own, settings, summary.Before)
	announceCluster(ctx, keeper.Socket, summary.Before)
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	if mayReplace = mayReplace || own; mayReplace {
		go keeper.Watch(watching)
	}

	began := time.Now()
	ended, err := runner.RunFuzzer(fuzzer)
	summary.Elapsed = time.Since(began)
	stopWatching()
	if err != nil {
		_, _, _ = keeper.Stop()
		return fmt.Errorf("cannot run the fuzzer: %w", err)
	}
	summarize(ctx, keeper, mayReplace, &summary, fuzzer.Process.Pid, ended == 0)
	if ended != 0 {
		return runner.Ended(ended)
	}
	return nil
}

// newKeeper also reports whether the socket is run's own choice. A daemon that the
// user started elsewhere is the user's to restart.
func newKeeper(flags *daemonFlags, settings, command []string) (keeper *runner.Keeper, private bool, err error) {
	output, err := runner.OutputOf(command)
	if err != nil {
		return nil, false, err
	}
	environment, err := flags.cluster.daemonEnvironment()
	if err != nil {
		return nil, false, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, false, err
	}
	state, err := stateFolder(cmp.Or(flags.state, output.State(), noState), "")
	if err != nil {
		return nil, false, err
	}
	socket, err := places.NamedSocket(flags.socket)
	if private = socket == ""; private && err == nil {
		socket, err = places.RunSocket(cmp.Or(state, output.Folder, fmt.Sprint(os.Getpid())))
	}
	fresh := flags.state == "" && output.StartsAfresh()
	keeper = &runner.Keeper{Socket: socket, Command: func(first bool) *exec.Cmd {
		arguments := append([]string{"serve"}, settings...)
		daemon := exec.Command(self, append(arguments, "--socket="+socket, "--state="+cmp.Or(state, noState), fmt.Sprint("--fresh=", fresh && first))...)
		daemon.Env = environment
		return daemon
	}}
	if state != "" {
		keeper.LogPath = filepath.Join(state, "daemon.log")
	}
	return keeper, private, err
}

func announce(socket string, own bool, settings []string, daemon *status.Document) {
	if !own {
		say("joining the daemon at %s", socket)
		for _, setting := range settings {
			flag, _, _ := strings.Cut(setting, "=") // the value may hold a password
			say("that daemon keeps its own settings, so %s has no effect", flag)
		}
	}
	if daemon != nil && daemon.Page != "" {
		say("the live page is at %s", daemon.Page)
	}
}

// summarize stops the run's daemon and prints what it did. Nothing that goes wrong
// here may change the exit status, which is the fuzzer's.
func summarize(ctx context.Context, keeper *runner.Keeper, mayReplace bool, summary *runner.Summary, fuzzer int, succeeded bool) {
	var err, stopErr error
	if summary.After, err = runner.FinalStatus(ctx, keeper.Socket, fuzzer); err != nil && mayReplace {
		// The run that owned the daemon may have just ended too; the counts are in its state.
		if _, err = keeper.Ensure(ctx); err == nil {
			summary.After, err = runner.FinalStatus(ctx, keeper.Socket, fuzzer)
		}
	}
	summary.CPU, summary.Deaths, stopErr = keeper.Stop()
	switch {
	case err != nil:
		say("no summary: %v", err)
	case succeeded || summary.Attached(): // otherwise the fuzzer's own error says it all
		fmt.Fprint(os.Stderr, summary.Text())
	}
	if stopErr != nil {
		say("%v", stopErr)
	}
}

func say(format string, values ...any) {
	fmt.Fprintln(os.Stderr, "dsssched:", safetext.Message(fmt.Sprintf(format, values...)))
}
