package target

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	traceOptions = unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK |
		unix.PTRACE_O_TRACEEXEC | unix.PTRACE_O_EXITKILL

	// onlyTracees has wait4 pass over ordinary children, which other goroutines may have
	// started from this thread. A tracee is reported whatever its kind.
	onlyTracees = unix.WCLONE | unix.WNOTHREAD
)

// trace follows a process and all that it starts, until it ends. It then kills the rest. It
// returns the state in which a fatal signal found them, if one came.
func trace(root int) (status syscall.WaitStatus, last *stop, err error) {
	if _, err := wait(root, &status, 0); err != nil || !status.Stopped() {
		return status, nil, err
	}
	// These and the calls below fail only for a process that has been killed meanwhile.
	_ = unix.PtraceSetOptions(root, traceOptions)
	_ = unix.PtraceCont(root, 0)
	living := map[int]bool{root: true}
	for {
		var change syscall.WaitStatus
		thread, err := wait(-1, &change, onlyTracees)
		switch {
		case errors.Is(err, syscall.ECHILD):
			return status, last, nil
		case err != nil:
			return status, last, err
		case !change.Stopped():
			delete(living, thread)
			if thread == root {
				status = change
				for other := range living {
					_ = unix.Kill(other, unix.SIGKILL)
				}
			}
		case !living[root]:
			_ = unix.Kill(thread, unix.SIGKILL)
		default:
			living[thread] = true
			signal := change.StopSignal()
			// A new tracee begins with a SIGSTOP, and an event of ptrace's own looks like a SIGTRAP.
			if signal == syscall.SIGSTOP || change.TrapCause() > 0 {
				signal = 0
			}
			if isFatal(signal) {
				last = last.then(inspect(thread, signal))
			}
			_ = unix.PtraceCont(thread, int(signal))
		}
	}
}

// then returns the stop that explains the death. A program may survive a fault, and so the
// later one counts, unless it is just the handler of the fault giving up.
func (s *stop) then(later *stop) *stop {
	if later == nil || s != nil && s.fault != nil && later.fault == nil && s.thread == later.thread {
		return s
	}
	return later
}
