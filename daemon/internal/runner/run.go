package runner

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/daemon/internal/afl"
	"github.com/dsssched/dsssched/daemon/internal/aflout"
	"github.com/dsssched/dsssched/daemon/internal/safetext"
	"github.com/dsssched/dsssched/daemon/internal/status"
)

// Say prints a line for the user on standard error.
func Say(line string) { fmt.Fprintln(os.Stderr, "dsssched:", safetext.Message(line)) }

// Run is `dsssched run`: it runs a fuzzer's command in the foreground, in the given
// environment and beside a daemon, and ends with a summary. If the fuzzer does not
// succeed the error is an Ended. Once the fuzzer has started, nothing else is an error.
func Run(ctx context.Context, daemon Daemon, words, environ []string) error {
	if _, err := exec.LookPath(words[0]); err != nil {
		return fmt.Errorf("cannot run the fuzzer: %w; install it (Debian and Ubuntu have afl++), or give its path", err)
	}
	command := afl.ParseCommand(words)
	if err := refuseLibFuzzer(words, command.Target); err != nil {
		return err
	}
	env, err := command.Environment(environ, Say)
	if err != nil {
		return err
	}
	daemon.Output = command.Output()
	daemon.Fresh = startsAfresh(&command, environ)
	keeper, err := Keep(ctx, daemon, Say)
	if err != nil {
		return err
	}
	monitor := newMonitor(keeper)

	cmd := exec.Command(words[0], words[1:]...)
	cmd.Env = append(env, keeper.Setting())
	signals := catchSignals()
	fuzzer, err := startForeground(cmd, Say)
	if err != nil {
		keeper.Close(ctx)
		return fmt.Errorf("cannot run the fuzzer: %w", err)
	}
	stopMonitor := background(ctx, monitor.watch)
	ended := fuzzer.wait(signals)
	stopMonitor()

	closing, cancel := hurriedBy(ctx, signals)
	defer cancel()
	summary := keeper.Close(closing, append(monitor.fuzzers, cmd.Process.Pid)...)
	// If a fuzzer fails before it attaches, its own error says it all.
	if attached := monitor.attached(summary.After); summary.After != nil && (attached || ended == 0) {
		printSummary(summary, attached, &command)
	}
	if ended != 0 {
		return Ended(ended)
	}
	return nil
}

// startsAfresh reports whether the fuzzer will replace every queue in its output folder.
func startsAfresh(command *afl.Command, environ []string) bool {
	isOther := func(fuzzer aflout.Instance) bool { return fuzzer.Name != command.Instance() }
	return command.ReplacesQueue(environ) && !slices.ContainsFunc(aflout.Instances(command.Output()), isOther)
}

// refuseLibFuzzer looks at the first word of each command. A libFuzzer binary does its own
// fuzzing, so it can be neither our fuzzer nor its target.
func refuseLibFuzzer(commands ...[]string) error {
	for _, command := range commands {
		// Any other fault of a target is its fuzzer's to name.
		program, err := forkserver.Inspect(forkserver.Options{Command: command})
		if err == nil && program.LibFuzzer && !program.Instrumented {
			return fmt.Errorf("%s is linked with libFuzzer, which takes no scheduler; build the same harness with "+
				"`afl-clang-fast -fsanitize=fuzzer`, and run `dsssched run -- afl-fuzz -i seeds -o out -- PROGRAM`", command[0])
		}
	}
	return nil
}

// hurriedBy returns a context that ends soon after a signal that asks for that. The delay
// is enough for a healthy daemon's last save.
func hurriedBy(ctx context.Context, signals <-chan os.Signal) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		for {
			select {
			case s := <-signals:
				if asksToEnd(s) {
					time.AfterFunc(2*time.Second, cancel)
				}
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx, cancel
}

func printSummary(summary *Summary, attached bool, command *afl.Command) {
	var lines []string
	if attached {
		campaigns := summary.Campaigns()
		for i := range campaigns {
			lines = append(lines, summary.campaignLines(&campaigns[i], time.Now())...)
		}
		if slices.ContainsFunc(campaigns, func(c status.Campaign) bool { return c.Crashes > 0 }) {
			lines = append(lines, "to sort the crashes into bugs: "+triageCommand(command))
		}
	} else {
		lines = append(lines, "the fuzzer never attached, so nothing was scheduled; "+attachRemedy)
	}
	for _, line := range append(lines, summary.DaemonLines()...) {
		Say(line)
	}
}

func triageCommand(command *afl.Command) string {
	if command.Output() == "" || len(command.Target) == 0 {
		return "dsssched triage --inputs OUTPUT -- TARGET"
	}
	return safetext.Command("dsssched", "triage", "--inputs", command.Output(), "--") + " " + safetext.Command(command.Target...)
}
