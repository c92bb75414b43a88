package sidecar

import (
	"context"
	"os"
	"os/exec"
	"runtime"
	"syscall"
)

// Process is a child that cannot outlive this process: however that ends, the child gets
// SIGTERM. In a process group of its own it misses the terminal's Ctrl-C, so its owner
// decides in which order things stop.
type Process struct {
	cmd   *exec.Cmd
	ended chan struct{}
}

// Start starts cmd, whose SysProcAttr it replaces.
func Start(cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, ended: make(chan struct{})}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // the death signal follows the thread that forked
		defer close(p.ended)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // State has the outcome
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Ended is closed when the process has ended.
func (p *Process) Ended() <-chan struct{} { return p.ended }

// State returns how the process ended, or nil while it runs.
func (p *Process) State() *os.ProcessState {
	select {
	case <-p.ended:
		return p.cmd.ProcessState
	default:
		return nil
	}
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Stop asks the process to end, even if it is stopped, and kills it when ctx ends first.
func (p *Process) Stop(ctx context.Context) *os.ProcessState {
	p.Signal(syscall.SIGTERM)
	p.Signal(syscall.SIGCONT)
	defer context.AfterFunc(ctx, func() { p.Signal(syscall.SIGKILL) })()
	<-p.ended
	return p.cmd.ProcessState
}
