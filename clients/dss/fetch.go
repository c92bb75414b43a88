package dss

import (
	"context"
	"os"

	"github.com/dsssched/dsssched/shmproto"
)

// Offered reports whether Fetch may have inputs. It makes no system call, and is
// cheap enough to ask after every execution.
func (c *Client) Offered() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.inbox) > 0 || c.worthFetching()
}

// worthFetching reports whether to ask the daemon for inputs. The caller holds mu.
func (c *Client) worthFetching() bool {
	l := c.link
	return l.responsive() && (l.moreOffered || l.ring.Offered() != l.seenOffers)
}

// Fetch returns some of the inputs that other fuzzers and other machines found,
// perhaps none. Run each, and queue and publish it if it adds coverage. Fetch
// returns within Options.Patience; call it again while Offered is true.
func (c *Client) Fetch(ctx context.Context) ([][]byte, error) {
	c.mu.Lock()
	link, err := c.link, c.usable(ctx)
	ask := err == nil && len(c.inbox) == 0 && c.worthFetching()
	if ask {
		link.seenOffers, link.moreOffered = link.ring.Offered(), false
	}
	c.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if ask {
		patient, cancel := context.WithTimeout(ctx, c.options.Patience)
		defer cancel()
		c.call(patient, link, shmproto.Message{Op: shmproto.OpFetch})
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	inputs := c.inbox
	c.inbox = nil
	return inputs, nil
}

// receiveInputs files an answer's inputs in the inbox, where a late one is not lost.
func (c *Client) receiveInputs(link *link, file *os.File) error {
	data, err := shmproto.ReadFile(file)
	if err != nil {
		return err
	}
	inputs, err := shmproto.ParseInputs(data)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inbox, link.moreOffered = append(c.inbox, inputs...), true
	return err
}
