package dss

import (
	"context"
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
	Imported bool          // another fuzzer found it
	Steady   bool          // it hit the same edges in several runs in a row
	Parent   *uint32       // the entry from which it was mutated, if known
}

// Publish makes a seed available for picks. It keeps a copy and returns at once.
// Publishing an entry again reports its trimmed bytes; Name and Trace may then be
// left out. It fails on a seed that is past the protocol's limits; NextOr gives
// such an entry its turns without the daemon.
func (c *Client) Publish(ctx context.Context, seed Seed) error {
	record := shmproto.Record{
		Entry: seed.Entry, Name: seed.Name, Input: seed.Input, Trace: seed.Trace,
		ExecTime: seed.ExecTime, Resumed: seed.Resumed, Imported: seed.Imported, Steady: seed.Steady,
	}
	if seed.Parent != nil && *seed.Parent < shmproto.MaxEntries {
		record.Parent = 1 + *seed.Parent
	}
	if err := record.Check(); err != nil {
		if errors.Is(err, shmproto.ErrLimit) {
			_ = c.update(ctx, func() { c.queue.withhold(seed.Entry) }) // the limit is the error to report
		}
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
