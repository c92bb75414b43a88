package campaign

import (
	"sync/atomic"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/store"
)

// Hello is what a fuzzer says of itself.
type Hello struct {
	Build, Target, Name string
	Group, Output       string
	PID                 int
	// Offer says that the client may have inputs to Fetch. It must not block, and is not
	// called after Detach.
	Offer func()
}

// Client is one fuzzer. One goroutine may call Apply, Conclude, Settle and Impatient while
// another calls the rest.
type Client struct {
	registry *Registry
	hello    Hello
	// Apply moves the client to another campaign if its traces show that it runs another program.
	fuzzer atomic.Pointer[fuzzer]

	// Only the first of those goroutines uses these.
	identity identityCheck
	packed   store.Trace // a buffer
}

// Attach joins a fuzzer to the campaign of its build. It does not wait for that to load.
func (r *Registry) Attach(hello Hello) (*Client, error) {
	f, err := r.admit(hello, nil)
	if err != nil {
		return nil, err
	}
	client := &Client{registry: r, hello: hello}
	client.identity.over = f.runsProvenCopy()
	client.fuzzer.Store(f)
	return client, nil
}

// Detach abandons the client's picks and forgets its entries; their seeds stay.
// No other call on the client may be under way, or follow.
func (client *Client) Detach() { client.fuzzer.Load().leave() }

// lock returns the client's part with its campaign locked, and notes that the fuzzer is there.
func (client *Client) lock() *fuzzer {
	f := client.fuzzer.Load()
	f.campaign.mu.Lock()
	f.hear(time.Now())
	return f
}

func (f *fuzzer) unlock() { f.campaign.mu.Unlock() }
