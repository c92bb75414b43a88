package campaign

import (
	"cmp"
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
//
// A known input adds no trace to the campaign, so the verdict can wait for more of them. A new
// one does, so until the first Conclude, it waits with all that follow it.
type probation struct {
	over, concluded bool
	records         []*shmproto.Record // all so far, for the campaign that the fuzzer may move to
	held            int                // the last so many have not been taken
	bytes           int
	sent            map[Digest]bool
	evidence        seeds.Evidence
	contradicted    []*campaign
}

// examine takes the next record. It reports whether the fuzzer must move, or else whether
// the record is held back.
func (p *probation) examine(s *seat, form seeds.Form) (changed, held bool) {
	if p.over {
		return false, false
	}
	if len(p.records) == 0 && s.campaign.journal.Len() == 0 { // its traces will be the campaign's first
		p.concluded = true
	}
	kept := *form.Record
	kept.Trace = slices.Clone(kept.Trace)
	p.records = append(p.records, &kept)
	p.bytes += 4*len(form.Trace) + len(form.Input)
	known := p.weigh(s, form)
	if p.held > 0 || !known && !p.concluded {
		p.held++
	}
	return p.evidence.Changed(p.full() || !known && p.concluded), p.held > 0
}

func (p *probation) full() bool {
	return len(p.records) >= probationRecords || p.bytes >= probationBytes
}

// acquit takes the records that were held back.
func (client *Client) acquit(s *seat) (refusal error) {
	p := &client.probation
	for _, record := range p.records[len(p.records)-p.held:] {
		refusal = cmp.Or(s.take(client.formOf(record)), refusal)
	}
	p.held, p.concluded = 0, true
	if p.full() {
		*p = probation{over: true}
	}
	s.campaign.mu.Lock()
	defer s.campaign.mu.Unlock()
	s.proven = true
	return refusal
}

// Impatient reports whether records are held back for a Conclude that may never come: the
// fuzzer does not say that it is in its dry run.
func (client *Client) Impatient() bool {
	s := client.seat.Load()
	s.campaign.mu.Lock()
	defer s.campaign.mu.Unlock()
	return client.probation.held > 0 && !s.health.starting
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
