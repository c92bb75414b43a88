// Package breakpoint finds the blocks of code that an input runs, in a build that needs no
// instrumentation for it.
//
// The target runs under ptrace with a breakpoint on each block. A breakpoint is taken out at its
// first hit, so a corpus costs one stop for each block and then runs at full speed. The target is
// started once, and each input runs in a fork of it: where AFL's fork server would begin, or else
// before the program's constructors.
package breakpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Options describe a target.
type Options struct {
	// Command returns the unstarted command for an input's path, and whether it reads standard input.
	Command func(input string) (cmd *exec.Cmd, stdin bool)
	// Input is the file to which each input is written. It is the Runner's alone, which removes it.
	Input string
	// Timeout ends a run that has hit no breakpoint for so long.
	Timeout time.Duration
	// Load returns the module of a file that the target has loaded, and the same one each time.
	Load func(path string) (*Module, error)
	// Wanted reports whether a block needs a breakpoint.
	Wanted func(m *Module, block int) bool
}

// A Hit is a block that has run.
type Hit struct {
	Module *Module
	Block  int
	// Fault is the address within the block at which the run died, or 0.
	Fault uint64
}

// A Runner runs one input after another. ptrace belongs to a thread, so all its methods must be
// called from one goroutine that is locked to its thread.
type Runner struct {
	Options
	input  *os.File
	server *server // nil while none runs
	start  forkPoint
}

// NewRunner starts nothing yet. The caller must Close it.
func NewRunner(options Options) *Runner { return &Runner{Options: options} }

// Close ends the target.
func (r *Runner) Close() {
	r.stopServer()
	if r.input != nil {
		r.input.Close()
		_ = os.Remove(r.Input) // the target may have
		r.input = nil
	}
}

// Run returns the blocks that an input runs. It may leave out those that are not Wanted, or that
// have been forgotten. An input that crashes or hangs is no error.
func (r *Runner) Run(ctx context.Context, input []byte) ([]Hit, error) {
	if !supported {
		return nil, errors.New("line coverage needs an x86-64 machine")
	}
	if err := r.write(input); err != nil {
		return nil, err
	}
	run := &run{Runner: r, tasks: map[int]*task{}}
	err := run.complete(ctx)
	if err == nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		return nil, err
	}
	return run.hits, nil
}

// Forget takes out the breakpoints of the blocks that have run whole, here or under another Runner.
func (r *Runner) Forget(hits []Hit) {
	if r.server != nil {
		r.server.remove(hits)
	}
}

// write keeps the file open, since the server's standard input shares its position.
func (r *Runner) write(input []byte) error {
	if r.input != nil {
		opened, _ := r.input.Stat()
		if named, err := os.Lstat(r.Input); err != nil || !os.SameFile(opened, named) { // the target has replaced it
			r.Close()
		}
	}
	if r.input == nil {
		_ = os.Remove(r.Input) // if it is still there, the next call says so
		var err error
		if r.input, err = os.OpenFile(r.Input, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
			return err
		}
	}
	_, err := r.input.WriteAt(input, 0)
	_, rewinding := r.input.Seek(0, io.SeekStart)
	return errors.Join(err, rewinding, r.input.Truncate(int64(len(input))))
}

// With these options nothing that the target starts escapes, or outlives this thread.
const traceOptions = unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK |
	unix.PTRACE_O_TRACEEXEC | unix.PTRACE_O_EXITKILL

// launch returns a process that has stopped before its first instruction.
func (r *Runner) launch() (pid int, err error) {
	cmd, stdin := r.Command(r.Input)
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return 0, err
	}
	defer null.Close()
	files := []uintptr{null.Fd(), null.Fd(), null.Fd()}
	if stdin {
		files[0] = r.input.Fd()
	}
	pid, err = syscall.ForkExec(cmd.Path, cmd.Args, &syscall.ProcAttr{
		Dir: cmd.Dir, Env: cmd.Environ(), Files: files,
		Sys: &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL, Ptrace: true},
	})
	if errors.Is(err, syscall.EPERM) || errors.Is(err, syscall.ENOSYS) {
		return 0, fmt.Errorf("line coverage needs ptrace, which is forbidden here (%w); "+
			"in a container, add --cap-add=SYS_PTRACE", err)
	} else if err != nil {
		return 0, err
	}
	if _, status, err := wait(pid); err != nil || !status.Stopped() {
		return 0, errors.Join(errors.New("the target was killed as it started"), err)
	}
	return pid, ignoreDeath(unix.PtraceSetOptions(pid, traceOptions))
}

// wait passes over ordinary children, which other goroutines may have started from this thread. A
// tracee is reported whatever its kind.
func wait(pid int) (int, unix.WaitStatus, error) {
	for {
		var status unix.WaitStatus
		changed, err := unix.Wait4(pid, &status, unix.WCLONE|unix.WNOTHREAD, nil)
		if !errors.Is(err, unix.EINTR) {
			return changed, status, err
		}
	}
}

// isTraced reports whether wait has yet to tell of a task's death. Until then its id is nobody else's.
func isTraced(id int) bool {
	const peek = unix.WALL | unix.WNOTHREAD | unix.WEXITED | unix.WNOHANG | unix.WNOWAIT
	return unix.Waitid(unix.P_PID, id, nil, peek, nil) == nil
}

// ignoreDeath drops the error for a process that has been killed meanwhile, which wait will report.
func ignoreDeath(err error) error {
	if errors.Is(err, unix.ESRCH) {
		return nil
	}
	return err
}
