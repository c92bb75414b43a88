package shmproto

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// SocketVariable is the environment variable that names the daemon's socket.
const SocketVariable = "DSSSCHED_SOCKET"

// Conn is either end of a control connection. Send is safe for concurrent use;
// Receive belongs to one goroutine.
type Conn struct {
	socket *net.UnixConn
	raw    syscall.RawConn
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
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	peer, err := peerOf(raw)
	if err == nil && int(peer.Uid) != os.Geteuid() {
		err = fmt.Errorf("the other end of the socket is user %d and this is user %d; "+
			"run the daemon and its fuzzers as one user", peer.Uid, os.Geteuid())
	}
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return &Conn{socket: socket, raw: raw, pid: int(peer.Pid), packet: make([]byte, MaxPacket)}, nil
}

func peerOf(raw syscall.RawConn) (peer *unix.Ucred, err error) {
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
	// The clock starts only once the socket is full. A deadline set beforehand would
	// also count time for which this process did not run, and fail a healthy peer.
	waited := false
	writeErr := c.raw.Write(func(fd uintptr) bool {
		_, _, err = transfer(unix.SYS_SENDMSG, fd, packet, rights, unix.MSG_NOSIGNAL)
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
	var n int
	var header unix.Msghdr
	var err error
	readErr := c.raw.Read(func(fd uintptr) bool {
		// A peer that left with packets unread is reported once, ahead of what it sent.
		for range 2 {
			n, header, err = transfer(unix.SYS_RECVMSG, fd, c.packet, control[:], unix.MSG_CMSG_CLOEXEC)
			if !errors.Is(err, unix.ECONNRESET) {
				break
			}
		}
		return !errors.Is(err, unix.EAGAIN)
	})
	if err = cmp.Or(readErr, os.NewSyscallError("recvmsg", err)); err != nil {
		return Message{}, nil, err
	}
	file := firstFile(control[:header.Controllen])
	var m Message
	switch {
	case n == 0:
		err = io.EOF
	case header.Flags&unix.MSG_TRUNC != 0:
		err = fmt.Errorf("%w: a control packet is past the limit of %d bytes", ErrMalformed, MaxPacket)
	default:
		m, err = decodeMessage(c.packet[:n])
	}
	if err != nil && file != nil {
		return m, nil, errors.Join(err, file.Close())
	}
	return m, file, err
}

// transfer is sendmsg or recvmsg, which never block here. It does not tell Go's scheduler of the
// call, for that would wake the scheduler's monitor thread: a tenth of a quiet daemon's CPU.
func transfer(call, fd uintptr, packet, control []byte, flags uintptr) (int, unix.Msghdr, error) {
	vector := unix.Iovec{Base: &packet[0]}
	vector.SetLen(len(packet))
	header := unix.Msghdr{Iov: &vector, Iovlen: 1, Control: unsafe.SliceData(control)}
	header.SetControllen(len(control))
	n, _, errno := unix.RawSyscall(call, fd, uintptr(unsafe.Pointer(&header)), flags|unix.MSG_DONTWAIT)
	if errno != 0 {
		return 0, unix.Msghdr{}, errno
	}
	return int(n), header, nil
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
