package guardian

import (
	"encoding/gob"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// runnerName is the first argument of a guardian that starts one program after another. The
// second is a folder to remove when it ends.
const runnerName = "target-guardian"

// ErrKilled is returned by Wait if the guardian has died, as when a target kills its parent.
var ErrKilled = errors.New("the process that watches over the target was killed")

// A Run is one start of a program. Its standard output is discarded.
type Run struct {
	Path      string
	Args, Env []string
	Stdin     string // a file's name
	// Stopped has the program wait for SIGCONT before its first instruction, so that a debugger
	// can attach. That needs ptrace; Start fails with EPERM where it is forbidden.
	Stopped bool
	// AddressSpace bounds the program's memory, if it is positive and Stopped is set.
	AddressSpace int64
}

// A Runner is the caller's handle on such a guardian. Only Kill may be called concurrently.
type Runner struct {
	cmd     *exec.Cmd
	socket  *os.File
	runs    *gob.Encoder
	reports *gob.Decoder
}

// StartRunner starts a guardian whose runs write their standard error to stderr. It removes the
// folder litter when it is closed, or when the caller dies.
func StartRunner(stderr *os.File, litter string) (*Runner, error) {
	cmd := &exec.Cmd{Args: []string{runnerName, litter}, Stderr: stderr}
	socket, err := startSelf(cmd)
	if err != nil {
		return nil, err
	}
	return &Runner{cmd: cmd, socket: socket, runs: gob.NewEncoder(socket), reports: gob.NewDecoder(socket)}, nil
}

// Start starts a run in a session of its own. If it succeeds, the caller must Wait.
func (r *Runner) Start(run Run) (pid int, err error) {
	var started report
	if r.runs.Encode(run) != nil || r.reports.Decode(&started) != nil {
		return 0, ErrKilled
	}
	if started.Errno != 0 {
		return 0, &os.PathError{Op: "exec", Path: run.Path, Err: started.Errno}
	}
	return started.PID, nil
}

// Wait returns the program's wait status, once all that it has started is dead too.
func (r *Runner) Wait() (syscall.WaitStatus, error) {
	var ended report
	if r.reports.Decode(&ended) != nil {
		return 0, ErrKilled
	}
	return ended.Status, nil
}

// Kill ends the run that Start has named.
func (r *Runner) Kill(pid int) {
	_ = unix.Kill(-pid, unix.SIGKILL)      // it may have just ended
	_ = r.cmd.Process.Signal(unix.SIGCONT) // a target may have stopped its parent
}

// Close ends the guardian.
func (r *Runner) Close() {
	r.socket.Close()
	_ = r.cmd.Wait()
}

// serveRuns is the guardian of fresh processes. Once the caller has closed the socket or has died, it
// removes the folder litter and returns.
func serveRuns(litter string) {
	defer os.RemoveAll(litter)
	unix.CloseOnExec(callerFD)
	caller := os.NewFile(callerFD, "caller")
	// Only the caller ends this guardian. A signal is most likely a target's, to its parent.
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGABRT, unix.SIGTERM)
	forbidCoreDumps()
	if becomeSubreaper() != nil {
		return
	}
	var current struct {
		sync.Mutex
		pid        int
		callerGone bool
	}
	// change notes a run's start or end, or the caller's, and kills a run that has lost its caller.
	change := func(do func()) {
		current.Lock()
		defer current.Unlock()
		do()
		if current.callerGone && current.pid != 0 {
			_ = unix.Kill(-current.pid, unix.SIGKILL)
		}
	}
	runs := make(chan Run)
	go func() {
		for decoder := gob.NewDecoder(caller); ; {
			var run Run
			if decoder.Decode(&run) != nil {
				change(func() { current.callerGone = true })
				close(runs)
				return
			}
			runs <- run
		}
	}()
	// If a report cannot be written the caller is dead, which the next read shows.
	reports := gob.NewEncoder(caller)
	for run := range runs {
		var w watcher
		var started report
		if err := w.startFresh(run); errors.As(err, &started.Errno) {
			w.killAll()
			_ = reports.Encode(started)
			continue
		}
		change(func() { current.pid = w.child })
		_ = reports.Encode(report{PID: w.child})
		for w.child != 0 {
			w.reap(-1, 0)
		}
		change(func() { current.pid = 0 })
		w.killAll()
		_ = reports.Encode(report{Status: w.childStatus})
	}
}

func (w *watcher) startFresh(run Run) error {
	stdin, err := os.Open(run.Stdin)
	if err != nil {
		return err
	}
	defer stdin.Close()
	w.child, err = syscall.ForkExec(run.Path, run.Args, &syscall.ProcAttr{
		Env:   run.Env,
		Files: []uintptr{stdin.Fd(), 1, 2},
		Sys:   &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL, Ptrace: run.Stopped},
	})
	if err != nil || !run.Stopped {
		return err
	}
	// The kernel stops a tracee after its exec. It is handed over with that stop turned into SIGSTOP.
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		_, err = syscall.Wait4(w.child, nil, 0, nil)
	}
	if run.AddressSpace > 0 {
		if err := limitAddressSpace(w.child, run.AddressSpace); err != nil {
			return err
		}
	}
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_DETACH, uintptr(w.child), 0, uintptr(unix.SIGSTOP), 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}
