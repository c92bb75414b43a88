// Package cli holds the commands of dsssched that run fuzzers and targets, and the flag
// values that all commands share. A command here reads its flags, calls a package of
// clients/internal, and words the result.
package cli

import (
	"context"
	"errors"
	"os/signal"

	"github.com/spf13/cobra"

	"github.com/dsssched/dsssched/clients/internal/launch"
	"github.com/dsssched/dsssched/clients/internal/sidecar"
	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/clients/program"
)

// Daemon describes the daemon that a command starts beside its fuzzers.
type Daemon = sidecar.Daemon

// DaemonFailure is how such a daemon tells the command of its error.
type DaemonFailure = sidecar.Failure

// DaemonFlags declares the daemon's flags on a command. Once those are parsed, the result
// describes the daemon that they ask for, and gives the environment for its fuzzers.
type DaemonFlags func(cmd *cobra.Command, defaultState string) func() (daemon Daemon, environ []string, err error)

// Commands returns every command but the daemon's own, in the order of the help.
func Commands(daemon DaemonFlags) []*cobra.Command {
	return []*cobra.Command{
		newFuzzCommand(daemon),
		newTriageCommand(),
		newCoverageCommand(),
		newRunCommand(daemon),
		newCminCommand(),
		newRankCommand(),
		newExplainCommand(),
		newAFLCommand(),
	}
}

// untilSignal returns a context that ends at the first signal to stop. A second one ends the process at once.
func untilSignal(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(cmd.Context(), program.Endings()...)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// ExitContested is the exit status of a daemon whose socket or state another holds.
const ExitContested = sidecar.ExitContested

// MimicFuzzer ends as the fuzzer under `run` has, if that is what err stands for: it dies of
// the same signal, or returns the same exit status.
func MimicFuzzer(err error) (status int, mimicked bool) {
	if fuzzer, ended := errors.AsType[sidecar.Ended](err); ended {
		return fuzzer.Mimic(), true
	}
	return 0, false
}

// ExitStatus returns the exit status for a command's error.
func ExitStatus(err error) int {
	if _, foundBugs := errors.AsType[triage.Findings](err); foundBugs {
		return triage.ExitFindings
	}
	if _, unreached := errors.AsType[launch.Unreached](err); unreached {
		return launch.ExitUnreached
	}
	return 1
}
