package breakpoint

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// startTime is the least that a new process is given, for the libraries that it has to load.
const startTime = 10 * time.Second

// A run follows the threads and processes of one input.
type run struct {
	*Runner
	root  int
	tasks map[int]*task
	hits  []Hit

	timer *time.Timer
	limit time.Duration
	// forkAt is the breakpoint at which root becomes the server, or 0.
	forkAt  uint64
	covered byte
}

// A task is a thread. It waits at its first stop until its parent's event has told its space.
type task struct {
	space   *space
	started bool
}

func (r *run) complete(ctx context.Context) (err error) {
	if r.server != nil {
		if r.root, err = r.server.fork(); err != nil { // the last run may have killed it
			r.stopServer()
		}
	}
	if r.server == nil {
		if err := r.startServer(ctx); err != nil || r.server == nil {
			return err
		}
		if r.root, err = r.server.fork(); err != nil {
			return err
		}
	}
	r.tasks[r.root] = &task{space: r.server.space, started: true}
	r.limit = r.Timeout
	return r.follow(ctx, func() error { return nil })
}

// startServer launches the target. If that passes no fork point, it has run the input to its end.
func (r *run) startServer(ctx context.Context) (err error) {
	if r.root, err = r.launch(); err != nil {
		return err
	}
	r.tasks[r.root] = &task{space: &space{}, started: true}
	r.limit = max(r.Timeout, startTime)
	if err = r.follow(ctx, r.prepareRoot); r.server == nil {
		r.start = min(r.start+1, nowhere)
	}
	return err
}

// prepareRoot sets the breakpoints of a process that has just been launched.
func (r *run) prepareRoot() error {
	t := r.tasks[r.root]
	if err := r.load(r.root, t); err != nil {
		return err
	}
	for ; r.start < nowhere; r.start++ {
		if r.forkAt = r.start.address(r.root, t.space); r.forkAt != 0 {
			var err error
			r.covered, err = swap(r.root, r.forkAt, trap)
			return ignoreDeath(err)
		}
	}
	return nil
}

// follow lets root go, and returns when it has become the server or all tasks are dead.
func (r *run) follow(ctx context.Context, prepare func() error) error {
	process, err := os.FindProcess(r.root) // by a descriptor, which no later process can take over
	if err != nil {
		return err
	}
	defer process.Release() //nolint:errcheck // it cannot fail on Linux
	kill := func() { _ = process.Kill() }
	defer context.AfterFunc(ctx, kill)()
	r.timer = time.AfterFunc(r.limit, kill)
	defer r.timer.Stop()

	failure := prepare()
	if failure == nil {
		failure = resume(r.root, 0)
	}
	for len(r.tasks) > 0 {
		if failure != nil {
			kill()
		}
		id, status, err := wait(-1)
		if err != nil {
			return errors.Join(failure, err)
		}
		if err := r.handle(id, status); failure == nil {
			failure = ignoreDeath(err)
		}
	}
	return failure
}

func resume(id int, signal unix.Signal) error { return ignoreDeath(unix.PtraceCont(id, int(signal))) }

func (r *run) handle(id int, status unix.WaitStatus) error {
	if r.server != nil && id == r.server.pid { // only death ends its stop
		r.stopServer()
		return nil
	}
	if !status.Stopped() {
		delete(r.tasks, id)
		if id == r.root {
			for other := range r.tasks {
				_ = unix.Kill(other, unix.SIGKILL) // it may be dying already
			}
		}
		return nil
	}
	t := r.task(id)
	switch signal := status.StopSignal(); {
	case r.tasks[r.root] == nil:
		return unix.Kill(id, unix.SIGKILL)
	case !t.started:
		if t.started = true; t.space == nil {
			return nil
		}
	case status.TrapCause() == unix.PTRACE_EVENT_EXEC:
		if former, err := unix.PtraceGetEventMsg(id); err == nil && int(former) != id {
			delete(r.tasks, int(former)) // a thread has taken over its leader's id
		}
		if t.space = (&space{}); id == r.root {
			r.forkAt = 0
		}
		if err := r.load(id, t); err != nil {
			return err
		}
	case status.TrapCause() > 0:
		if err := r.adopt(id, t); err != nil {
			return err
		}
	case signal == unix.SIGTRAP:
		return r.trapped(id, t)
	case signal != unix.SIGSTOP:
		r.noteFault(id, t, signal)
		return resume(id, signal)
	}
	return resume(id, 0)
}

