package cluster

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
)

// corruption is an error in a message itself, which reading it again would not mend.
type corruption struct{ error }

// receive imports the stream's inputs, from where the last session stopped.
func (s *session) receive(ctx context.Context) error {
	state := s.inputs.CachedInfo().State
	if s.noteLag(state) == 0 {
		s.noteCaughtUp()
	}
	return follow(ctx, s.inputs, s.ledger.position().sequence+1,
		func(message jetstream.Msg, metadata *jetstream.MsgMetadata) error {
			sequence := metadata.Sequence.Stream
			s.taking.Store(true)
			defer s.taking.Store(false)
			err := s.take(ctx, message, sequence)
			if errors.As(err, &corruption{}) {
				s.skip(fmt.Sprint("input ", sequence), err)
			} else if err != nil {
				return err
			}
			s.ledger.advance(position{sequence, metadata.Timestamp})
			s.lag.Store(metadata.NumPending)
			if sequence >= state.LastSeq || metadata.NumPending == 0 {
				s.noteCaughtUp()
			}
			return nil
		})
}

func (s *session) noteLag(state jetstream.StreamState) (lag uint64) {
	lag = min(state.LastSeq-min(s.ledger.position().sequence, state.LastSeq), state.Msgs)
	s.lag.Store(lag)
	return lag
}

// stallWatch is where reading last stood still, and since when.
type stallWatch struct {
	sequence uint64
	since    time.Time
}

// checkReading warns of a server that lists messages and does not deliver them. One
// that has lost a stream's files does that, with no error, until it is restarted.
func (s *session) checkReading(watch *stallWatch, state jetstream.StreamState) {
	lag, sequence := s.noteLag(state), s.ledger.position().sequence
	var stall error
	switch {
	case lag == 0 || s.taking.Load():
		*watch = stallWatch{}
	case watch.since.IsZero() || sequence != watch.sequence:
		*watch = stallWatch{sequence, time.Now()}
	case time.Since(watch.since) > s.node.timing.request:
		stall = fmt.Errorf("the server lists %d more inputs but does not deliver them; "+
			"restart nats-server, and the daemons will send what it has lost", lag)
	}
	s.warn("read", "is not being imported", stall)
}

// take checks one message against its subject, and offers its input to the fuzzers.
func (s *session) take(ctx context.Context, message jetstream.Msg, sequence uint64) (err error) {
	var name hexDigest
	if err := name.UnmarshalText([]byte(strings.TrimPrefix(message.Subject(), s.names.inputPrefix))); err != nil {
		return corruption{err}
	}
	digest, input := campaign.Digest(name), message.Data()
	if message.Headers().Get(objectHeader) != "" {
		input, err = s.download(ctx, name, sequence)
	}
	if err == nil && sha256.Sum256(input) != digest {
		err = corruption{errors.New("its bytes do not have the digest that it names")}
	}
	if errors.As(err, &corruption{}) {
		s.ledger.noteSpoiled(digest, sequence)
		s.resend.Ring()
	}
	if err == nil && !s.ledger.known(digest) {
		err = s.offer(ctx, digest, input)
	}
	if err == nil {
		s.ledger.notePresent(digest)
	}
	return err
}

// offer waits for the campaign to have room. The rest of the stream waits on the server.
func (s *session) offer(ctx context.Context, digest campaign.Digest, input []byte) error {
	for began := time.Now(); ctx.Err() == nil; sleep(ctx, s.node.timing.tick/50) {
		if news, room := s.exchange.Import(digest, input); room {
			if news {
				s.imported.Add(1)
			}
			s.warn("import", "", nil)
			return nil
		}
		s.noteCaughtUp() // finds made here must not wait too; the server refuses any that it has
		if time.Since(began) > s.node.timing.expiry {
			s.warn("import", "has stopped importing",
				errors.New("the fuzzers here are not taking the inputs on offer; resume or end any that is stopped"))
		}
	}
	return ctx.Err()
}
