package forkserver

import (
	"encoding/binary"
	"errors"
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

const wordSize = 4

var errHungUp = errors.New("it has exited")

// pipes is our side of the target's descriptors 198 and 199.
type pipes struct {
	control, status int
	// One read often brings a run's pid and its status together.
	buffer [512]byte
	unread []byte
}

func (p *pipes) close() {
	unix.Close(p.control)
	unix.Close(p.status)
}

func (p *pipes) send(word uint32) error {
	var message [wordSize]byte
	binary.NativeEndian.PutUint32(message[:], word)
	// A word is written whole, and the pipe never holds more than two.
	_, err := write(p.control, message[:])
	if errors.Is(err, unix.EPIPE) {
		return errHungUp
	}
	return err
}

// A wait is the way in which to wait for the fork server's next word.
type wait struct {
	deadline time.Time     // if set, give up then; otherwise a watchdog must be armed
	hold     time.Duration // keep the processor for this long, before an ordinary read
}

func (p *pipes) receive(how wait) (uint32, error) {
	var message [wordSize]byte
	err := p.receiveBytes(message[:], how)
	return binary.NativeEndian.Uint32(message[:]), err
}

func (p *pipes) receiveBytes(into []byte, how wait) error {
	for len(into) > 0 {
		if len(p.unread) == 0 {
			n, err := p.fill(how)
			switch {
			case errors.Is(err, unix.EINTR):
				continue
			case err != nil:
				return err
			case n == 0:
				return errHungUp
			}
			p.unread = p.buffer[:n]
		}
		n := copy(into, p.unread)
		into, p.unread = into[n:], p.unread[n:]
	}
	return nil
}

func (p *pipes) fill(how wait) (int, error) {
	if how.hold > 0 && holdUntilReadable(p.status, how.hold) {
		return read(p.status, p.buffer[:])
	}
	for !how.deadline.IsZero() {
		left := max(time.Until(how.deadline), 0)
		if awaitReadable(p.status, left) {
			break
		}
		if left == 0 {
			return 0, os.ErrDeadlineExceeded
		}
	}
	return unix.Read(p.status, p.buffer[:])
}

// A pacer chooses the cheaper way to wait for a run. A plain blocking read saves
// two calls of ppoll, which is a seventh of a quick persistent run. But Go's
// monitor thread takes the processor from a call that lasts longer, and then
// wakes so often that it costs a forking target a tenth of its speed.
type pacer struct {
	lastRun   time.Duration
	lastYield time.Duration
}

const (
	quickRun = 60 * time.Microsecond
	// timeSlice is how long Go lets a goroutine run before the monitor steps in.
	timeSlice = 10 * time.Millisecond
)

func (p *pacer) wait(timeout time.Duration) wait {
	// The watchdog may have to wait two time slices for a blocked read's processor.
	if p.lastRun > quickRun || timeout < 2*timeSlice {
		return wait{hold: min(timeout, timeSlice)}
	}
	return wait{}
}

// finished yields in good time, which keeps the monitor thread asleep.
func (p *pacer) finished(started, took time.Duration) {
	p.lastRun = took
	if started-p.lastYield > timeSlice/2 {
		p.lastYield = started
		runtime.Gosched()
	}
}
