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
	"github.com/dsssched/dsssched/shmproto"
)

// Apply takes a client's records, in order, and keeps their inputs. It waits for the campaign
// to load, but not for the new seeds' distances. If the error wraps shmproto.ErrLimit, it says
// what kept some entries from being scored, and every record still counts. After any other
// the client cannot be served.
func (client *Client) Apply(records []*shmproto.Record) (refusal error) {
	s := client.seat.Load()
	<-s.resident.loaded
	if s.resident.err != nil {
		return s.resident.err
	}
	defer s.endBatch()
	for i, record := range records {
		form := client.formOf(record)
		changed, held := client.probation.examine(s, form)
		if changed {
			return client.move(records[i+1:])
		}
		if !held {
			refusal = cmp.Or(s.take(form), refusal)
		}
		if client.probation.full() {
			refusal = cmp.Or(client.acquit(s), refusal)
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
	for client.probation.evidence.Changed(true) {
		if refusal = client.move(nil); refusal != nil && !errors.Is(refusal, shmproto.ErrLimit) {
			return refusal
		}
	}
	if s := client.seat.Load(); len(client.probation.records) > 0 {
		refusal = cmp.Or(client.acquit(s), refusal)
		s.endBatch()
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
	s := client.lock()
	n, behind := len(s.held), s.awaitsScores()
	s.unlock()
	if behind {
		_ = s.resident.distances.Await(ctx, n) // a keeper that fails says so itself
	}
}

func (s *seat) awaitsScores() bool {
	return s.hand != nil && len(s.held) > s.resident.scheduler.Scored()
}

// take holds the mutex for one record, so that picks get in between.
func (s *seat) take(form seeds.Form) (refusal error) {
	c, res := s.campaign, s.resident
	freshEdges := s.hit.Mark(form.Trace)
	refusal = c.journal.AwaitRoom(c.registry.working)
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.hand == nil {
		s.hand = res.board.Join()
	}
	s.edges += freshEdges
	if form.Retracted {
		s.unbind(form.Entry)
		return nil
	}
	id, known := res.seeds.Identify(form)
	if known {
		s.hitsMore = s.hitsMore || freshEdges > 0
		c.addForm(id, form)
	} else if refusal = cmp.Or(refusal, c.checkLimits(form)); refusal == nil {
		id = s.addSeed(form)
		if freshEdges > 0 || s.hitsMore {
			s.countEdges(form.Trace)
		}
	} else {
		s.keepUnscored(form)
		if freshEdges > 0 { // the campaign's own count of edges has stopped
			s.hitsMore = true
			s.noteNewEdge(time.Now())
		}
		return refusal
	}
	s.bind(form.Entry, id, form.Name)
	return nil
}

// endBatch spares the next pick the work that the records have caused.
func (s *seat) endBatch() {
	s.campaign.mu.Lock()
	defer s.campaign.mu.Unlock()
	s.health.lastRecord = time.Now()
	if s.left {
		return
	}
	s.resident.scheduler.Board()
	if s.awaitsScores() && !s.health.started.IsZero() { // in a dry run, no pick is about to want them
		s.resident.distances.Hurry()
	}
}

func (c *campaign) checkLimits(form seeds.Form) error {
	budget := c.registry.budget
	if n := c.resident.seeds.Len(); n >= c.registry.config.MaxSeeds {
		return fmt.Errorf("%w: the campaign has %d seeds, so new ones take turns without a score; raise --max-seeds", shmproto.ErrLimit, n)
	}
	if need, room := matrix.MostGrowth(len(form.Trace)), budget.Room(); need > room {
		return fmt.Errorf("%w: the campaigns take %s and a seed of %d set bits may add %s, so new ones take turns without a score; raise --max-memory from %s",
			shmproto.ErrLimit, humanize.IBytes(uint64(budget.Limit()-room)), len(form.Trace), humanize.IBytes(uint64(need)), humanize.IBytes(uint64(budget.Limit())))
	}
	return nil
}

func (c *campaign) addForm(id int, form seeds.Form) {
	seed := c.resident.seeds.At(id)
	length := seed.Length
	if c.resident.seeds.AddForm(id, form) {
		c.summary.SeedBytes -= uint64(length - seed.Length)
		c.amend(id)
		c.saveSummary()
	}
}

func (s *seat) addSeed(form seeds.Form) (id int) {
	c, res, now := s.campaign, s.resident, time.Now()
	stored := store.Seed{Digests: []Digest{form.Digest}, Name: form.Name, Length: uint32(len(form.Input)), ExecTime: form.ExecTime, Added: now}
	if parent, known := s.entries[form.Parent-1]; known {
		stored.Parent = uint32(parent.seed) + 1
	}
	if history := cmp.Or(res.legacy[form.Digest], res.legacy[form.Origin]); history != nil {
		stored.History = *history
		c.summary.Inherited++
		c.summary.SeedsPicked += int(min(history.Picks, 1))
	}
	id = res.seeds.Add(stored)
	res.seeds.SetTrace(id, form.Hash)
	res.seeds.AddForm(id, form)
	seed := &res.seeds.At(id).Seed
	res.scheduler.Add(form.Trace, factsOf(seed, Elsewhere{}))
	c.reschedule(id)
	c.journal.Append(*seed, slices.Clone(form.Packed), form.Input)
	res.distances.Add(distance.Seed{Parent: int32(seed.Parent) - 1, Size: int32(len(form.Trace))})
	res.charge()

	c.summary.Seeds++
	c.summary.SeedBytes += uint64(seed.Length)
	c.summary.LastFind, s.lastFind = now, now
	c.saveSummary()
	c.peers.Found()
	return id
}

// countEdges follows a new seed that may have edges that the campaign lacks.
func (s *seat) countEdges(trace []uint32) {
	if fresh := s.resident.seeds.Edges.Mark(trace); fresh > 0 {
		s.campaign.summary.Edges += fresh
		s.noteNewEdge(time.Now())
		s.campaign.saveSummary()
	}
}
