package campaign

import (
	"fmt"
	"slices"

	"github.com/dsssched/dsssched/daemon/internal/seeds"
	"github.com/dsssched/dsssched/daemon/internal/store"
	"github.com/dsssched/dsssched/shmproto"
)

// A fuzzer is on probation for its first records, up to either of these.
const probationRecords, probationBytes = 64, 16 << 20

// probation checks that a fuzzer runs the program that its campaign's traces came from. A
// build's name does not cover an instrumented library, nor what is behind a wrapper.
type probation struct {
	over         bool
	records      []*shmproto.Record // all so far, for the campaign that the fuzzer may move to
	bytes        int
	sent         map[Digest]bool
	evidence     seeds.Evidence
	contradicted []*campaign
}

// contradicts takes the next record, and reports whether the fuzzer must move. A known input
// adds no trace to the campaign, so the verdict can wait for more of them. Before a new
// input it cannot.
func (p *probation) contradicts(s *seat, form seeds.Form) bool {
	if p.over {
		return false
	}
	p.records = append(p.records, form.Record)
	p.bytes += 4*len(form.Trace) + len(form.Input)
	last := len(p.records) >= probationRecords || p.bytes >= probationBytes
	changed := p.evidence.Changed(!p.weigh(s, form) || last)
	if last && !changed {
		*p = probation{over: true}
	}
	return changed
}

// weigh compares a record with what other fuzzers sent for its input, and reports whether
// the campaign knows that input.
func (p *probation) weigh(s *seat, form seeds.Form) (known bool) {
	if form.Retracted || p.sent[form.Digest] || p.sent[form.Origin] {
		return true
	}
	if p.sent == nil {
		p.sent = map[Digest]bool{}
	}
	p.sent[form.Digest] = true
	c := s.campaign
	c.mu.Lock()
	id, known := s.resident.seeds.FindForm(form)
	c.mu.Unlock()
	if known { // a trace that cannot be read is no evidence, and the keeper warns of it
		_ = c.journal.Traces(c.registry.working, id, id+1, func(earlier store.Trace) {
			p.evidence.Add(earlier.AppendWords(nil), form.Trace, form.Steady)
		})
	}
	return known
}

// failed gives the verdict on the records so far.
func (p *probation) failed() bool { return p.evidence.Changed(true) }

// move seats the client in another campaign, and gives that its records so far and some more.
func (client *Client) move(more []*shmproto.Record) error {
	old := client.seat.Load()
	records := slices.Concat(client.probation.records, more)
	client.probation = probation{contradicted: append(client.probation.contradicted, old.campaign)}
	old.leave()
	s, err := client.registry.admit(client.hello, client.probation.contradicted)
	if err != nil {
		return fmt.Errorf("the target has changed, and needs a campaign of its own: %s", err.Error()) // not a limit on some seeds
	}
	client.seat.Store(s)
	client.registry.config.Log.Info("the target's traces are not those of its build; it goes to a campaign of its own",
		"name", client.hello.Name, "from", old.campaign.build, "to", s.campaign.build)
	return client.Apply(records)
}
