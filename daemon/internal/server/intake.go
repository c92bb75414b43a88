package server

import (
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/ring"
)

// intake is the goroutine that carries one ring's records to the campaign.
type intake struct {
	session  *session
	ring     *ring.Reader
	records  recordReader
	scored   atomic.Uint64 // bytes of the stream that need no more work
	refusals rate.Sometimes

	pokes    chan struct{}
	drained  chan struct{}
	confirms chan uint64
	last     chan struct{} // closed when the connection has ended
	ended    chan struct{}
	err      error // valid after ended
}

func startIntake(s *session, reader *ring.Reader) *intake {
	in := &intake{
		session: s, ring: reader, refusals: rate.Sometimes{Interval: time.Minute},
		pokes: make(chan struct{}, 1), drained: make(chan struct{}, 1),
		confirms: make(chan uint64, 16), last: make(chan struct{}), ended: make(chan struct{}),
	}
	go func() {
		defer close(in.ended)
		if in.err = in.run(); in.err != nil {
			_ = s.conn.Send(errorMessage(0, in.err), nil, 0)
			_ = s.conn.Close()
		}
	}()
	return in
}

// behind reports whether the ring holds bytes that are not yet dealt with.
func (in *intake) behind() bool { return in.ring.Written() != in.scored.Load() }

func (in *intake) poke() {
	if in.behind() {
		signal(in.pokes)
	}
}

func signal(events chan<- struct{}) {
	select {
	case events <- struct{}{}:
	default:
	}
}

// catchUp reports whether the ring's contents were scored within a moment. It is for
// when there is no pick without them, and a short wait beats a round left unsteered.
func (in *intake) catchUp() bool {
	const moment = 10 * time.Millisecond
	in.poke()
	for expired := time.After(moment); in.behind(); {
		select {
		case <-in.drained:
		case <-expired:
			return false
		}
	}
	return true
}

// confirm has a request answered once the ring's present contents are scored.
func (in *intake) confirm(request uint64) {
	select {
	case in.confirms <- request:
	case <-in.ended:
	}
}

// finish takes what the client wrote before it left, and returns any fault in the ring.
func (in *intake) finish() error {
	close(in.last)
	<-in.ended
	return in.err
}

func (in *intake) run() error {
	for {
		var request uint64
		select {
		case <-in.pokes:
		case request = <-in.confirms:
		case <-in.last:
			return in.drain()
		}
		if err := in.drain(); err != nil {
			return err
		}
		if request == 0 {
			continue
		}
		if err := in.session.send(shmproto.Message{Op: shmproto.OpOK, ID: request}, nil); err != nil {
			return err
		}
	}
}

// drain scores what the ring holds now, as one batch. A client that goes on writing
// rings again, so it cannot keep this from returning.
func (in *intake) drain() error {
	batch, err := in.records.read(in.ring)
	refusal := in.records.takeRefusal()
	if len(batch) > 0 {
		refusal = errors.Join(refusal, in.session.client.Apply(batch))
	}
	in.scored.Store(in.records.taken)
	signal(in.drained)
	if refusal != nil {
		in.session.server.warn("refused a seed", refusal)
		in.refusals.Do(func() { _ = in.session.conn.Send(errorMessage(0, refusal), nil, 0) })
	}
	return err
}

// recordReader is the one place where a ring's bytes become checked records.
type recordReader struct {
	partial []byte // the start of a record that is still being written
	taken   uint64
	refusal error
}

// read returns the whole records that have come, also those ahead of a fault.
func (r *recordReader) read(from *ring.Reader) (batch []*shmproto.Record, err error) {
	stream, err := from.Read(r.partial)
	r.taken += uint64(len(stream) - len(r.partial))
	rest := stream
	for err == nil {
		record, size, fault := shmproto.ParseRecord(rest)
		if size == 0 {
			err = fault
			break
		}
		if rest = rest[size:]; record != nil {
			batch = append(batch, record)
		} else if fault != nil {
			r.refusal = fault
		}
	}
	if r.partial = rest; len(rest) < len(stream) {
		r.partial = append([]byte(nil), rest...) // lets go of a large buffer
	}
	return batch, err
}

func (r *recordReader) takeRefusal() (refusal error) {
	refusal, r.refusal = r.refusal, nil
	return refusal
}
