package sidecar

import (
	"context"
	"errors"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/shmproto"
)

// foreignDaemon is a daemon that another process started.
type foreignDaemon struct {
	pid int // 0 if it cannot be told
	// kept says that another Keeper started it, so that nobody will once that one has left.
	kept bool
}

// listener reports whether a daemon has the socket open, even a stopped one, and its
// process id if that can be told.
func listener(ctx context.Context, socket string) (pid int, listening bool) {
	conn, err := shmproto.Dial(ctx, socket)
	if err != nil {
		return 0, errors.Is(err, unix.EAGAIN) // a full backlog
	}
	defer conn.Close()
	return conn.PeerPID(), true
}

func describeDaemon(pid int) foreignDaemon {
	daemon, known := stat(pid)
	parent, _ := stat(daemon.PPID)
	return foreignDaemon{pid: pid, kept: known && parent.Comm == daemon.Comm}
}

func (d foreignDaemon) alive() bool {
	_, alive := stat(d.pid)
	return alive
}
