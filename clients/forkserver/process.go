package forkserver

import (
	"fmt"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/clients/internal/guardian"
)

// A process is a fork server under its guardian, and our ends of its pipes.
type process struct {
	pipes    *pipes
	pid      int
	guardian *guardian.Guardian
	closing  sync.Once
}

// startProcess gives the job its pipes and starts it.
func startProcess(job guardian.Job) (*process, error) {
	var control, status [2]int
	if err := unix.Pipe2(control[:], unix.O_CLOEXEC); err != nil {
		return nil, fmt.Errorf("creating the target's pipes: %w", err)
	}
	job.Control = os.NewFile(uintptr(control[0]), "control pipe")
	defer job.Control.Close()
	if err := unix.Pipe2(status[:], unix.O_CLOEXEC); err != nil {
		unix.Close(control[1])
		return nil, fmt.Errorf("creating the target's pipes: %w", err)
	}
	job.Status = os.NewFile(uintptr(status[1]), "status pipe")
	defer job.Status.Close()

	ours := &pipes{control: control[1], status: status[0]}
	g, err := guardian.Start(job)
	if err != nil {
		ours.close()
		return nil, fmt.Errorf("starting the target: %w", err)
	}
	return &process{pipes: ours, pid: g.PID, guardian: g}, nil
}

// limitMemory bounds the server's address space, and so that of each child.
func (p *process) limitMemory(bytes int64) error {
	if bytes <= 0 {
		return nil
	}
	limit := unix.Rlimit{Cur: uint64(bytes), Max: uint64(bytes)}
	if err := unix.Prlimit(p.pid, unix.RLIMIT_AS, &limit, nil); err != nil {
		return fmt.Errorf("limiting the target's memory to %d bytes: %w; ask for no more than `ulimit -Hv` allows",
			bytes, err)
	}
	return nil
}

// kill may be called from any goroutine, at any time.
func (p *process) kill() { p.guardian.End() }

// end kills the target's processes, closes the pipes and returns the server's wait status.
func (p *process) end() syscall.WaitStatus {
	status := p.guardian.End()
	p.closing.Do(p.pipes.close)
	return status
}
