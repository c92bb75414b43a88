package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// connection is one unbroken connection to a server. The library's own reconnection is off.
// After any break the server may have lost anything, so each new connection begins by checking
// what is there. That gives every kind of failure the same way to recover.
type connection struct {
	jetstream.JetStream
	alive context.Context
}

// stayConnected keeps n.connection current until ctx ends.
func (n *Node) stayConnected(ctx context.Context) {
	for retry := (backoff{longest: n.timing.retry}); ctx.Err() == nil; retry.wait(ctx) {
		began := time.Now()
		err := n.useConnection(ctx)
		if ctx.Err() == nil {
			n.troubles.Condition("nats", fmt.Errorf("no connection to NATS at %s: %w; "+
				"fuzzing goes on locally, and the daemon keeps trying", n.access.Servers, err))
		}
		retry.resetAfter(began)
	}
}

// useConnection connects, and returns why that failed or ended.
func (n *Node) useConnection(ctx context.Context) error {
	options, err := n.access.options()
	if err != nil {
		return err
	}
	alive, end := context.WithCancelCause(ctx)
	defer end(nil)
	dial := &dialer{ctx: alive, traffic: &n.traffic, patience: n.timing.request}
	conn, err := nats.Connect(n.access.Servers, append(options,
		nats.Name("dsssched on "+n.name), nats.NoReconnect(), nats.IgnoreDiscoveredServers(),
		nats.SetCustomDialer(dial), nats.SkipHostLookup(), nats.Timeout(n.timing.request),
		nats.PingInterval(n.timing.ping), nats.MaxPingsOutstanding(3),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // the default prints; see connection.explain
		nats.ClosedHandler(func(conn *nats.Conn) { end(cmp.Or(conn.LastError(), nats.ErrConnectionClosed)) }),
	)...)
	if errors.Is(err, nats.ErrNoServers) && dial.failure != nil {
		err = dial.failure
	}
	if err != nil {
		return withRemedy(err)
	}
	defer func() {
		end(nil) // first, or Close would wait for a peer that has stopped reading
		conn.Close()
	}()
	if limit := conn.MaxPayload(); limit < maxMessage {
		return fmt.Errorf("the server's max_payload is %d bytes; raise it to %d or more", limit, maxMessage)
	}
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(n.timing.request),
		jetstream.WithPublishAsyncTimeout(n.timing.request))
	if err != nil {
		return err
	}
	c := &connection{js, alive}
	if _, err := js.AccountInfo(alive); err != nil {
		return c.explain(err)
	}
	n.troubles.Condition("nats", nil)
	n.log.Info("connected to NATS", "server", conn.ConnectedUrlRedacted(), "version", conn.ConnectedServerVersion())
	n.setConnection(c)
	defer n.setConnection(nil)
	<-alive.Done()
	return fmt.Errorf("it was lost (%w)", context.Cause(alive))
}

// explain improves the error of a request. The server refuses one that the user may
// not make out of band, so the request itself only times out.
func (c *connection) explain(err error) error {
	timedOut := errors.Is(err, context.DeadlineExceeded) || errors.Is(err, jetstream.ErrAsyncPublishTimeout)
	if last := c.Conn().LastError(); timedOut && errors.Is(last, nats.ErrPermissionViolation) {
		err = last
	} else if timedOut {
		err = errors.New("the server did not answer in time")
	}
	return withRemedy(err)
}

// isRefusal reports whether an error is JetStream's answer with one of the codes.
func isRefusal(err error, codes ...jetstream.ErrorCode) bool {
	refusal, is := errors.AsType[*jetstream.APIError](err)
	return is && slices.Contains(codes, refusal.ErrorCode)
}

func withRemedy(err error) error {
	var untrusted *tls.CertificateVerificationError
	remedy, text := "", strings.ToLower(err.Error())
	switch {
	case strings.Contains(text, "authorization violation"), strings.Contains(text, "authentication"):
		remedy = "the server refused the credentials; check --nats-creds, --nats-nkey, or the user and password"
	case errors.As(err, &untrusted):
		remedy = "use a host name that the certificate has, and give its authority with --nats-tlsca"
	case strings.Contains(text, "bad certificate"), strings.Contains(text, "certificate required"):
		remedy = "the server wants a certificate that it trusts; give --nats-tlscert and --nats-tlskey"
	case errors.Is(err, nats.ErrSecureConnWanted):
		remedy = "the server has no TLS; give it a certificate, or use nats:// and no --nats-tls flag"
	case errors.Is(err, jetstream.ErrJetStreamNotEnabled), errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		remedy = "start nats-server with -js, and allow JetStream for the account"
	case strings.Contains(text, "insufficient") && strings.Contains(text, "resources"),
		strings.Contains(text, "resource limits exceeded"):
		remedy = "the server or the account is out of storage; " +
			"raise max_file_store, or delete the streams of old campaigns"
	case strings.Contains(text, "maximum bytes exceeded"):
		remedy = "the stream has reached its max_bytes; raise that with `nats stream edit`"
	case errors.Is(err, nats.ErrPermissionViolation):
		remedy = "docs/guide/many-machines.md lists the subjects that the user needs"
	default:
		return err
	}
	return fmt.Errorf("%w (%s)", err, remedy)
}

// backoff spaces attempts ever wider, with jitter so that machines do not come back
// to a restarted server all at once.
type backoff struct{ pause, longest time.Duration }

func (b *backoff) wait(ctx context.Context) {
	b.pause = min(max(2*b.pause, b.longest/32), b.longest)
	sleep(ctx, b.pause/2+rand.N(b.pause/2))
}

// resetAfter starts over if the attempt that began then lasted.
func (b *backoff) resetAfter(began time.Time) {
	if time.Since(began) > b.longest {
		b.pause = 0
	}
}

func sleep(ctx context.Context, pause time.Duration) {
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
}
