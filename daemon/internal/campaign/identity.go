package campaign

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsssched/dsssched/daemon/internal/seeds"
	"github.com/dsssched/dsssched/daemon/internal/store"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/places"
)

// The check covers a fuzzer's first records, up to either of these.
const checkedRecords, checkedBytes = 64, 16 << 20

// identityCheck checks that a fuzzer runs the program that its campaign's traces came from. A
// build's name does not cover an instrumented library, nor what is behind a wrapper.
//
// A known input adds no trace to the campaign, so the verdict can wait for more of them. A new
// one does, so until the first Conclude, it waits with all that follow it.
type identityCheck struct {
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
func (p *identityCheck) examine(f *fuzzer, form seeds.Form) (changed, held bool) {
	if p.over {
		return false, false
	}
	if len(p.records) == 0 && f.campaign.journal.Len() == 0 { // its traces will be the campaign's first
		p.concluded = true
	}
	kept := *form.Record
	kept.Trace = slices.Clone(kept.Trace)
	p.records = append(p.records, &kept)
	p.bytes += 4*len(form.Trace) + len(form.Input)
	known := p.weigh(f, form)
	if p.held > 0 || !known && !p.concluded {
		p.held++
	}
	return p.evidence.Changed(p.full() || !known && p.concluded), p.held > 0
}

func (p *identityCheck) full() bool {
	return len(p.records) >= checkedRecords || p.bytes >= checkedBytes
}

// takeHeld takes the records that were held back.
func (client *Client) takeHeld(f *fuzzer) (refusal error) {
	p := &client.identity
	for _, record := range p.records[len(p.records)-p.held:] {
		refusal = cmp.Or(f.take(client.formOf(record)), refusal)
	}
	p.held, p.concluded = 0, true
	if p.full() {
		*p = identityCheck{over: true}
	}
	pinned := f.hello.pinnedCopy()
	f.campaign.mu.Lock()
	defer f.campaign.mu.Unlock()
	f.proven = true
	if pinned != nil && pinned.ModTime().Before(f.health.attached) {
		f.campaign.provenCopy = pinned
	}
	return refusal
}

// runsProvenCopy reports whether a fuzzer needs no check, which a program with whims could fail by chance.
// A run of `fuzz` copies a build once, with its own libraries, so nothing in that copy can have changed.
func (f *fuzzer) runsProvenCopy() bool {
	pinned := f.hello.pinnedCopy()
	f.campaign.mu.Lock()
	defer f.campaign.mu.Unlock()
	proven := f.campaign.provenCopy
	f.proven = pinned != nil && proven != nil && os.SameFile(pinned, proven) && pinned.ModTime().Equal(proven.ModTime())
	return f.proven
}

// pinnedCopy describes the target if it is such a copy, and is otherwise nil.
func (h *Hello) pinnedCopy() fs.FileInfo {
	if h.Output == "" || !strings.HasPrefix(h.Target, filepath.Join(h.Output, places.BuildsInOutput)+"/") {
		return nil
	}
	info, _ := os.Stat(h.Target)
	return info
}

// Impatient reports whether records are held back for a Conclude that may never come: the
// fuzzer does not say that it is in its dry run.
func (client *Client) Impatient() bool {
	f := client.fuzzer.Load()
	f.campaign.mu.Lock()
	defer f.campaign.mu.Unlock()
	return client.identity.held > 0 && !f.health.starting
}

// weigh compares a record with what other fuzzers sent for its input, and reports whether
// the campaign knows that input.
func (p *identityCheck) weigh(f *fuzzer, form seeds.Form) (known bool) {
	if form.Retracted || p.sent[form.Digest] || p.sent[form.Origin] {
		return true
	}
	if p.sent == nil {
		p.sent = map[Digest]bool{}
	}
	p.sent[form.Digest] = true
	c := f.campaign
	c.mu.Lock()
	id, known := f.corpus.seeds.FindForm(form)
	c.mu.Unlock()
	if known { // a trace that cannot be read is no evidence, and the tracker warns of it
		_ = c.journal.Traces(c.registry.working, id, id+1, func(earlier store.Trace) {
			p.evidence.Add(earlier.AppendWords(nil), form.Trace, form.Steady)
		})
	}
	return known
}

// move attaches the client to another campaign, and gives that its records so far and some more.
func (client *Client) move(more []*shmproto.Record) error {
	old := client.fuzzer.Load()
	records := slices.Concat(client.identity.records, more)
	client.identity = identityCheck{contradicted: append(client.identity.contradicted, old.campaign)}
	old.leave()
	f, err := client.registry.admit(client.hello, client.identity.contradicted)
	if err != nil {
		// The cause is not wrapped, or it could pass for a limit on some seeds.
		return fmt.Errorf("the target has changed, and needs a campaign of its own: %s", err.Error())
	}
	client.fuzzer.Store(f)
	client.registry.config.Log.Info("the target's traces are not those of its build; it goes to a campaign of its own",
		"name", client.hello.Name, "from", old.campaign.build, "to", f.campaign.build)
	return client.Apply(records)
}
