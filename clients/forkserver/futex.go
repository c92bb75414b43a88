package forkserver

import (
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A persistent child with the runtime of AFL++ 5 can take turns with us through a word
// of shared memory. That leaves out the fork server, and so most of a run's context
// switches. The server still starts each child and reports its end.
const (
	// syncVariable offers the word, by its offset in the coverage segment.
	syncVariable = "AFL_CHILD_SYNC_SHM"
	turnOffset   = maxMapSize

	// The server sets the word to 0 before it starts a child.
	turnRun    = 1 // set by us
	turnDone   = 2 // by the child, which then waits
	turnExited = 3 // by the server, after it has sent the child's status

	// stoppedStatus is what the pipe would have said of a child that waits.
	stoppedStatus = syscall.WaitStatus(syscall.SIGSTOP<<8 | 0x7f)

	futexWait = 0
	futexWake = 1
)

// turns is our side of that word. The zero value stands for a target without one.
type turns struct {
	word    *atomic.Uint32
	batch   *batch
	waiting int // the child that waits for its next input, or 0
}

func newTurns(coverage []byte, b *batch) turns {
	return turns{word: (*atomic.Uint32)(unsafe.Pointer(&coverage[turnOffset])), batch: b}
}

// takeTurn is exchange for a target that has the word.
func (s *Server) takeTurn(how wait) (child int, status syscall.WaitStatus, err error) {
	// A run by itself is a batch of one. Or we could go on before the child has looked for more
	// inputs, and it would find those of the next batch.
	if b := s.turns.batch; b.offered != 0 {
		b.count.CompareAndSwap(0, 1)
	}
	child = s.turns.waiting
	s.turns.waiting = 0
	if child != 0 && (s.killedChild || !s.turns.resume()) {
		// It has ended between two runs, so its status says nothing about this input.
		if _, err := s.process.pipes.receive(how); err != nil {
			return 0, 0, err
		}
		child = 0
	}
	if child == 0 {
		if child, err = s.requestRun(how); err != nil {
			return 0, 0, err
		}
	}
	s.watch(child)
	if s.turns.awaitDone(s.process.pipes) {
		s.turns.waiting = child
		return child, stoppedStatus, nil
	}
	word, err := s.process.pipes.receive(how)
	return child, syscall.WaitStatus(word), err
}

// resume starts the waiting child's next run, unless the child has gone.
func (t *turns) resume() bool {
	if !t.word.CompareAndSwap(turnDone, turnRun) {
		return false
	}
	_, _, _ = unix.RawSyscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(t.word)), futexWake, 1)
	return true
}

// look returns the word, and whether the turn has ended. Within a batch the word says so after each
// run, for a moment.
func (t *turns) look() (state uint32, ended bool) {
	inBatch := t.batch.count.Load() > 0
	state = t.word.Load()
	return state, state == turnExited || (state == turnDone && !inBatch)
}

// hold waits for the turn's end, for at most limit. It keeps the goroutine's processor, as the calls
// in syscalls.go do.
func (t *turns) hold(limit time.Duration) bool {
	state, ended := t.look()
	timeout := unix.NsecToTimespec(int64(limit))
	for errno := unix.EAGAIN; !ended && errno == unix.EAGAIN; state, ended = t.look() { // a batch changes the word
		_, _, errno = unix.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(t.word)), futexWait, uintptr(state),
			uintptr(unsafe.Pointer(&timeout)), 0, 0)
	}
	return ended
}

// awaitDone returns true when the child waits again, and false when the pipe has news instead.
func (t *turns) awaitDone(p *pipes) bool {
	t.hold(timeSlice)
	for {
		state, ended := t.look()
		if ended {
			return state == turnDone
		}
		if len(p.unread) > 0 || awaitReadable(p.status, 0) { // a server that has died sets no word
			return false
		}
		timeout := unix.NsecToTimespec(int64(timeSlice))
		_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(t.word)), futexWait, uintptr(state),
			uintptr(unsafe.Pointer(&timeout)), 0, 0)
	}
}
