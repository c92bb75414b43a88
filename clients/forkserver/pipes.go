package forkserver

import (
	"encoding/binary"
	"errors"
	"os"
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

func (p *pipes) receive(deadline time.Time) (uint32, error) {
	var message [wordSize]byte
	err := p.receiveBytes(message[:], deadline)
	return binary.NativeEndian.Uint32(message[:]), err
}

func (p *pipes) receiveBytes(into []byte, deadline time.Time) error {
	for len(into) > 0 {
		if len(p.unread) == 0 {
			if err := p.fill(deadline); err != nil {
				return err
			}
		}
		n := copy(into, p.unread)
		into, p.unread = into[n:], p.unread[n:]
	}
	return nil
}

func (p *pipes) fill(deadline time.Time) error {
	// The pipe gets a last look after the deadline, so that an answer is not
	// called late because this process was the one kept waiting.
	for patient := false; ; patient = true {
		left := max(time.Until(deadline), 0)
		if awaitReadable(p.status, left, patient) {
			break
		}
		if left == 0 {
			return os.ErrDeadlineExceeded
		}
	}
	n, err := read(p.status, p.buffer[:])
	if err == nil && n == 0 {
		return errHungUp
	}
	p.unread = p.buffer[:n]
	return err
}
