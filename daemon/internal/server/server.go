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
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/daemon/internal/warnings"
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
	Status   func() ([]byte, error)
	Log      *slog.Logger
	Warnings *warnings.Registry

	notes                *rate.Limiter
	sessions             sync.WaitGroup
	connections, clients atomic.Int64
}

// Serve accepts connections until ctx ends, and returns when all have detached.
func (s *Server) Serve(ctx context.Context, listener *Listener) {
	// A whole machine of fuzzers may start at once, but one that reconnects in a loop must not fill the disk.
	s.notes = rate.NewLimiter(rate.Every(time.Minute), MaxClients)
	defer s.sessions.Wait()
	for ctx.Err() == nil {
		socket, err := listener.accept(ctx)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			s.mend(listener)
			continue
		} else if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // out of descriptors, most likely; some will come free
			s.Warnings.Incident("accept", "cannot accept a connection", err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		conn, err := shmproto.NewConn(socket)
		if err != nil {
			s.Warnings.Incident("stranger", "turned a connection away", err)
			continue
		}
		s.begin(ctx, conn, nil)
	}
}

// begin serves a connection on a goroutine of its own. hello is nil if it is yet to be received.
func (s *Server) begin(ctx context.Context, conn *shmproto.Conn, hello *shmproto.Message) {
	if s.connections.Add(1) > maxConnections {
		s.hangUp(conn, 0, fmt.Errorf("%w: the daemon has %d connections; start a second daemon",
			shmproto.ErrLimit, maxConnections))
		return
	}
	s.sessions.Go(func() {
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		session := &session{server: s, conn: conn}
		err := session.run(ctx, hello)
		s.hangUp(conn, session.greeting, err)
	})
}

func (s *Server) mend(listener *Listener) {
	remade, err := listener.mend()
	if err != nil {
		err = fmt.Errorf("the socket has gone, so no new fuzzer can attach: %w", err)
	} else if remade {
		s.Log.Warn("the socket had gone, and was made again", "socket", listener.path)
	}
	s.Warnings.Condition("socket", err)
}

// note logs a routine event.
func (s *Server) note(log *slog.Logger, event string) {
	if s.notes.Allow() {
		log.Info(event)
	}
}

// hangUp closes a connection, and tells the peer why if the peer did not cause it
// by leaving.
func (s *Server) hangUp(conn *shmproto.Conn, request uint64, cause error) {
	if !peerLeft(cause) {
		s.Warnings.Incident("client-dropped", "dropped a client", cause, "pid", conn.PeerPID())
		_ = conn.Send(errorMessage(request, cause), nil, 0)
	}
	_ = conn.Close()
	s.connections.Add(-1)
}

func peerLeft(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, net.ErrClosed) || errors.Is(err, unix.EPIPE) ||
		errors.Is(err, unix.ECONNRESET)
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
	return shmproto.Message{Op: shmproto.OpError, ID: request, Code: code,
		Text: text[:min(len(text), shmproto.MaxText)]}
}
