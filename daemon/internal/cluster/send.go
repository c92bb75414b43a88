package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// This much may await the server's acknowledgement. Claims queue behind it.
const windowMessages, windowBytes = 256, 512 << 10

// errCodeDuplicateInFlight is a replicated stream's answer while another machine's copy of
// an input is still on its way to the replicas.
const errCodeDuplicateInFlight jetstream.ErrorCode = 10164

// keepSending publishes the seeds that the stream lacks, until the campaign is
// deserted. That includes imported ones, since their finder may be gone when the
// server loses them.
func (s *session) keepSending(ctx context.Context) {
	select {
	case <-s.caughtUp: // before that, everything would seem to be lacking
	case <-ctx.Done():
	}
	var done progress
	for ctx.Err() == nil {
		last := s.deserted()
		err := s.sendFrom(ctx, &done)
		s.noteWrite(ctx, "publish", "cannot publish its finds", err)
		if last {
			return
		}
		if err != nil {
			continue
		}
		s.warn("keep", "cannot publish some seeds", done.lastLoss)
		select {
		case <-s.found:
		case <-s.resend:
			done = progress{}
		case <-s.exchange.Deserted:
		case <-ctx.Done():
		}
	}
}

// progress is how far the seeds have been dealt with.
type progress struct {
	next     int // the first seed that has not
	lost     int // how many of the seeds before it had no bytes to send
	lastLoss error
}

// sendFrom publishes up to the newest seed, and advances done as the server confirms.
func (s *session) sendFrom(ctx context.Context, done *progress) error {
	for {
		reached, window, err := s.sendWindow(ctx, *done)
		for _, answer := range window {
			if failure := s.confirm(ctx, answer); err == nil {
				err = failure
			}
		}
		if err != nil {
			return err
		}
		*done = reached
		s.sent.Store(int64(done.next - done.lost))
		if s.exchange.Digests(done.next) == nil {
			return nil
		}
	}
}

func (s *session) sendWindow(ctx context.Context, p progress) (_ progress, window []jetstream.PubAckFuture, _ error) {
	for size := 0; len(window) < windowMessages && size < windowBytes; p.next++ {
		forms := s.exchange.Digests(p.next)
		if forms == nil {
			break
		}
		after, wanted := s.ledger.wants(forms)
		if !wanted {
			continue
		}
		input, err := s.exchange.Input(p.next)
		if err == nil && input == nil {
			err = errors.New("their bytes did not fit in memory; give the daemon a --state folder with room")
		}
		if err != nil {
			p.lost++
			p.lastLoss = err
			continue
		}
		answer, err := s.publish(ctx, hexDigest(forms[0]), input, after)
		if err != nil {
			return p, window, err
		}
		window = append(window, answer)
		size += len(input)
	}
	return p, window, nil
}

// publish sends an input on the condition that message after is the last under its
// subject, 0 for none. So the server keeps one good copy, however many machines find it.
func (s *session) publish(
	ctx context.Context, name hexDigest, input []byte, after uint64,
) (jetstream.PubAckFuture, error) {
	message := nats.NewMsg(s.names.inputPrefix + name.String())
	if len(input) <= maxInline {
		message.Data = input
	} else if err := s.upload(ctx, name, input, after != 0); err != nil {
		return nil, fmt.Errorf("storing a large input: %w", err)
	} else {
		message.Header.Set(objectHeader, "1")
	}
	return s.js.PublishMsgAsync(message, jetstream.WithExpectLastSequencePerSubject(after))
}

func (s *session) confirm(ctx context.Context, answer jetstream.PubAckFuture) error {
	select {
	case <-answer.Ok():
		s.published.Add(1)
		return nil
	case err := <-answer.Err():
		if isRefusal(err, jetstream.JSErrCodeStreamWrongLastSequence, errCodeDuplicateInFlight) {
			return nil // another machine was first; if its copy is corrupt, receive says so
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
