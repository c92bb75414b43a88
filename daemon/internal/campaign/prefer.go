package campaign

import (
	"fmt"

	"github.com/dsssched/dsssched/daemon/internal/store"
	"github.com/dsssched/dsssched/daemon/policy"
	"github.com/dsssched/dsssched/shmproto"
)

// A preference is the weights that one peer has put on a build's edges. It is not stored: a
// later run on the same state is about another change, or about none.
type preference struct{ weights shmproto.Weights }

// Prefer favours the seeds of a build that reach weighted edges, whenever they come, until
// withdraw is called or other weights replace these.
func (r *Registry) Prefer(build string, weights shmproto.Weights) (withdraw func(), err error) {
	r.preferring.Lock()
	defer r.preferring.Unlock()
	p := &preference{weights}
	withdraw = func() {
		r.preferring.Lock()
		defer r.preferring.Unlock()
		if r.preferences[build] == p {
			_ = r.setPreference(build, nil) // which reads no trace, and so cannot fail
		}
	}
	return withdraw, r.setPreference(build, p)
}

// setPreference is called with preferring held.
func (r *Registry) setPreference(build string, p *preference) error {
	loaded := map[*campaign]*corpus{}
	r.mu.Lock()
	r.preferences[build] = p
	if p == nil {
		delete(r.preferences, build)
	}
	for _, c := range r.campaigns {
		c.mu.Lock()
		if c.alias == build && c.corpus != nil {
			loaded[c] = c.corpus
		}
		c.mu.Unlock()
	}
	r.mu.Unlock()
	for c, corp := range loaded {
		if err := c.refocus(corp, p.newFocus()); err != nil {
			return fmt.Errorf("the weights do not apply to campaign %.12s: %w", c.build, err)
		}
	}
	return nil
}

func (p *preference) newFocus() *policy.Focus {
	if p == nil || len(p.weights) == 0 {
		return nil
	}
	return policy.NewFocus(p.weights)
}

// refocus shows a new focus the campaign's traces with no lock held, until it has caught up
// with the intake, and then hands it to the scheduler.
func (c *campaign) refocus(corp *corpus, focus *policy.Focus) error {
	if <-corp.loaded; corp.err != nil {
		return nil // its fuzzers are told why
	}
	var words []uint32
	for {
		c.mu.Lock()
		seeds := corp.seeds.Len()
		if focus == nil || focus.Len() == seeds {
			corp.setFocus(focus)
			c.mu.Unlock()
			return nil
		}
		c.mu.Unlock()
		err := c.journal.Traces(c.registry.working, focus.Len(), seeds, func(trace store.Trace) {
			words = trace.AppendWords(words[:0])
			focus.Add(words)
		})
		if err != nil {
			return err
		}
	}
}

func (corp *corpus) setFocus(focus *policy.Focus) {
	corp.focus = focus
	corp.scheduler.Prefer(focus)
}
