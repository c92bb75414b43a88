package shmproto

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// SocketVariable is the environment variable that names the daemon's socket.
const SocketVariable = "DSSSCHED_SOCKET"

// Conn is either end of a control connection. Send is safe for concurrent use;
// Receive belongs to one goroutine.
type Conn struct {
	socket *net.UnixConn
	pid    int
	packet []byte
}

// Dial connects to the daemon at path.
func Dial(ctx context.Context, path string) (*Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "unixpacket", path)
	if err != nil {
		return nil, err
	}
	return NewConn(socket.(*net.UnixConn))
}

// NewConn takes over a connected packet socket. If its peer is another user, it
// closes the socket and fails.
func NewConn(socket *net.UnixConn) (*Conn, error) {
	peer, err := peerOf(socket)
	if err == nil && int(peer.Uid) != os.Geteuid() {
		err = fmt.Errorf("the other end of the socket is user %d and this is user %d; "+
			"run the daemon and its fuzzers as one user", peer.Uid, os.Geteuid())
	}
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return &Conn{socket: socket, pid: int(peer.Pid), packet: make([]byte, MaxPacket)}, nil
}

func peerOf(socket *net.UnixConn) (peer *unix.Ucred, err error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil, err
	}
	controlErr := raw.Control(func(fd uintptr) {
		peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	})
	return peer, errors.Join(controlErr, err)
}

// File returns a copy of the connection's descriptor, for another process to take with FileConn.
func (c *Conn) File() (*os.File, error) { return c.socket.File() }

// FileConn takes over a connection that another process has accepted, and closes the file.
func FileConn(file *os.File) (*Conn, error) {
	if file == nil {
		return nil, fmt.Errorf("%w: no connection came with the message", ErrMalformed)
	}
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	if conn.LocalAddr().Network() != "unixpacket" {
		return nil, errors.Join(fmt.Errorf("%w: the connection is of another kind", ErrMalformed), conn.Close())
	}
	return NewConn(conn.(*net.UnixConn))
}

// PeerPID returns the process at the other end.
func (c *Conn) PeerPID() int { return c.pid }

// Send writes one message, with file if that is not nil. It fails if the peer has
// stopped reading and no room appears within patience.
func (c *Conn) Send(m Message, file *os.File, patience time.Duration) error {
	packet, err := m.encode()
	if err != nil {
		return err
	}
	var rights []byte
	if file != nil {
		rights = unix.UnixRights(int(file.Fd()))
	}
	raw, err := c.socket.SyscallConn()
	if err != nil {
		return err
	}
	// The clock starts only once the socket is full. A deadline set beforehand would
	// also count time for which this process did not run, and fail a healthy peer.
	waited := false
	writeErr := raw.Write(func(fd uintptr) bool {
		err = unix.Sendmsg(int(fd), packet, rights, nil, unix.MSG_NOSIGNAL)
		if errors.Is(err, unix.EAGAIN) {
			waited = waited || c.socket.SetWriteDeadline(time.Now().Add(patience)) == nil
			return false
		}
		if waited {
			_ = c.socket.SetWriteDeadline(time.Time{})
		}
		return true
	})
	if writeErr != nil {
		return writeErr
	}
	return os.NewSyscallError("sendmsg", err)
}

// Receive waits for one message. The caller closes the file, if one came with it.
// When the peer has hung up, the error is io.EOF.
func (c *Conn) Receive() (Message, *os.File, error) {
	var control [64]byte
	n, controlSize, flags, _, err := c.socket.ReadMsgUnix(c.packet, control[:])
	if errors.Is(err, unix.ECONNRESET) {
		// The peer left with packets unread. That is reported once, ahead of what it sent.
		n, controlSize, flags, _, err = c.socket.ReadMsgUnix(c.packet, control[:])
	}
	file := firstFile(control[:max(controlSize, 0)])
	var m Message
	switch {
	case errors.Is(err, io.EOF):
		err = io.EOF
	case err != nil:
	case flags&unix.MSG_TRUNC != 0:
		err = fmt.Errorf("%w: a control packet is past the limit of %d bytes", ErrMalformed, MaxPacket)
	default:
		m, err = decodeMessage(c.packet[:n])
	}
	if err != nil && file != nil {
		return m, nil, errors.Join(err, file.Close())
	}
	return m, file, err
}

// firstFile returns the first descriptor of a packet and closes any others.
func firstFile(control []byte) (file *os.File) {
	messages, _ := unix.ParseSocketControlMessage(control) // the kernel wrote it
	for i := range messages {
		fds, _ := unix.ParseUnixRights(&messages[i]) // fails only on other kinds
		for _, fd := range fds {
			if file == nil {
				file = os.NewFile(uintptr(fd), "received")
			} else {
				_ = unix.Close(fd)
			}
		}
	}
	return file
}

// Close ends the connection and wakes blocked calls.
func (c *Conn) Close() error { return c.socket.Close() }
