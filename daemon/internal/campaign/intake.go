package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/dsssched/dsssched/daemon/internal/distance"
	"github.com/dsssched/dsssched/daemon/internal/seeds"
	"github.com/dsssched/dsssched/daemon/internal/store"
	"github.com/dsssched/dsssched/daemon/matrix"
	"github.com/dsssched/dsssched/daemon/policy"
	"github.com/dsssched/dsssched/shmproto"
)

// Apply takes a client's records, in order, and keeps their inputs. It waits for the campaign
// to load, but not for the new seeds' distances. If the error wraps shmproto.ErrLimit, it says
// what kept some entries from being scored, and every record still counts. After any other
// the client cannot be served.
func (client *Client) Apply(records []*shmproto.Record) (refusal error) {
	f := client.fuzzer.Load()
	<-f.corpus.loaded
	if f.corpus.err != nil {
		return f.corpus.err
	}
	defer f.endBatch()
	for i, record := range records {
		form := client.formOf(record)
		changed, held := client.identity.examine(f, form)
		if changed {
			return client.move(records[i+1:])
		}
		if !held {
			refusal = cmp.Or(f.take(form), refusal)
		}
		if client.identity.full() {
			refusal = cmp.Or(client.takeHeld(f), refusal)
		}
	}
	return refusal
}

// formOf returns a form that is valid until the next.
func (client *Client) formOf(record *shmproto.Record) seeds.Form {
	form := seeds.FormOf(record, client.packed)
	client.packed = form.Packed
	return form
}

// Conclude gives the verdict on the client's traces so far, and takes the records that were
// waiting for it. Its errors are as Apply's.
func (client *Client) Conclude() (refusal error) {
	for client.identity.evidence.Changed(true) {
		if refusal = client.move(nil); refusal != nil && !errors.Is(refusal, shmproto.ErrLimit) {
			return refusal
		}
	}
	if f := client.fuzzer.Load(); len(client.identity.records) > 0 {
		refusal = cmp.Or(client.takeHeld(f), refusal)
		f.endBatch()
	}
	return refusal
}

// Settle concludes, and returns once all that Apply has been given can be picked.
func (client *Client) Settle() error {
	err := client.Conclude()
	client.AwaitScores(client.registry.working)
	return err
}

// AwaitScores returns when all that Apply has taken can be picked, or ctx ends. Only the
// paper's policies make it wait, since their scores are the distances.
func (client *Client) AwaitScores(ctx context.Context) {
	f := client.lock()
	n, behind := len(f.held), f.awaitsScores()
	f.unlock()
	if behind {
		_ = f.corpus.distances.Await(ctx, n) // a tracker that fails says so itself
	}
}

func (f *fuzzer) awaitsScores() bool {
	return f.queue != nil && len(f.held) > f.corpus.scheduler.Scored()
}

// take holds the mutex for one record, so that picks get in between.
func (f *fuzzer) take(form seeds.Form) (refusal error) {
	c, corp := f.campaign, f.corpus
	freshEdges := f.hit.Mark(form.Trace)
	refusal = c.journal.AwaitRoom(c.registry.working)
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.queue == nil {
		f.queue = corp.schedule.Join()
	}
	f.edges += freshEdges
	if form.Retracted {
		f.unbind(form.Entry)
		return nil
	}
	if _, again := f.entries[form.Entry]; !again && form.Parent != 0 {
		edges := c.summary.Edges
		defer func() { f.creditFind(form.Parent-1, c.summary.Edges-edges) }()
	}
	id, known := corp.seeds.Identify(form)
	if known {
		f.hitsMore = f.hitsMore || freshEdges > 0
		c.addForm(id, form)
	} else if refusal = cmp.Or(refusal, c.checkLimits(form)); refusal == nil {
		id = f.addSeed(form)
		if freshEdges > 0 || f.hitsMore {
			f.countEdges(form.Trace)
		}
	} else {
		f.keepUnscored(form)
		if freshEdges > 0 { // the campaign's own count of edges has stopped
			f.hitsMore = true
			f.noteNewEdge(time.Now())
		}
		return refusal
	}
	f.bind(form.Entry, id, form.Name)
	return nil
}

