package sidecar

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/term"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/internal/aflfuzz"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

// Say prints a line for the user on standard error.
func Say(line string) { fmt.Fprintln(os.Stderr, "dsssched:", safetext.Message(line)) }

// run is the state of one `dsssched run`.
type run struct {
	daemon  Daemon
	command aflfuzz.Command
	keeper  *Keeper
	monitor *monitor
	// screenIsTaken says that the fuzzer is drawing on the terminal that we print to.
	screenIsTaken atomic.Bool
	// firstSocket is the one that the fuzzer was told of, and early is what the daemon
	// there did before the run moved to another. See hidden.go.
	firstSocket string
	early       *Summary
}

// Run is `dsssched run`: it runs a fuzzer's command in the foreground, in the given
// environment and beside a daemon, and ends with a summary. If the fuzzer does not
// succeed the error is an Ended. Once the fuzzer has started, nothing else is an error.
func Run(ctx context.Context, daemon Daemon, words, environ []string) error {
	if _, err := exec.LookPath(words[0]); err != nil {
		return fmt.Errorf("cannot run the fuzzer: %w; install it (Debian and Ubuntu have afl++), or give its path", err)
	}
	r := &run{daemon: daemon, command: aflfuzz.ParseCommand(words)}
	if err := refuseLibFuzzer(words, r.command.Target); err != nil {
		return err
	}
	env, err := r.command.Environment(environ, Say)
	if err != nil {
		return err
	}
	if err := r.keep(ctx, r.command.Output(), startsAfresh(&r.command, environ)); err != nil {
		return err
	}
	r.firstSocket = r.keeper.Socket()

	cmd := exec.Command(words[0], words[1:]...)
	cmd.Env = append(env, r.keeper.Setting())
	signals := catchSignals()
	fuzzer, err := startForeground(cmd, r.say)
	if err != nil {
		r.keeper.Close(ctx)
		return fmt.Errorf("cannot run the fuzzer: %w", err)
	}
	r.screenIsTaken.Store(term.IsTerminal(int(os.Stderr.Fd())))
	stopWatching := background(ctx, func(ctx context.Context) { r.watch(ctx, cmd.Process.Pid) })
	ended := fuzzer.wait(signals)
	stopWatching()
	r.screenIsTaken.Store(false)

	closing, cancel := hurriedBy(ctx, signals)
	defer cancel()
	r.finish(closing, cmd.Process.Pid, ended == 0)
	if ended != 0 {
		return Ended(ended)
	}
	return nil
}

// say starts a clean line below afl-fuzz's screen, which leaves the cursor at its last corner.
func (r *run) say(line string) {
	if r.screenIsTaken.Load() {
		fmt.Fprint(os.Stderr, "\n\x1b[J")
	}
	Say(line)
}

// keep sees to a daemon for the given output folder.
func (r *run) keep(ctx context.Context, output string, fresh bool) error {
	daemon := r.daemon
	daemon.Output = output
	daemon.Fresh = fresh
	keeper, err := Keep(ctx, daemon, r.say)
	if err != nil {
		return err
	}
	r.keeper = keeper
	r.monitor = newMonitor(keeper)
	return nil
}

// watch follows the command with the given process id until ctx ends.
func (r *run) watch(ctx context.Context, pid int) {
	search := r.searchIfHidden(pid)
	pause := monitorPause
	if search != nil {
		pause = shortPause // the sooner it is found, the less there is to hand over
	}
	for lastLook := time.Now(); sleep(ctx, pause); pause = min(pause*5/4, monitorPause) {
		if search != nil && (r.moveToFuzzer(ctx, search) || len(r.monitor.fuzzers) > 0) {
			search = nil
		}
		if time.Since(lastLook) >= monitorPause {
			lastLook = time.Now()
			r.linkSockets()
			r.monitor.look(ctx)
		}
	}
}

// finish stops the run's daemon and prints what it did.
func (r *run) finish(ctx context.Context, pid int, succeeded bool) {
	summary := r.keeper.Close(ctx, append(r.monitor.fuzzers, pid)...)
	r.leaveFuzzer()
	attached := r.monitor.attached(summary.After)
	if !attached && r.early != nil && len(r.early.Campaigns()) > 0 {
		summary = r.early
		attached = true
	}
	if summary.After == nil || !attached && !succeeded { // the fuzzer's own error says it all
		return
	}
	lines := []string{"the fuzzer never attached, so nothing was scheduled; " + attachRemedy}
	if attached {
		lines = r.fuzzingLines(summary)
	}
	for _, line := range append(lines, summary.DaemonLines()...) {
		Say(line)
	}
}

func (r *run) fuzzingLines(summary *Summary) (lines []string) {
	crashed := false
	for _, c := range summary.Campaigns() {
		lines = append(lines, summary.campaignLines(&c, time.Now())...)
		crashed = crashed || c.Crashes > 0
	}
	if crashed {
		lines = append(lines, "to sort the crashes into bugs: "+triageCommand(&r.command))
	}
	if r.command.Output() == "" && r.daemon.State == "" && summary.After.State == "" {
		lines = append(lines, "no history was kept, because the fuzzer names no output folder; name a folder with --state")
	}
	return lines
}

// startsAfresh reports whether the fuzzer will replace every queue in its output folder.
func startsAfresh(command *aflfuzz.Command, environ []string) bool {
	isOther := func(fuzzer afl.Instance) bool { return fuzzer.Name != command.Instance() }
	return command.ReplacesQueue(environ) && !slices.ContainsFunc(afl.Instances(command.Output()), isOther)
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

func triageCommand(command *aflfuzz.Command) string {
	if command.Output() == "" || len(command.Target) == 0 {
		return "dsssched triage --inputs OUTPUT -- TARGET"
	}
	return safetext.Command("dsssched", "triage", "--inputs", command.Output(), "--") + " " + safetext.Command(command.Target...)
}
