package breakpoint

import (
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// A forkPoint is a place at which to stop the target and fork it for each input. Each is tried
// until a run passes it by.
type forkPoint int

const (
	aflServer forkPoint = iota // after the set-up of a harness that defers its fork server
	entryPoint
	nowhere // each input starts the program anew
)

func (p forkPoint) address(pid int, s *space) uint64 {
	if p == entryPoint {
		return entryOf(pid)
	}
	for _, m := range s.modules {
		if address := m.Source.Address("__afl_manual_init"); address != 0 {
			return m.bias + address
		}
	}
	return 0
}

// A server is a process that has been made to fork in a loop. It rests at the event of each fork.
type server struct {
	pid    int
	space  *space
	memory *os.File
	// regs and code are what each child gets back, to go on where the server was stopped.
	regs registers
	code []byte
}

func newServer(pid int, s *space, regs registers) (*server, error) {
	loop, forking := forkLoop(regs)
	code := make([]byte, len(loop))
	_, reading := unix.PtracePeekText(pid, uintptr(regs.PC()), code)
	if err := errors.Join(reading, poke(pid, regs.PC(), loop...), forking.write(pid)); err != nil {
		return nil, err
	}
	memory, err := openMemory(pid)
	if err != nil {
		return nil, err
	}
	return &server{pid, s, memory, regs, code}, nil
}

var errNoFork = errors.New("the target could not be forked; the system may be out of memory or of processes")

// fork returns a process that is ready to be resumed.
func (s *server) fork() (int, error) {
	for {
		if err := resume(s.pid, 0); err != nil {
			return 0, err
		}
		_, status, err := wait(s.pid)
		if err != nil || !status.Stopped() || status.TrapCause() == 0 {
			return 0, errNoFork
		}
		if status.TrapCause() > 0 { // and no signal, such as one that a run has sent to its group
			break
		}
	}
	message, err := unix.PtraceGetEventMsg(s.pid)
	if err != nil {
		return 0, err
	}
	child := int(message)
	if _, status, err := wait(child); err != nil || !status.Stopped() {
		return 0, errNoFork
	}
	return child, ignoreDeath(errors.Join(poke(child, s.regs.PC(), s.code...), s.regs.write(child)))
}

func (s *server) remove(hits []Hit) {
	for _, hit := range hits {
		i := slices.IndexFunc(s.space.modules, func(m placed) bool { return m.Module == hit.Module })
		if i < 0 || hit.Fault != 0 {
			continue
		}
		address := s.space.modules[i].bias + hit.Module.Blocks[hit.Block].Low
		covered := hit.Module.covered[hit.Block : hit.Block+1]
		if offset := address - s.regs.PC(); offset < uint64(len(s.code)) {
			s.code[offset] = covered[0]
		} else {
			_, _ = s.memory.WriteAt(covered, int64(address)) // if it is dead, the next fork says so
		}
	}
}

func (r *Runner) stopServer() {
	if r.server == nil {
		return
	}
	if isTraced(r.server.pid) {
		_ = unix.Kill(r.server.pid, unix.SIGKILL)
		_, _, _ = wait(r.server.pid)
	}
	r.server.memory.Close()
	r.server = nil
}