func (r *run) task(id int) *task {
	if r.tasks[id] == nil {
		r.tasks[id] = &task{}
	}
	return r.tasks[id]
}

// adopt gives a new thread or process its parent's space.
func (r *run) adopt(parent int, t *task) error {
	message, err := unix.PtraceGetEventMsg(parent)
	if err != nil {
		return err
	}
	id := int(message)
	if r.tasks[id] == nil && !isTraced(id) {
		return nil // its death has come first
	}
	child := r.task(id)
	if child.space = t.space; child.started {
		return resume(id, 0)
	}
	return nil
}

func (r *run) trapped(id int, t *task) error {
	var regs registers
	if err := regs.read(id); err != nil {
		return err
	}
	address := regs.PC() - 1
	switch regs.SetPC(address); {
	case address == r.forkAt && len(r.tasks) == 1: // a fork would lose other threads
		return r.serve(t, regs)
	case address == r.forkAt && r.covered != trap:
		return retry(id, &regs, r.covered)
	case address == t.space.loaderHook:
		// The hook does nothing, so to return from it leaves the breakpoint in place.
		if err := errors.Join(r.load(id, t), regs.returnFromCall(id)); err != nil {
			return err
		}
		return resume(id, 0)
	}
	m, block := t.space.blockFrom(address)
	if m == nil && len(r.tasks) > 1 { // another thread may have loaded a library
		if err := r.load(id, t); err != nil {
			return err
		}
		m, block = t.space.blockFrom(address)
	}
	if m == nil {
		return resume(id, unix.SIGTRAP) // the target's own
	}
	r.hits = append(r.hits, Hit{Module: m, Block: block})
	r.timer.Reset(r.limit)
	return retry(id, &regs, m.covered[block])
}

// serve makes root the server.
func (r *run) serve(t *task, regs registers) (err error) {
	if err := poke(r.root, r.forkAt, r.covered); err != nil {
		return err
	}
	if r.server, err = newServer(r.root, t.space, regs); err == nil {
		r.forkAt = 0
		delete(r.tasks, r.root)
	}
	return err
}

// retry puts back the byte that a breakpoint has covered, and runs it.
func retry(id int, regs *registers, covered byte) error {
	if err := errors.Join(poke(id, regs.PC(), covered), regs.write(id)); err != nil {
		return err
	}
	return resume(id, 0)
}

// noteFault keeps the lines after a fault from counting as reached.
func (r *run) noteFault(id int, t *task, signal unix.Signal) {
	var regs registers
	faults := []unix.Signal{unix.SIGSEGV, unix.SIGBUS, unix.SIGFPE, unix.SIGILL}
	if !slices.Contains(faults, signal) || regs.read(id) != nil {
		return
	}
	m, block, address := t.space.blockAround(regs.PC())
	for i, hit := range r.hits {
		if hit.Module == m && hit.Block == block {
			r.hits[i].Fault = address
		}
	}
}

// load sets the breakpoints of the modules that are new to a task. The time is not the target's.
func (r *run) load(id int, t *task) (err error) {
	if r.timer.Stop() {
		defer r.timer.Reset(r.limit)
	}
	loaded, err := t.space.refresh(id, r.Options)
	if err == nil {
		t.space = loaded
	} else if (&registers{}).read(id) != nil {
		return nil // it has been killed, and its memory is gone
	}
	return err
}