// endBatch spares the next pick the work that the records have caused.
func (f *fuzzer) endBatch() {
	f.campaign.mu.Lock()
	defer f.campaign.mu.Unlock()
	f.health.lastRecord = time.Now()
	if f.left {
		return
	}
	f.corpus.scheduler.Schedule()
	if f.awaitsScores() && !f.health.started.IsZero() { // in a dry run, no pick is about to want them
		f.corpus.distances.Hurry()
	}
}

func (c *campaign) checkLimits(form seeds.Form) error {
	budget := c.registry.budget
	if n := c.corpus.seeds.Len(); n >= c.registry.config.MaxSeeds {
		return fmt.Errorf("%w: the campaign has %d seeds, so new ones take turns without a score; raise --max-seeds",
			shmproto.ErrLimit, n)
	}
	if need, room := matrix.MostGrowth(len(form.Trace)), budget.Room(); need > room {
		return fmt.Errorf("%w: the campaigns take %s and a seed of %d set bits may add %s, so new ones take turns "+
			"without a score; raise --max-memory from %s",
			shmproto.ErrLimit, humanize.IBytes(uint64(budget.Limit()-room)), len(form.Trace),
			humanize.IBytes(uint64(need)), humanize.IBytes(uint64(budget.Limit())))
	}
	return nil
}

func (c *campaign) addForm(id int, form seeds.Form) {
	seed := c.corpus.seeds.At(id)
	length := seed.Length
	if c.corpus.seeds.AddForm(id, form) {
		c.summary.SeedBytes -= uint64(length - seed.Length)
		c.amend(id)
		c.saveSummary()
	}
}

func (f *fuzzer) addSeed(form seeds.Form) (id int) {
	c, corp, now := f.campaign, f.corpus, time.Now()
	stored := store.Seed{Digests: []Digest{form.Digest}, Name: form.Name, Length: uint32(len(form.Input)),
		ExecTime: form.ExecTime, Added: now}
	if parent, known := f.entries[form.Parent-1]; known {
		stored.Parent = uint32(parent.seed) + 1
	}
	if history := cmp.Or(corp.legacy[form.Digest], corp.legacy[form.Origin]); history != nil {
		stored.History = *history
		c.summary.Inherited++
		c.summary.SeedsPicked += int(min(history.Picks, 1))
	}
	words := corp.rare.Next(form.Packed)
	if len(words) == 0 {
		stored.Common = policy.Common
	}
	if corp.focus != nil {
		words = form.Trace
	}
	id = corp.seeds.Add(stored)
	corp.seeds.Index(id, form.Hash)
	corp.seeds.AddForm(id, form)
	seed := &corp.seeds.At(id).Seed
	corp.scheduler.Add(words, factsOf(seed, Elsewhere{}))
	c.reschedule(id)
	c.journal.Append(*seed, slices.Clone(form.Packed), form.Input)
	corp.distances.Add(distance.Seed{Parent: int32(seed.Parent) - 1, Size: int32(len(form.Trace))})
	corp.charge()

	c.summary.Seeds++
	c.summary.SeedBytes += uint64(seed.Length)
	c.summary.LastFind, f.lastFind = now, now
	c.saveSummary()
	c.peers.Found()
	return id
}

// countEdges follows a new seed that may have edges that the campaign lacks.
func (f *fuzzer) countEdges(trace []uint32) {
	if fresh := f.corpus.seeds.Edges.Mark(trace); fresh > 0 {
		f.campaign.summary.Edges += fresh
		f.noteNewEdge(time.Now())
		f.campaign.saveSummary()
	}
}
