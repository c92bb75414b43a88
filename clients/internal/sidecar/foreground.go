package sidecar

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// keyboardGrace is how long a fuzzer has to act on a Ctrl-C of its own.
	keyboardGrace = 2 * time.Second
	// fuzzerPatience is how long a fuzzer has to end after a signal that asks it to.
	fuzzerPatience = 10 * time.Second
)

// catchSignals takes over the signals that are the fuzzer's business. They stay caught
// until this process ends, so that a late one cannot cut the daemon's last save short.
func catchSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 8)
	for _, s := range []os.Signal{unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGHUP, unix.SIGUSR1, unix.SIGUSR2} {
		// Catching an ignored SIGHUP would undo nohup for the fuzzer. SIGINT is ignored in
		// every background job of a script, and AFL catches it all the same.
		if s != unix.SIGHUP || !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	// A reader of our notices that has gone, as `| head` does, must not cost the daemon.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
	return signals
}

func asksToEnd(s os.Signal) bool { return s != unix.SIGUSR1 && s != unix.SIGUSR2 }

// foreground is a fuzzer's command on this process's terminal, and in its process group.
// Unlike a Process it goes on if this process is killed.
type foreground struct {
	cmd *exec.Cmd
	say func(string)
	// asked are the processes that have been asked to end.
	asked []*os.Process
}

func startForeground(cmd *exec.Cmd, say func(string)) (*foreground, error) {
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	return &foreground{cmd: cmd, say: say}, cmd.Start()
}

// wait passes signals on until the command has ended, and returns how it did.
func (f *foreground) wait(signals <-chan os.Signal) syscall.WaitStatus {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = f.cmd.Wait() // ProcessState has the outcome
	}()
	var (
		latest           os.Signal
		pass, kill, gone <-chan time.Time
	)
	for {
		select {
		case s := <-signals:
			if !asksToEnd(s) {
				_ = f.cmd.Process.Signal(s)
				continue
			}
			latest = s
			f.noteFamily()
			pass = time.After(passingDelay(s))
			if kill == nil {
				kill = time.After(fuzzerPatience)
			}
		case <-pass:
			f.signalFamily(latest)
			f.signalFamily(unix.SIGCONT)
		case <-kill:
			f.say(fmt.Sprintf("the fuzzer has not ended %v after the signal, and is killed", fuzzerPatience))
			f.noteFamily()
			f.signalFamily(unix.SIGKILL)
			f.asked = nil
		case <-ended:
			ended = nil
			gone = time.Tick(2 * shortPause)
		case <-gone:
		}
		// A wrapper that a signal has killed leaves behind a fuzzer that is still finishing.
		if ended == nil && !slices.ContainsFunc(f.asked, isAlive) {
			return f.cmd.ProcessState.Sys().(syscall.WaitStatus)
		}
	}
}

// noteFamily adds to asked the command and its descendants in our process group, which
// are those that a Ctrl-C reaches. A script or `time` would pass nothing on to its fuzzer.
// Targets have sessions of their own, and are their fuzzer's to end.
func (f *foreground) noteFamily() {
	for _, member := range family(f.cmd.Process.Pid) {
		known := slices.ContainsFunc(f.asked, func(p *os.Process) bool { return p.Pid == member.PID })
		if known || member.PID != f.cmd.Process.Pid && member.PGRP != unix.Getpgrp() {
			continue
		}
		// The handle keeps to this process, even if its id is reused.
		if process, err := os.FindProcess(member.PID); err == nil {
			f.asked = append(f.asked, process)
		}
	}
}

func (f *foreground) signalFamily(s os.Signal) {
	for _, process := range f.asked {
		_ = process.Signal(s)
	}
}

func isAlive(process *os.Process) bool {
	_, alive := stat(process.Pid)
	return alive && process.Signal(syscall.Signal(0)) == nil
}

// passingDelay holds back a signal that the terminal has probably sent to the fuzzer too,
// since twice can mean "force".
func passingDelay(s os.Signal) time.Duration {
	if (s == unix.SIGINT || s == unix.SIGQUIT) && inForeground() {
		return keyboardGrace
	}
	return 0
}

func inForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	group, err := unix.IoctlGetUint32(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && int(group) == unix.Getpgrp()
}
