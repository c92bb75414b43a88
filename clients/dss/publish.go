package dss

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dsssched/dsssched/shmproto"
)

// Seed is an entry of the fuzzer's queue.
type Seed struct {
	Entry    uint32 // the fuzzer's own number for it, which picks refer to
	Name     string // its file name, for people
	Input    []byte
	Trace    Trace
	ExecTime time.Duration // of one execution, if known
	Resumed  bool          // it was taken over from an earlier run's queue
}

// Publish makes a seed available for picks. It keeps a copy and returns at once.
// Publishing an entry again reports its trimmed bytes; Name and Trace may then be
// left out. It fails on a seed that is past the protocol's limits.
func (c *Client) Publish(ctx context.Context, seed Seed) error {
	record := shmproto.Record{
		Entry: seed.Entry, Name: seed.Name, Input: seed.Input, Trace: seed.Trace,
		ExecTime: seed.ExecTime, Resumed: seed.Resumed,
	}
	if err := record.Check(); err != nil {
		return fmt.Errorf("dss: %w", err)
	}
	return c.update(ctx, func() {
		record.Input, record.Trace = slices.Clone(record.Input), slices.Clone(record.Trace)
		c.queue.publish(record)
	})
}

// Retract keeps an entry from being picked, until it is published again.
func (c *Client) Retract(ctx context.Context, entry uint32) error {
	return c.update(ctx, func() { c.queue.retract(entry) })
}

func (c *Client) update(ctx context.Context, change func()) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.usable(ctx); err != nil || c.options.Socket == "" {
		return err
	}
	change()
	select {
	case c.wake <- struct{}{}:
	default:
	}
	return nil
}

// Flush waits until the daemon has scored everything published so far. Unlike the
// other calls it waits as long as ctx allows, for an absent daemon too.
func (c *Client) Flush(ctx context.Context) error {
	if c.options.Socket == "" {
		return errors.New("dss: there is no daemon to flush to; set " + shmproto.SocketVariable)
	}
	c.mu.Lock()
	wanted := c.queue.changes
	c.mu.Unlock()
	return c.await(ctx, func() bool { return c.link != nil && c.queue.scored >= wanted })
}

// queue is the client's copy of the fuzzer's queue, and what the daemon has yet
// to hear of it.
type queue struct {
	entries map[uint32]*entry
	order   []*entry // as first published, which is how the daemon breaks ties
	unsent  []*entry
	// changes counts every change ever; the daemon has scored the first scored of them.
	changes, scored uint64
	sending         int // records taken and not yet scored
}

type entry struct {
	record shmproto.Record // its slices are replaced, never written to
	unsent bool
}

func (q *queue) publish(record shmproto.Record) {
	e := q.entries[record.Entry]
	if e == nil {
		if q.entries == nil {
			q.entries = map[uint32]*entry{}
		}
		e = &entry{}
		q.entries[record.Entry], q.order = e, append(q.order, e)
	} else {
		earlier := e.record
		if record.Origin = earlier.Origin; record.Origin == [sha256.Size]byte{} {
			record.Origin = sha256.Sum256(earlier.Input)
		}
		if record.Name == "" {
			record.Name = earlier.Name
		}
		if record.Trace == nil {
			record.Trace = earlier.Trace
		}
		record.Resumed = record.Resumed || earlier.Resumed
	}
	e.record = record
	q.touch(e)
}

func (q *queue) retract(number uint32) {
	if e := q.entries[number]; e != nil {
		e.record.Retracted = true
		q.touch(e)
	}
}

func (q *queue) holds(number uint64) bool {
	e := q.entries[uint32(number)]
	return number < shmproto.MaxEntries && e != nil && !e.record.Retracted
}

func (q *queue) touch(e *entry) {
	q.changes++
	if !e.unsent {
		e.unsent, q.unsent = true, append(q.unsent, e)
	}
}

// startOver prepares for a new connection, which knows no entry.
func (q *queue) startOver() {
	q.unsent, q.scored, q.sending = slices.Clone(q.order), 0, 0
	for _, e := range q.unsent {
		e.unsent = true
	}
}

// take returns the records to send, and the value of scored once they are.
func (q *queue) take() (records []shmproto.Record, changes uint64) {
	for _, e := range q.unsent {
		e.unsent, records = false, append(records, e.record)
	}
	q.unsent, q.sending = nil, len(records)
	return records, q.changes
}

func (q *queue) backlog() int { return len(q.unsent) + q.sending }
