package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/dsssched/dsssched/daemon/internal/wake"
)

// session is a link's work on one connection and one set of streams.
type session struct {
	*link
	*streams
	js *connection
	// caughtUp is closed when the ledger is as complete as it will soon get.
	caughtUp     chan struct{}
	noteCaughtUp func()
	resend       wake.Bell   // a seed that send has passed may need sending after all
	suspicious   wake.Bell   // a write failed, so the streams may be gone
	taking       atomic.Bool // receive has a message, and is not waiting for the server
}

// runSession returns nil once the campaign is deserted and the writers have made their last try.
func (l *link) runSession(ctx context.Context, c *connection) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(c.alive, stop)()
	// A server stops listing a deleted stream before it removes its folder, which a
	// namesake made in between would lose.
	var pause time.Duration
	if l.ledgerStreams != nil {
		pause = l.node.timing.deletion
	}
	streams, err := openStreams(ctx, c, l.names, pause)
	if err != nil {
		return err
	}
	s := &session{
		link: l, streams: streams, js: c,
		caughtUp: make(chan struct{}), resend: wake.New(), suspicious: wake.New(),
	}
	s.noteCaughtUp = sync.OnceFunc(func() { close(s.caughtUp) })
	if err := s.checkLedger(ctx); err != nil {
		return err
	}
	l.warn("join", "", nil)

	readers, ctx := errgroup.WithContext(ctx)
	for _, read := range []func(context.Context) error{s.receive, s.hearPeers, s.hearTurns, s.watchStreams} {
		readers.Go(func() error { return read(ctx) })
	}
	// A writer that fails tries again by itself: a full server can still be read.
	var writers sync.WaitGroup
	writers.Go(func() { s.keepSending(ctx) })
	writers.Go(func() { s.keepAnnouncing(ctx) })
	writers.Wait()
	finished := ctx.Err() == nil
	stop()
	if err := readers.Wait(); !finished {
		return err
	}
	return nil
}

// checkLedger makes sure that what earlier sessions read is still there.
func (s *session) checkLedger(ctx context.Context) error {
	last := s.ledger.position()
	if last.sequence == 0 {
		s.ledgerStreams = s.streams
		return nil
	}
	for _, name := range []string{s.names.inputs, "OBJ_" + s.names.objectBucket} {
		if err := s.checkKept(s.ledgerStreams.opened[name], s.opened[name]); err != nil {
			return err
		}
	}
	message, err := s.inputs.GetMsg(ctx, last.sequence)
	if errors.Is(err, jetstream.ErrMsgNotFound) || (err == nil && !message.Time.Equal(last.stored)) {
		return fmt.Errorf("stream %s %w", s.names.inputs, errReplaced)
	}
	return err
}

// checkKept compares a stream with what it was earlier. A later namesake has another
// id in its description, and only a purge moves the start of the inputs.
func (s *session) checkKept(earlier, now *jetstream.StreamInfo) error {
	name := now.Config.Name
	isNamesake := now.Config.Description != earlier.Config.Description
	isPurged := name == s.names.inputs && now.State.FirstSeq > max(earlier.State.FirstSeq, 1)
	if isNamesake || isPurged {
		return fmt.Errorf("stream %s %w", name, errReplaced)
	}
	return nil
}

// watchStreams fails when a stream is deleted, recreated or purged under the session.
// Readers would wait for ever, and writers might not notice.
func (s *session) watchStreams(ctx context.Context) error {
	var reading stallWatch
	for {
		select {
		case <-time.After(s.node.timing.refresh):
		case <-s.suspicious:
		case <-ctx.Done():
			return ctx.Err()
		}
		for name, earlier := range s.opened {
			stream, err := s.js.Stream(ctx, name)
			if errors.Is(err, jetstream.ErrStreamNotFound) {
				return fmt.Errorf("stream %s %w", name, errReplaced)
			} else if err != nil {
				return err
			}
			if err := s.checkKept(earlier, stream.CachedInfo()); err != nil {
				return err
			}
			if name == s.names.inputs {
				s.checkReading(&reading, stream.CachedInfo().State)
			}
		}
	}
}

// noteWrite shows in the status how a writer has fared. After a failure it waits before the writer retries.
func (s *session) noteWrite(ctx context.Context, activity, consequence string, err error) {
	if err == nil {
		s.warn(activity, "", nil)
	} else if ctx.Err() == nil {
		s.warn(activity, consequence, s.js.explain(err))
		s.suspicious.Ring()
		s.pause(ctx, s.node.timing.retry)
	}
}
