package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// streams are a campaign's places on the server, opened.
type streams struct {
	inputs, turns jetstream.Stream
	objects       jetstream.ObjectStore
	bucket        jetstream.KeyValue
	// opened has each stream as it then was, those behind the buckets too.
	opened map[string]*jetstream.StreamInfo
}

// openStreams makes what is missing, after a pause. It leaves what exists as it is,
// since an operator may have given it replicas or limits.
func openStreams(ctx context.Context, js jetstream.JetStream, n names, pause time.Duration) (*streams, error) {
	s := &streams{opened: map[string]*jetstream.StreamInfo{}}
	id := ", id " + rand.Text()
	var err error
	open := func(name string, size sizing, create func(maxBytes int64) error) (stream jetstream.Stream) {
		if err != nil {
			return nil
		}
		if stream, err = js.Stream(ctx, name); errors.Is(err, jetstream.ErrStreamNotFound) {
			sleep(ctx, pause)
			pause = 0
			// Another daemon may be making it too, so what counts is that it then exists.
			failure := size.create(ctx, js, create)
			if stream, err = js.Stream(ctx, name); err != nil && failure != nil {
				err = failure
			}
		}
		if err == nil {
			s.opened[name] = stream.CachedInfo()
			err = checkFormat(name, stream.CachedInfo().Config.Description)
		}
		return stream
	}
	plain := func(size sizing, config jetstream.StreamConfig) jetstream.Stream {
		config.Storage, config.MaxMsgSize = jetstream.FileStorage, maxMessage
		return open(config.Name, size, func(maxBytes int64) error {
			config.MaxBytes = maxBytes
			_, err := js.CreateStream(ctx, config)
			return err
		})
	}
	s.turns = plain(turnsSize,
		jetstream.StreamConfig{Name: n.turns, Description: n.turnsLabel + id, Subjects: []string{n.turnSubject}})
	open("KV_"+n.peersBucket, peersSize, func(maxBytes int64) error {
		// With some history, a value is still delivered when the next is close behind.
		_, err := js.CreateKeyValue(ctx, jetstream.KeyValueConfig{
			Bucket: n.peersBucket, Description: n.turnsLabel + id, TTL: claimLife, History: 8, MaxValueSize: maxMessage,
			MaxBytes: maxBytes,
		})
		return err
	})
	s.inputs = plain(inputsSize, jetstream.StreamConfig{
		Name: n.inputs, Description: n.inputsLabel + id, Subjects: []string{n.inputPrefix + "*"},
		Discard: jetstream.DiscardNew,
	})
	open("OBJ_"+n.objectBucket, inputsSize, func(maxBytes int64) error {
		_, err := js.CreateObjectStore(ctx,
			jetstream.ObjectStoreConfig{Bucket: n.objectBucket, Description: n.inputsLabel + id, MaxBytes: maxBytes})
		return err
	})
	if err == nil {
		err = checkRetention(s.opened[n.inputs].Config)
	}
	if err == nil {
		s.objects, err = js.ObjectStore(ctx, n.objectBucket)
	}
	if err == nil {
		s.bucket, err = js.KeyValue(ctx, n.peersBucket)
	}
	return s, err
}

// checkRetention refuses a stream that drops old inputs: the daemons would send them
// again, round and round.
func checkRetention(config jetstream.StreamConfig) error {
	limited := config.MaxMsgs > 0 || config.MaxBytes > 0
	if config.Retention != jetstream.LimitsPolicy || config.MaxAge > 0 ||
		(limited && config.Discard != jetstream.DiscardNew) {
		return fmt.Errorf("stream %s is set to drop old inputs; "+
			"give it no max_age, and limit it only with discard policy new", config.Name)
	}
	return nil
}

// errReplaced ends a session whose streams are no longer the ones that it opened.
var errReplaced = errors.New("was deleted or emptied")

// follow hands a stream's messages from a sequence number on to take, in order, until
// either fails or ctx ends.
func follow(
	ctx context.Context, stream jetstream.Stream, from uint64, take func(jetstream.Msg, *jetstream.MsgMetadata) error,
) error {
	consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: from, InactiveThreshold: claimLife,
		MaxResetAttempts: 1, // its retries cannot be cancelled, and a new session does as well
	})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessagesWithBytesLimit(512, 8*maxMessage))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for {
		message, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return fmt.Errorf("reading a stream: %w", err)
		}
		metadata, err := message.Metadata()
		if err == nil {
			err = take(message, metadata)
		}
		if err != nil {
			return err
		}
	}
}
