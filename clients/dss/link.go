package dss

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/ring"
)

const (
	firstRetry = 50 * time.Millisecond
	lastRetry  = 250 * time.Millisecond
	// sendChunk is how much is encoded ahead of the ring.
	sendChunk = 1 << 20
)

// link is one connection, from its greeting to its end.
type link struct {
	conn     *shmproto.Conn
	patience time.Duration
	ended    chan struct{}

	// Client.mu guards the rest. The ring stays mapped while this is Client.link.
	ring        *ring.Writer
	lastID      uint64
	calls       map[uint64]chan shmproto.Message // a nil channel: the caller gave up
	overdue     int                              // calls given up and not yet answered
	seenOffers  uint64
	moreOffered bool
}

// send has no error to return: on a failure it ends the link, and the client
// carries on with the next one.
func (l *link) send(m shmproto.Message) {
	if l.conn.Send(m, nil, l.patience) != nil {
		_ = l.conn.Close()
	}
}

// responsive reports whether there is a link whose daemon owes no answer. Only then
// is anything optional sent, so that a stopped daemon's socket never fills. The
// caller holds Client.mu.
func (l *link) responsive() bool { return l != nil && l.overdue == 0 }

// call sends a request. It returns a zero Message if ctx or the link ends first.
func (c *Client) call(ctx context.Context, l *link, request shmproto.Message) shmproto.Message {
	answers := make(chan shmproto.Message, 1)
	c.mu.Lock()
	l.lastID++
	request.ID, l.calls[l.lastID] = l.lastID, answers
	c.mu.Unlock()
	l.send(request)
	select {
	case answer := <-answers:
		return answer
	case <-ctx.Done():
	case <-l.ended:
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(answers) > 0 { // answers are delivered under mu, so none can slip past this
		return <-answers
	}
	l.calls[request.ID] = nil
	l.overdue++
	return shmproto.Message{}
}

func (c *Client) stayAttached(ctx context.Context) {
	defer close(c.stopped)
	for pause := firstRetry; c.options.Socket != ""; pause = min(2*pause, lastRetry) {
		began := time.Now()
		err := c.runLink(ctx)
		if ctx.Err() != nil {
			return
		}
		c.mu.Lock()
		c.stats.Problem = fmt.Errorf("no daemon at %s: %w", c.options.Socket, err)
		c.announce()
		c.mu.Unlock()
		if time.Since(began) > lastRetry {
			pause = firstRetry
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// runLink connects, and returns why the connection ended.
func (c *Client) runLink(ctx context.Context) error {
	conn, err := shmproto.Dial(ctx, c.options.Socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	l := &link{
		conn:     conn,
		patience: c.options.Patience,
		ended:    make(chan struct{}),
		lastID:   1,
		calls:    map[uint64]chan shmproto.Message{},
	}
	if l.ring, err = c.greet(l); err != nil {
		return err
	}
	defer l.ring.Close()

	c.mu.Lock()
	c.link, c.stats.Problem = l, nil
	c.queue.startOver()
	c.announce()
	c.mu.Unlock()
	sent := make(chan error)
	go func() {
		err := c.sendRecords(ctx, l)
		_ = conn.Close()
		sent <- err
	}()
	err = c.receive(l)

	c.mu.Lock()
	c.link = nil
	c.announce()
	c.mu.Unlock()
	close(l.ended)
	return errors.Join(<-sent, err)
}

func (c *Client) greet(l *link) (*ring.Writer, error) {
	// Even if this fails, a daemon that hung up may have left its reason.
	_ = l.conn.Send(shmproto.Message{
		Op: shmproto.OpHello, ID: l.lastID, Min: 1, Max: shmproto.Version,
		Build: c.options.Build, Target: c.options.Target, Name: c.options.Name,
		Group: c.options.Group, Output: c.options.Output,
	}, nil, l.patience)
	answer, file, err := l.conn.Receive()
	if file != nil {
		defer file.Close()
	}
	switch {
	case err != nil:
		return nil, err
	case answer.Op == shmproto.OpError:
		return nil, refusal(answer)
	case answer.Op != shmproto.OpWelcome || answer.Version != shmproto.Version || file == nil:
		return nil, fmt.Errorf("%w: the greeting was answered with %.20q, version %d",
			shmproto.ErrMalformed, answer.Op, answer.Version)
	}
	return ring.Open(file)
}

func refusal(m shmproto.Message) error { return fmt.Errorf("the daemon refused: %s", m.Text) }

// receive hands answers to their callers until the connection ends.
func (c *Client) receive(l *link) error {
	for {
		m, file, err := l.conn.Receive()
		if m.Op == shmproto.OpInputs && m.Count > 0 {
			err = c.receiveInputs(l, file)
		} else if file != nil {
			_ = file.Close()
		}
		switch {
		case errors.Is(err, io.EOF):
			return errors.New("it hung up")
		case err != nil:
			return err
		case m.Code == shmproto.CodeProtocol:
			return refusal(m)
		}

		c.mu.Lock()
		if m.Op == shmproto.OpError {
			c.stats.Problem = refusal(m)
		}
		answers, asked := l.calls[m.ID]
		delete(l.calls, m.ID)
		late := asked && answers == nil
		if late {
			l.overdue--
		} else if asked {
			answers <- m
		}
		c.mu.Unlock()
		if late && m.Op == shmproto.OpPick {
			l.abandon(m.ID)
		}
	}
}

// sendRecords keeps the daemon up to date until the link ends. It waits for the
// answer to each doorbell, so a stopped daemon's socket never fills with them.
func (c *Client) sendRecords(ctx context.Context, l *link) (err error) {
	for {
		c.mu.Lock()
		records, changes := c.queue.take()
		c.mu.Unlock()
		var stream []byte
		for len(records) > 0 || len(stream) > 0 {
			for ; len(records) > 0 && len(stream) < sendChunk; records = records[1:] {
				stream = records[0].Append(stream)
			}
			if stream, err = l.ring.Write(stream); err != nil {
				return err
			}
			if c.call(ctx, l, shmproto.Message{Op: shmproto.OpRing}).Op != shmproto.OpOK {
				return nil // the receiver knows why
			}
		}
		c.mu.Lock()
		c.queue.scored, c.queue.sending = changes, 0
		c.announce()
		c.mu.Unlock()
		select {
		case <-c.wake:
		case <-l.ended:
			return nil
		}
	}
}
