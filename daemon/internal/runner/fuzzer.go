package runner

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// keyboardGrace is how long a fuzzer has to act on a Ctrl-C of its own.
const keyboardGrace = 2 * time.Second

// RunFuzzer runs cmd on this process's terminal and in its process group, passes
// signals on to it, and returns how it ended. The signals stay caught afterwards,
// so that a late one cannot cut the daemon's last save short.
func RunFuzzer(cmd *exec.Cmd) (syscall.WaitStatus, error) {
	signals := make(chan os.Signal, 8)
	for _, s := range []os.Signal{unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGHUP, unix.SIGUSR1, unix.SIGUSR2} {
		// Catching an ignored SIGHUP would undo nohup for the fuzzer. SIGINT is ignored in
		// every background job of a script, and AFL catches it all the same.
		if s != unix.SIGHUP || !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case s := <-signals:
			delay := time.Duration(0)
			if (s == unix.SIGINT || s == unix.SIGQUIT) && inForeground() {
				delay = keyboardGrace // the terminal has probably sent it the same, and twice can mean "force"
			}
			time.AfterFunc(delay, func() { _ = cmd.Process.Signal(s) })
		case err := <-ended:
			if exit := new(exec.ExitError); err != nil && !errors.As(err, &exit) {
				return 0, err
			}
			return cmd.ProcessState.Sys().(syscall.WaitStatus), nil
		}
	}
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

// Ended is an error that stands for how the fuzzer ended.
type Ended syscall.WaitStatus

func (Ended) Error() string { return "the fuzzer did not exit with status 0" }

// Mimic dies of the signal that the fuzzer died of, if any, because a shell tells
// that from every exit status. Otherwise it returns the status to exit with.
func (e Ended) Mimic() int {
	status := syscall.WaitStatus(e)
	if !status.Signaled() {
		return status.ExitStatus()
	}
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // our core would mislead, or replace the fuzzer's
	// signal.Reset would leave Go's own handler, which prints a trace for SIGSEGV.
	var defaultAction [4]uint64
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(status.Signal()), uintptr(unsafe.Pointer(&defaultAction)), 0, 8, 0, 0)
	_ = unix.Kill(os.Getpid(), status.Signal())
	time.Sleep(time.Second)
	return 128 + int(status.Signal())
}
