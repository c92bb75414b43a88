package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/dsssched/dsssched/shmproto"
)

// transferTime is how long an object may take, on a link as slow as 1 Mbit/s.
func (s *session) transferTime(size uint64) time.Duration {
	return s.node.timing.request + time.Duration(size)*time.Second/(128<<10)
}

// upload puts an input in the object store. Unless it must be replaced, one that is
// there stays: replacing it would cut off whoever is reading it.
func (s *session) upload(ctx context.Context, name hexDigest, input []byte, replace bool) error {
	if _, err := s.objects.GetInfo(ctx, name.String()); err == nil && !replace {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.transferTime(uint64(len(input))))
	defer cancel()
	_, err := s.objects.Put(ctx, jetstream.ObjectMeta{Name: name.String()},
		pacedReader{ctx, s.js.Conn(), bytes.NewReader(input)})
	return err
}

// pacedReader yields each chunk once the server has the one before. Otherwise claims
// and pings would queue behind megabytes, and a slow link would pass for a dead one.
type pacedReader struct {
	ctx   context.Context
	conn  *nats.Conn
	input io.Reader
}

func (r pacedReader) Read(chunk []byte) (int, error) {
	if err := r.conn.FlushWithContext(r.ctx); err != nil {
		return 0, err
	}
	return r.input.Read(chunk)
}

// download returns the object that message sequence stands for.
func (s *session) download(ctx context.Context, name hexDigest, sequence uint64) ([]byte, error) {
	info, err := s.objects.GetInfo(ctx, name.String())
	switch {
	case errors.Is(err, jetstream.ErrObjectNotFound), errors.Is(err, jetstream.ErrBadObjectMeta):
		return nil, corruption{err}
	case err != nil:
		return nil, err
	case info.Size > shmproto.MaxInput:
		return nil, corruption{fmt.Errorf("its object has %d bytes, more than any input", info.Size)}
	}
	limited, cancel := context.WithTimeout(ctx, s.transferTime(info.Size))
	defer cancel()
	input, read := make([]byte, info.Size), make(chan error, 1)
	go func() { // a read heeds the deadline of its context, but not its cancellation
		object, err := s.objects.Get(limited, name.String())
		if err == nil {
			_, err = io.ReadFull(object, input)
			_ = object.Close()
		}
		read <- err
	}()
	select {
	case err = <-read:
	case <-ctx.Done():
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err == nil:
		return input, nil
	case s.stalledAt == sequence: // for the second time on a live connection, so chunks are missing
		return nil, corruption{err}
	}
	s.stalledAt = sequence
	return nil, fmt.Errorf("fetching a large input: %w", err)
}
