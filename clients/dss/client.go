// Package dss attaches a fuzzer written in Go to the dsssched daemon.
//
// The fuzzer publishes each entry of its queue, asks which one to fuzz next, and
// says when it is done. Nothing here holds it up: publishing only takes a copy,
// and without a prompt answer Next tells the fuzzer to use its own order. The
// client connects, reconnects and catches up by itself.
package dss

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/dsssched/dsssched/shmproto"
)

// ErrClosed is returned by calls on a client after Close.
var ErrClosed = errors.New("dss: the client is closed")

// Options say which daemon and which campaign a client joins.
type Options struct {
	// Socket is the daemon's path. It defaults to DSSSCHED_SOCKET; with neither, the
	// client does nothing and Next never has a pick.
	Socket string
	// Target is the path of the program under test.
	Target string
	// Build names the campaign; fuzzers with the same edge numbers must agree on it.
	// It defaults to DSSSCHED_BUILD, and then to the SHA-256 of Target, or of this
	// program if there is no Target.
	Build string
	// Name tells this fuzzer from others in the daemon's status.
	Name string
	// Patience is the longest that a call waits for the daemon. It defaults to 50 ms.
	Patience time.Duration
	// Group names fuzzers that are offered each other's inputs whatever their builds.
	// It defaults to DSSSCHED_GROUP. Without one, those with the same Output are a group.
	Group string
	// Output is the folder that this fuzzer shares with others, like afl-fuzz's -o.
	Output string
	// Explores says that the fuzzer obeys Pick.Explore.
	Explores bool
}

// Stats says how a client is faring.
type Stats struct {
	Socket    string // empty if no daemon is configured
	Attached  bool
	Picks     uint64 // seeds that the daemon chose
	Fallbacks uint64 // calls of Next that got no answer in time
	Problem   error  // why it is not attached, or what the daemon last refused
}

// Client is one fuzzer's attachment to the daemon. It is safe for concurrent use.
type Client struct {
	options Options
	stop    context.CancelFunc
	stopped chan struct{}
	wake    chan struct{} // there is something to send

	mu      sync.Mutex
	changed chan struct{} // closed and replaced when link, scored or closed changes
	link    *link         // nil while detached
	closed  bool
	queue   queue
	inbox   [][]byte // offered inputs that Fetch has not returned yet
	stats   Stats
	limit   time.Duration // of a round, as the daemon last named it
	reports reports
}

// Attach starts a client. It fails only on bad options: a daemon that is absent is
// joined when it appears.
func Attach(options Options) (*Client, error) {
	options.Socket = cmp.Or(options.Socket, os.Getenv(shmproto.SocketVariable))
	options.Patience = cmp.Or(options.Patience, 50*time.Millisecond)
	c := &Client{
		stopped: make(chan struct{}), wake: make(chan struct{}, 1), changed: make(chan struct{}),
		stats: Stats{Socket: options.Socket},
	}
	if options.Socket != "" {
		if err := cmp.Or(options.resolveBuild(), options.resolveGroup()); err != nil {
			return nil, err
		}
		c.limit = firstLimit
	}
	c.options = options
	ctx, stop := context.WithCancel(context.Background())
	c.stop = stop
	go c.stayAttached(ctx)
	// A daemon that is there should make the first pick too.
	_ = c.awaitBriefly(ctx, options.Patience, func() bool {
		return options.Socket == "" || c.link != nil || c.stats.Problem != nil
	})
	return c, nil
}

// Stats returns the client's present condition.
func (c *Client) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := c.stats
	stats.Attached = c.link != nil
	return stats
}

// Close sends what is waiting, if the daemon takes it within a second, and
// detaches. Open picks are abandoned.
func (c *Client) Close() error {
	_ = c.awaitBriefly(context.Background(), time.Second, func() bool {
		return !c.link.responsive() || c.queue.backlog() == 0
	})
	c.mu.Lock()
	c.closed = true
	c.announce()
	c.mu.Unlock()
	c.sendNews()
	c.stop()
	<-c.stopped
	return nil
}

// usable says why a call should not start. The caller holds mu.
func (c *Client) usable(ctx context.Context) error {
	if c.closed {
		return ErrClosed
	}
	return ctx.Err()
}

// announce wakes every await. The caller holds mu.
func (c *Client) announce() {
	close(c.changed)
	c.changed = make(chan struct{})
}

// await returns once ready, which runs under mu, is true.
func (c *Client) await(ctx context.Context, ready func() bool) error {
	for {
		c.mu.Lock()
		done, changed, err := ready(), c.changed, c.usable(ctx)
		c.mu.Unlock()
		if done {
			return nil
		} else if err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (c *Client) awaitBriefly(ctx context.Context, limit time.Duration, ready func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return c.await(ctx, ready)
}
