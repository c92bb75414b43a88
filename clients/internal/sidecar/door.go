package sidecar

import (
	"context"
	"net"
	"os"
	"strconv"

	"github.com/google/renameio/v2"

	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/places"
)

// A door is the socket that a fuzzer is given while its output folder, and so its daemon, is not
// known: a wrapper may hide the command line. The first hello names the folder. That connection is
// handed to the daemon, and the door becomes a link to the daemon's socket.
type door struct {
	path     string
	listener *net.UnixListener
}

func openDoor() (*door, error) {
	path, err := places.RunSocket(strconv.Itoa(os.Getpid()))
	if err != nil {
		return nil, err
	}
	d := &door{path: path + ".door"}
	_ = os.Remove(d.path) // of a killed run that had our process id
	if d.listener, err = net.ListenUnix("unixpacket", &net.UnixAddr{Name: d.path}); err != nil {
		return nil, err
	}
	d.listener.SetUnlinkOnClose(false)
	return d, nil
}

// awaitFuzzer returns the next connection that greets with a build, or nil once ctx ends.
func (d *door) awaitFuzzer(ctx context.Context) (*shmproto.Conn, shmproto.Message) {
	defer context.AfterFunc(ctx, func() { _ = d.listener.Close() })()
	for {
		socket, err := d.listener.AcceptUnix()
		if err != nil {
			return nil, shmproto.Message{}
		}
		conn, err := shmproto.NewConn(socket)
		if err != nil {
			continue
		}
		stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
		hello, file, err := conn.Receive()
		_ = file.Close()
		if stop() && err == nil && hello.Op == shmproto.OpHello && hello.Build != "" {
			return conn, hello
		}
		_ = conn.Close()
	}
}

// leadTo sends later connections to a daemon. It also brings back a link that was deleted.
func (d *door) leadTo(socket string) {
	if present, _ := os.Readlink(d.path); present != socket {
		_ = renameio.Symlink(socket, d.path) // if not, the run says that its fuzzer is not steered
	}
	_ = d.listener.Close()
}

func (d *door) close() {
	_ = d.listener.Close()
	_ = os.Remove(d.path)
}
