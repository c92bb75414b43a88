package cluster

import (
	"context"
	"net"
	"sync/atomic"
	"time"
)

// traffic counts bytes on the wire. The library's own counts are behind a lock that
// it holds during writes, and a status must not wait for the network.
type traffic struct{ sent, received atomic.Uint64 }

// dialer makes connections that are counted, and that end with ctx.
type dialer struct {
	ctx      context.Context
	traffic  *traffic
	patience time.Duration
	failure  error // the library reports a refusal only as "no servers available"
}

func (d *dialer) Dial(network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: d.patience}).DialContext(d.ctx, network, address)
	if err != nil {
		d.failure = err
		return nil, err
	}
	context.AfterFunc(d.ctx, func() { _ = conn.Close() })
	return countedConn{conn, d.traffic}, nil
}

type countedConn struct {
	net.Conn
	traffic *traffic
}

func (c countedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.traffic.received.Add(uint64(n))
	return n, err
}

func (c countedConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.traffic.sent.Add(uint64(n))
	return n, err
}
