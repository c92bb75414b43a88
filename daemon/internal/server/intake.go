package server

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/dsssched/dsssched/daemon/internal/wake"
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

	// asked is set at the first request for a pick, until what was held back has been taken.
	asked atomic.Bool
	asks  sync.Once

	pokes    wake.Bell
	drained  wake.Bell
	confirms chan uint64
	last     chan struct{} // closed when the connection has ended
	ended    chan struct{}
	err      error // valid after ended
}

func startIntake(s *session, reader *ring.Reader) *intake {
	in := &intake{
		session: s, ring: reader, refusals: rate.Sometimes{Interval: time.Minute},
		pokes: wake.New(), drained: wake.New(),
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
func (in *intake) behind() bool { return in.ring.Written() != in.scored.Load() || in.asked.Load() }

// noteRequest follows each request for a pick. The first ends the dry run.
func (in *intake) noteRequest() { in.asks.Do(func() { in.asked.Store(true) }) }

func (in *intake) poke() {
	if in.behind() {
		in.pokes.Ring()
	}
}

// catchUp reports whether the ring's contents were taken within a moment, and waits out the
// rest of that for their scores. It is for when there is no pick without them, and a short
// wait beats a round left unsteered.
func (in *intake) catchUp() bool {
	moment, stop := context.WithTimeout(context.Background(), 10*time.Millisecond)
	defer stop()
	in.poke()
	for in.behind() {
		select {
		case <-in.drained:
		case <-moment.Done():
			return false
		}
	}
	in.session.client.AwaitScores(moment)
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

// holdLimit is how long records wait for the end of a dry run that the client does not announce.
const holdLimit = 200 * time.Millisecond

func (in *intake) run() error {
	client := in.session.client
	for {
		var request uint64
		var overdue <-chan time.Time
		if client.Impatient() {
			overdue = time.After(holdLimit)
		}
		conclude := false
		select {
		case <-in.pokes:
		case request = <-in.confirms:
		case <-overdue:
			conclude = client.Impatient()
		case <-in.last:
			return in.drain(true)
		}
		if err := in.drain(conclude); err != nil {
			return err
		}
		if request == 0 {
			continue
		}
		if err := in.excuse(client.Settle()); err != nil {
			return err
		}
		if err := in.session.send(shmproto.Message{Op: shmproto.OpOK, ID: request}, nil); err != nil {
			return err
		}
	}
}

// drain takes what the ring holds now, as one batch. A client that goes on writing
// rings again, so it cannot keep this from returning.
func (in *intake) drain(conclude bool) error {
	client, asked := in.session.client, in.asked.Load()
	memory := batches.Get().(*batch)
	defer batches.Put(memory)
	records, err := in.records.read(in.ring, memory)
	err = cmp.Or(err, in.excuse(in.records.takeRefusal()))
	if len(records) > 0 {
		err = cmp.Or(in.excuse(client.Apply(records)), err)
	}
	if conclude || asked || err != nil { // whole records count, also those ahead of a fault
		err = cmp.Or(err, in.excuse(client.Conclude()))
	}
	in.asked.CompareAndSwap(asked, false)
	in.scored.Store(in.records.taken)
	in.drained.Ring()
	return err
}

// excuse tells of a refusal at a limit, and returns any other error, which ends the connection.
func (in *intake) excuse(err error) error {
	if !errors.Is(err, shmproto.ErrLimit) {
		return err
	}
	in.session.server.Warnings.Incident("limit", "refused a seed", err)
	in.refusals.Do(func() { _ = in.session.conn.Send(errorMessage(0, err), nil, 0) })
	return nil
}

// A batch is the memory for one reading of a ring. Batches are shared, since most rings are
// quiet most of the time.
type batch struct {
	stream  []byte
	records []*shmproto.Record // past its length are those of earlier readings, to be used again
}

var batches = sync.Pool{New: func() any { return new(batch) }}

// spare returns a record that is not among the batch's.
func (b *batch) spare() *shmproto.Record {
	if unused := b.records[len(b.records):cap(b.records)]; len(unused) > 0 && unused[0] != nil {
		return unused[0]
	}
	return new(shmproto.Record)
}

// recordReader is the one place where a ring's bytes become checked records.
type recordReader struct {
	partial []byte // the start of a record that is still being written
	taken   uint64
	refusal error
}

// read returns the whole records that have come, also those ahead of a fault. They are valid
// until b is used again.
func (r *recordReader) read(from *ring.Reader, b *batch) (records []*shmproto.Record, err error) {
	b.stream, err = from.Read(append(b.stream[:0], r.partial...))
	b.records = b.records[:0]
	r.taken += uint64(len(b.stream) - len(r.partial))
	rest := b.stream
	for err == nil {
		record, size, fault := shmproto.ParseRecordInto(b.spare(), rest)
		if size == 0 {
			err = fault
			break
		}
		rest = rest[size:]
		if record != nil {
			b.records = append(b.records, record)
		} else if fault != nil {
			r.refusal = fault
		}
	}
	r.partial = bytes.Clone(rest)
	return b.records, err
}

func (r *recordReader) takeRefusal() (refusal error) {
	refusal, r.refusal = r.refusal, nil
	return refusal
}
