package sidecar

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"sync/atomic"
	"time"

	"golang.org/x/term"

	"github.com/dsssched/dsssched/clients/binary"
	"github.com/dsssched/dsssched/clients/internal/aflfuzz"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/places"
	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/shmproto/status"
)

// Say prints a line for the user on standard error.
func Say(line string) { fmt.Fprintln(os.Stderr, "dsssched:", safetext.Message(line)) }

// run is the state of one `dsssched run`.
type run struct {
	daemon  Daemon
	command aflfuzz.Command
	door    *door    // nil if the daemon was known before the fuzzer started
	keeper  *Keeper  // nil until the daemon is known
	monitor *monitor // likewise
	// screenIsTaken says that the fuzzer is drawing on the terminal that we print to.
	screenIsTaken atomic.Bool
}

// Run is `dsssched run`: it runs a fuzzer's command in the foreground, in the given
// environment and beside a daemon, and ends with a summary. If the fuzzer does not
// succeed the error is an Ended. Once the fuzzer has started, nothing else is an error.
func Run(ctx context.Context, daemon Daemon, words, environ []string) error {
	if _, err := exec.LookPath(words[0]); err != nil {
		return fmt.Errorf("cannot run the fuzzer: %w; install it (Debian and Ubuntu have afl++), or give its path", err)
	}
	r := &run{daemon: daemon, command: aflfuzz.ParseCommand(words)}
	if err := refuseLibFuzzer(words[0], r.command.Target); err != nil {
		return err
	}
	env, err := r.command.Environment(environ, Say)
	if err != nil {
		return err
	}
	socket, err := r.prepare(ctx, environ)
	if err != nil {
		return err
	}

	cmd := exec.Command(words[0], words[1:]...)
	cmd.Env = append(env, shmproto.SocketVariable+"="+socket)
	signals := catchSignals()
	fuzzer, err := startForeground(cmd, r.say)
	if err != nil {
		r.finish(ctx, 0, false)
		return fmt.Errorf("cannot run the fuzzer: %w", err)
	}
	r.screenIsTaken.Store(term.IsTerminal(int(os.Stderr.Fd())))
	stopWatching := background(ctx, r.watch)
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

// prepare returns the socket for the fuzzer. Where the daemon is known it comes first, so that
// its errors stop the run.
func (r *run) prepare(ctx context.Context, environ []string) (socket string, err error) {
	named, err := places.NamedSocket(r.daemon.Socket)
	switch {
	case err != nil:
		return "", err
	case len(r.command.Wrapper) == 0 && r.command.Output() != "":
		r.daemon.Output = r.command.Output()
		r.daemon.Fresh = r.command.StartsAfresh(environ)
	case r.daemon.State == "" && !isUsersDaemon(ctx, named):
		if err := r.daemon.CheckFlags(); err != nil {
			return "", err
		}
		if r.door, err = openDoor(); err != nil {
			return "", err
		}
		return r.door.path, nil
	}
	if err := r.keep(ctx); err != nil {
		return "", err
	}
	return r.keeper.Socket(), nil
}

// isUsersDaemon reports whether a `dsssched serve` listens, which has a state of its own.
func isUsersDaemon(ctx context.Context, socket string) bool {
	if socket == "" || !status.Listening(ctx, socket) {
		return false
	}
	document, _, err := status.Query(ctx, socket)
	return err != nil || !document.Sidecar
}

func (r *run) keep(ctx context.Context) (err error) {
	if r.keeper, err = Keep(ctx, r.daemon, r.say); err == nil {
		r.monitor = newMonitor(r.keeper)
	}
	return err
}

// watch follows the fuzzer until ctx ends.
func (r *run) watch(ctx context.Context) {
	if r.door != nil {
		r.admitFuzzer(ctx)
	}
	for r.keeper != nil && sleep(ctx, monitorPause) {
		if r.door != nil {
			r.door.leadTo(r.keeper.Socket())
		}
		r.monitor.look(ctx)
	}
}

// admitFuzzer waits at the door, and sees to the daemon of the first fuzzer's output folder.
func (r *run) admitFuzzer(ctx context.Context) {
	overdue := time.AfterFunc(attachPatience, func() { r.say(notAttached) })
	for warned := false; r.keeper == nil; {
		conn, hello := r.door.awaitFuzzer(ctx)
		if overdue.Stop(); conn == nil {
			return
		}
		command, environ := aflfuzz.CommandOf(conn.PeerPID())
		r.command.Target = command.Target
		r.daemon.Output = cmp.Or(hello.Output, command.Output())
		r.daemon.Fresh = command.StartsAfresh(environ)
		if err := r.keep(context.WithoutCancel(ctx)); err == nil { // Close ends the keeper
			r.monitor.fuzzers = append(r.monitor.fuzzers, conn.PeerPID())
			r.door.leadTo(r.keeper.Socket())
			_ = status.HandOver(ctx, r.keeper.Socket(), conn, hello) // or else the fuzzer connects again
		} else {
			if !warned {
				r.say(fmt.Sprint("warning: fuzzing goes on unsteered, because no daemon starts: ", err))
			}
			warned = true
		}
		_ = conn.Close()
		if r.keeper == nil {
			sleep(ctx, absencePatience)
		}
	}
}

// finish stops the run's daemon and prints what it did.
func (r *run) finish(ctx context.Context, pid int, succeeded bool) {
	if r.door != nil {
		r.door.close()
	}
	if r.command.Fuzzer.Kind() == aflfuzz.Unknown && r.daemon.Output != "" {
		aflfuzz.PreventFastResume(r.daemon.Output)
	}
	summary := &Summary{}
	if r.keeper != nil {
		if summary = r.keeper.Close(ctx, append(r.monitor.fuzzers, pid)...); summary.After == nil {
			return // the keeper has said why
		}
	}
	var lines []string
	switch {
	case r.keeper != nil && r.monitor.attached(summary.After):
		lines = r.fuzzingLines(summary)
	case succeeded:
		lines = []string{"the fuzzer never attached, so nothing was scheduled; " + attachRemedy}
	default:
		return // the fuzzer's own error says it all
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
		r.daemon.Output = cmp.Or(r.daemon.Output, string(c.Output))
	}
	if crashed {
		lines = append(lines, "to sort the crashes into bugs: "+triageCommand(r.daemon.Output, r.command.Target))
	}
	if r.daemon.Output == "" && r.daemon.State == "" && summary.After.State == "" {
		lines = append(lines, "no history was kept, because the fuzzer names no output folder; "+
			"name a folder with --state")
	}
	return lines
}

// refuseLibFuzzer refuses a libFuzzer binary as the fuzzer, and as the target of one that has no
// driver for it. Any other fault of a target is its fuzzer's to name.
func refuseLibFuzzer(fuzzer string, target []string) error {
	programs := []string{fuzzer}
	if p := aflfuzz.Inspect(fuzzer); len(target) > 0 && p.Kind() != aflfuzz.Unknown && !p.Mentions("dssfuzz") {
		programs = append(programs, target[0])
	}
	for _, name := range programs {
		if program, err := binary.Inspect(name); err == nil && program.IsLibFuzzer() {
			return fmt.Errorf("%s is a libFuzzer binary, which only dssfuzz can steer; run "+
				"`dsssched run -- dssfuzz -i seeds -o out -- %[1]s`", name)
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

func triageCommand(output string, target []string) string {
	if output == "" || len(target) == 0 {
		return "dsssched triage --inputs OUTPUT -- TARGET"
	}
	return safetext.Command("dsssched", "triage", "--inputs", output, "--") + " " + safetext.Command(target...)
}
