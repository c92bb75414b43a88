package forkserver

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	controlFD    = 198
	statusFD     = 199
	firstExtraFD = 3
)

// A launch is everything needed to start the fork server.
type launch struct {
	path          string
	args, env     []string
	stdin, output *os.File
}

// A process is a fork server, which leads a process group with its children.
type process struct {
	pipes *pipes
	pid   int
	owned []int // descriptors that end closes

	mu     sync.Mutex
	ending chan struct{} // closed to let the server be reaped, which frees its pid
	reaped chan struct{}
	status syscall.WaitStatus // valid once reaped
}

func (l launch) start() (*process, error) {
	p := &process{ending: make(chan struct{}), reaped: make(chan struct{})}
	var control, status, lifeline [2]int
	for _, ends := range []*[2]int{&control, &status, &lifeline} {
		if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
			p.closeDescriptors()
			return nil, fmt.Errorf("creating the target's pipes: %w", err)
		}
		p.owned = append(p.owned, ends[:]...)
	}
	p.pipes = &pipes{control: control[1], status: status[0]}
	p.owned = []int{control[1], status[0], lifeline[0], lifeline[1]}

	cmd := &exec.Cmd{
		Path: l.path, Args: l.args, Env: l.env,
		ExtraFiles:  make([]*os.File, statusFD-firstExtraFD+1),
		SysProcAttr: &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL},
	}
	for theirs, ours := range map[int]int{controlFD: control[0], statusFD: status[1]} {
		file := os.NewFile(uintptr(ours), "fork server pipe")
		defer file.Close()
		cmd.ExtraFiles[theirs-firstExtraFD] = file
	}
	if l.stdin != nil {
		cmd.Stdin = l.stdin
	}
	if l.output != nil {
		cmd.Stdout, cmd.Stderr = l.output, l.output
	}
	started := make(chan error)
	go p.parent(cmd, started)
	if err := <-started; err != nil {
		p.closeDescriptors()
		return nil, fmt.Errorf("starting the target: %w", err)
	}
	if err := killGroupOnClose(lifeline, p.pid); err != nil {
		p.end()
		return nil, fmt.Errorf("tying the target's life to this process: %w", err)
	}
	forbidCoreDumps(p.pid)
	return p, nil
}

// parent keeps its thread for the life of the server, because the parent-death
// signal follows the thread that started a process.
func (p *process) parent(cmd *exec.Cmd, started chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		started <- err
		return
	}
	p.pid = cmd.Process.Pid
	started <- nil
	<-p.ending
	_ = cmd.Wait() // the status below says more
	if cmd.ProcessState != nil {
		p.status, _ = cmd.ProcessState.Sys().(syscall.WaitStatus)
	}
	close(p.reaped)
}

// killGroupOnClose has the kernel kill a process group when this process dies,
// which a parent-death signal does for the server but not for a stopped or hung
// child of it. Closing one end of a pipe sends the I/O signal of the other end
// to its owner; here that signal is SIGKILL and that owner is the group. Both
// ends are armed because either may be closed first.
func killGroupOnClose(pipe [2]int, group int) error {
	var errs []error
	for _, fd := range pipe {
		for _, step := range [][2]int{{unix.F_SETOWN, -group}, {unix.F_SETSIG, int(unix.SIGKILL)}, {unix.F_SETFL, unix.O_ASYNC}} {
			_, err := unix.FcntlInt(uintptr(fd), step[0], step[1])
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// forbidCoreDumps keeps a crash from taking so long that it looks like a hang.
// A limit of one byte also stops a dump into a core_pattern pipe, which 0 does
// not. If it cannot be set, the limit is 0 already or the server is gone.
func forbidCoreDumps(pid int) {
	_ = unix.Prlimit(pid, unix.RLIMIT_CORE, &unix.Rlimit{Cur: 1, Max: 1}, nil)
}

// limitMemory bounds the server's address space, and so that of each child.
func (p *process) limitMemory(bytes int64) error {
	if bytes <= 0 {
		return nil
	}
	if err := unix.Prlimit(p.pid, unix.RLIMIT_AS, &unix.Rlimit{Cur: uint64(bytes), Max: uint64(bytes)}, nil); err != nil {
		return fmt.Errorf("limiting the target's memory to %d bytes: %w; ask for no more than `ulimit -Hv` allows", bytes, err)
	}
	return nil
}

// kill may be called from any goroutine, at any time.
func (p *process) kill() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.owned != nil {
		_ = unix.Kill(-p.pid, unix.SIGKILL) // the group may be empty
	}
}

// end kills the group and returns the server's wait status.
func (p *process) end() syscall.WaitStatus {
	p.kill()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.owned != nil {
		p.closeDescriptors()
		close(p.ending)
		<-p.reaped
	}
	return p.status
}

func (p *process) closeDescriptors() {
	for _, fd := range p.owned {
		unix.Close(fd)
	}
	p.owned = nil
}
