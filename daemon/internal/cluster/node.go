// Package cluster joins the daemons of a campaign through NATS JetStream. They share
// inputs, claims and finished turns, and nothing that a fuzzer asks for waits for it.
//
// A Node keeps one connection. Each campaign that has a fuzzer here gets a link, which
// outlasts connections, and a link runs one session on each connection.
package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/daemon/internal/wake"
	"github.com/dsssched/dsssched/daemon/internal/warnings"
	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/shmproto/status"
)

// timing is every period of the exchange; tests shorten them.
type timing struct {
	request  time.Duration // for the server to answer
	ping     time.Duration // a connection that misses three is dead
	retry    time.Duration // the longest pause after a failure
	tick     time.Duration // how soon what is not urgent is announced
	refresh  time.Duration // how often claims are repeated and the streams checked
	expiry   time.Duration // how long claims outlive their last refresh
	deletion time.Duration // for the server to remove the files of a stream that it no longer lists
	farewell time.Duration // for the last finds to go out once the fuzzers have left
}

// Node is one daemon's part in its campaigns' clusters.
type Node struct {
	access    Access
	campaigns *campaign.Registry
	log       *slog.Logger
	name      string
	timing    timing
	traffic   traffic
	troubles  *warnings.Registry
	arrivals  wake.Bell // a member has a new client

	mu          sync.Mutex
	connection  *connection   // nil while there is none
	changed     chan struct{} // closed and replaced when connection changes
	connections uint64
	members     map[string]*member // by build
}

// member is a campaign that has had a fuzzer since the daemon started.
type member struct {
	build string
	id    string // this daemon's key in the bucket of peers; two campaigns here may share a bucket
	tally
	troubles *warnings.Registry
	// Node.mu guards these.
	wanted, served bool   // it needs a new link; a goroutine is giving it links
	link           *link  // the present one, if any
	stream         string // of inputs, as its last link named it
}

// New prepares a node, before any client attaches. It does nothing until Run.
func New(access Access, campaigns *campaign.Registry, log *slog.Logger) *Node {
	name, _ := os.Hostname() // without one, peers still have the id
	n := &Node{
		access: access, campaigns: campaigns, log: log, name: name,
		troubles: warnings.New(log), arrivals: wake.New(), changed: make(chan struct{}), members: map[string]*member{},
		timing: timing{
			request: 10 * time.Second, ping: 5 * time.Second, retry: 4 * time.Second, tick: time.Second,
			refresh: claimLife / 3, expiry: claimLife, deletion: 2 * time.Second, farewell: 5 * time.Second,
		},
	}
	campaigns.OnFirstClient(n.admit)
	return n
}

func (n *Node) admit(build string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.members[build] == nil {
		n.members[build] = &member{build: build, id: rand.Text()[:12], troubles: warnings.New(n.log)}
	}
	n.members[build].wanted = true
	n.arrivals.Ring()
}

// Run exchanges until ctx ends, and then briefly for the sake of the last finds.
func (n *Node) Run(ctx context.Context) {
	working, stop := context.WithCancel(context.WithoutCancel(ctx))
	var connector, links sync.WaitGroup
	connector.Go(func() { n.stayConnected(working) })
	for ctx.Err() == nil {
		select {
		case <-n.arrivals:
		case <-ctx.Done():
		}
		n.mu.Lock()
		for _, m := range n.members {
			if m.wanted && !m.served {
				m.served = true
				links.Go(func() { n.serve(working, m) })
			}
		}
		n.mu.Unlock()
	}
	defer time.AfterFunc(n.timing.farewell, stop).Stop()
	links.Wait()
	stop()
	connector.Wait()
}

// serve gives a member one link after another, for as long as clients keep coming.
func (n *Node) serve(ctx context.Context, m *member) {
	for n.renew(m) {
		l, err := openLink(n, m)
		if err != nil { // its client has left already and it was dropped, or the client has heard why
			continue
		}
		n.mu.Lock()
		m.link, m.stream = l, l.names.inputs
		n.mu.Unlock()
		l.run(ctx)
		l.exchange.Close()
	}
}

// renew drops a member's link, and reports whether a client has come since that was opened.
func (n *Node) renew(m *member) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	m.link = nil
	m.served = m.wanted
	m.wanted = false
	return m.served
}

func (n *Node) setConnection(c *connection) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.connection = c
	if c != nil {
		n.connections++
	}
	close(n.changed)
	n.changed = make(chan struct{})
}

// awaitConnection returns nil if there is no connection and no reason to wait for one.
func (n *Node) awaitConnection(ctx context.Context, deserted <-chan struct{}) *connection {
	for {
		n.mu.Lock()
		c, changed := n.connection, n.changed
		n.mu.Unlock()
		if c != nil && c.alive.Err() == nil {
			return c
		}
		select {
		case <-changed:
		case <-deserted:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

// Report adds the exchange and its troubles to a status that has its campaigns.
func (n *Node) Report(document *status.Document) {
	n.mu.Lock()
	report := &status.Cluster{
		Server:        safetext.Text(n.access.Servers),
		Connected:     n.connection != nil,
		Reconnects:    max(n.connections, 1) - 1,
		SentBytes:     n.traffic.sent.Load(),
		ReceivedBytes: n.traffic.received.Load(),
		Campaigns:     []status.ClusterCampaign{},
	}
	troubles := n.troubles.Report(document)
	report.Problem = safetext.Text(strings.Join(troubles, "; "))
	for _, c := range document.Campaigns {
		m := n.members[c.Build]
		if m == nil {
			continue
		}
		entry := status.ClusterCampaign{
			Build:     c.Build,
			Stream:    cmp.Or(m.stream, namesOf(c.Build, "").inputs),
			Published: m.published.Load(),
			Imported:  m.imported.Load(),
			Skipped:   m.skipped.Load(),
			Unsent:    uint64(max(int64(c.Seeds)-m.sent.Load(), 0)),
			Lag:       m.lag.Load(),
			Peers:     []status.Peer{},
		}
		if m.link != nil {
			entry.Peers, entry.Claims = m.link.peers.list()
		}
		report.Campaigns = append(report.Campaigns, entry)
		if report.Connected { // or else the lost connection explains them all
			m.troubles.Report(document)
		}
	}
	n.mu.Unlock()
	document.Cluster = report
}
