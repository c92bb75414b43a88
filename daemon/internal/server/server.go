// Package server turns the daemon's connections and rings into calls on its
// campaigns. A peer that breaks the protocol loses its own connection, no more.
package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/ring"
)

const (
	// MaxClients bounds the attached fuzzers.
	MaxClients = 512
	// maxConnections leaves room beside them, so that status still answers.
	maxConnections = MaxClients + 64
	// patience is how long a peer may take to greet, or to make room for an answer.
	patience = 10 * time.Second
)

// Server serves one listener.
type Server struct {
	Campaigns *campaign.Registry
	// Status returns the document that answers a status request.
	Status func() ([]byte, error)
	Log    *slog.Logger

	warnings             warnings
	connections, clients atomic.Int64
}

// Serve accepts connections until ctx ends, and returns when all have detached.
func (s *Server) Serve(ctx context.Context, listener *Listener) {
	defer context.AfterFunc(ctx, func() { _ = listener.socket.Close() })()
	var sessions sync.WaitGroup
	defer sessions.Wait()
	for {
		socket, err := listener.socket.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // out of descriptors, most likely; some will come free
			s.warn("cannot accept a connection", err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		conn, err := shmproto.NewConn(socket)
		if err != nil {
			s.warn("turned a connection away", err)
			continue
		}
		if s.connections.Add(1) > maxConnections {
			s.hangUp(conn, 0, fmt.Errorf("%w: the daemon has %d connections; start a second daemon", shmproto.ErrLimit, maxConnections))
			continue
		}
		sessions.Go(func() {
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			session := &session{server: s, conn: conn}
			err := session.run()
			s.hangUp(conn, session.greeting, err)
		})
	}
}

// hangUp closes a connection, and tells the peer why if the peer did not cause it
// by leaving.
func (s *Server) hangUp(conn *shmproto.Conn, request uint64, cause error) {
	if !peerLeft(cause) {
		s.warn("dropped a client", cause, "pid", conn.PeerPID())
		_ = conn.Send(errorMessage(request, cause), nil, 0)
	}
	_ = conn.Close()
	s.connections.Add(-1)
}

func peerLeft(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, net.ErrClosed) || errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET)
}

var (
	errVersion     = errors.New("no protocol version in common")
	errUnsupported = errors.New("unsupported request")
)

func errorMessage(request uint64, err error) shmproto.Message {
	code := shmproto.CodeRefused
	switch {
	case errors.Is(err, shmproto.ErrMalformed), errors.Is(err, ring.ErrCorrupt):
		code = shmproto.CodeProtocol
	case errors.Is(err, shmproto.ErrLimit):
		code = shmproto.CodeLimit
	case errors.Is(err, errVersion):
		code = shmproto.CodeVersion
	case errors.Is(err, errUnsupported):
		code = shmproto.CodeUnsupported
	}
	text := err.Error()
	return shmproto.Message{Op: shmproto.OpError, ID: request, Code: code, Text: text[:min(len(text), shmproto.MaxText)]}
}
