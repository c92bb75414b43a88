package campaign

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/dsssched/dsssched/daemon/internal/matrix"
	"github.com/dsssched/dsssched/daemon/internal/store"
	"github.com/dsssched/dsssched/shmproto"
)

// Apply takes a client's records, in order, and returns once their seeds are
// scored. It keeps the records' slices. If a limit kept new seeds out, the error
// says which; every other record still counts.
func (client *Client) Apply(records []*shmproto.Record) (refusal error) {
	c := client.campaign
	c.scoring.Lock()
	defer c.scoring.Unlock()
	var traces [][]uint32
	rescore, room := false, c.registry.room()
	for _, record := range records {
		need := matrix.MostGrowth(len(record.Trace))
		if need > room && len(traces) > 0 { // most seeds take far less than they might, so look again
			c.score(traces)
			traces, rescore, room = nil, false, c.registry.room()
		}
		form, freshEdges := formOf(record), client.hit.mark(record.Trace)
		c.mu.Lock() // for one record at a time, so that picks get in between
		client.edges += freshEdges
		id, known := c.identify(record, form)
		switch {
		case record.Retracted:
			client.unbind(record.Entry)
		case known:
			rescore = c.addForm(id, record, form) || rescore
			client.bind(record.Entry, id, record.Name)
		case need > room:
			refusal = c.registry.noRoomFor(record, room)
		case len(c.seeds) >= c.registry.config.MaxSeeds:
			refusal = fmt.Errorf("%w: the campaign has %d seeds, so new ones are not scheduled; raise --max-seeds", shmproto.ErrLimit, len(c.seeds))
		default:
			traces, rescore, room = append(traces, record.Trace), true, room-need
			client.bind(record.Entry, c.addSeed(record, form), record.Name)
			client.lastFind = c.summary.LastFind
		}
		c.mu.Unlock()
	}
	if rescore {
		c.score(traces)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.announceOffers(client)
	return refusal
}

// room returns the bytes by which the matrices may still grow.
func (r *Registry) room() int64 { return r.config.MaxMemory - r.memory() }

func (r *Registry) noRoomFor(record *shmproto.Record, room int64) error {
	return fmt.Errorf("%w: the matrices take %s and a seed of %d set bits may add %s, so it is not scheduled; raise --max-memory from %s",
		shmproto.ErrLimit, humanize.IBytes(uint64(r.config.MaxMemory-room)), len(record.Trace),
		humanize.IBytes(uint64(matrix.MostGrowth(len(record.Trace)))), humanize.IBytes(uint64(r.config.MaxMemory)))
}

// form is what tells one version of a seed's bytes from another.
type form struct {
	digest Digest
	trace  uint64
}

func formOf(record *shmproto.Record) form {
	return form{sha256.Sum256(record.Input), hashTrace(record.Trace)}
}

// hashTrace is FNV-1a over words, with a fold so that high bits reach low ones.
func hashTrace(trace []uint32) uint64 {
	hash := uint64(14695981039346656037)
	for _, word := range trace {
		hash = (hash ^ uint64(word)) * 1099511628211
		hash ^= hash >> 32
	}
	return hash
}

// identify finds the seed that a record is a form of: equal bytes are one seed,
// and trimming makes no new one. Equal traces alone are not enough.
func (c *corpus) identify(record *shmproto.Record, f form) (id int, known bool) {
	if id, known = c.byDigest[f.digest]; known {
		return id, true
	}
	if id, known = c.byDigest[record.Origin]; known {
		return id, true
	}
	if record.Resumed { // the earlier run may have trimmed it and died before it could say so
		for _, id := range c.byTrace[f.trace] {
			if c.seeds[id].holders == 0 && int(c.lengths[id]) > len(record.Input) {
				return id, true
			}
		}
	}
	return 0, false
}

// addForm notes another form of a seed, and reports whether its length changed.
func (c *Campaign) addForm(id int, record *shmproto.Record, f form) (shorter bool) {
	s := c.seeds[id]
	for _, digest := range []Digest{f.digest, record.Origin} {
		if _, known := c.byDigest[digest]; !known && digest != (Digest{}) {
			s.Digests = append(slices.Clip(s.Digests), digest) // a save may be reading the old slice
			c.index(id, digest)
			c.learnHistory(id) // it may have inherited rounds
			c.touch(id)
		}
	}
	length := uint32(len(record.Input))
	if shorter = length < s.Length; shorter {
		c.summary.SeedBytes -= uint64(s.Length - length)
		s.Length, c.lengths[id] = length, length
		c.touch(id)
	}
	return shorter
}

func (c *Campaign) addSeed(record *shmproto.Record, f form) (id int) {
	now := time.Now()
	id = c.place(store.Seed{
		Digests: []Digest{f.digest}, Name: record.Name, Length: uint32(len(record.Input)),
		ExecTime: record.ExecTime, Added: now,
	}, f.trace)
	s := c.seeds[id]
	if c.registry.store != nil {
		s.trace = nonNil(record.Trace)
	}
	if c.inputBytes+len(record.Input) <= maxInputBytes {
		s.input = nonNil(record.Input)
		c.inputBytes += len(s.input)
	}
	c.summary.Seeds++
	c.summary.SeedBytes += uint64(s.Length)
	c.summary.Edges += c.edges.mark(record.Trace)
	c.summary.LastFind = now
	c.addForm(id, record, f)
	c.touch(id)
	signal(c.found)
	return id
}

// nonNil keeps an empty input or trace apart from an absent one.
func nonNil[T any](values []T) []T {
	if values == nil {
		return []T{}
	}
	return values
}

// place gives a new or loaded seed its number.
func (c *corpus) place(stored store.Seed, traceHash uint64) (id int) {
	id = len(c.seeds)
	c.seeds = append(c.seeds, &seed{Seed: stored})
	c.turns = append(c.turns, turn{due: stored.Due})
	c.lengths = append(c.lengths, stored.Length)
	c.byTrace[traceHash] = append(c.byTrace[traceHash], id)
	for _, digest := range stored.Digests {
		c.index(id, digest)
	}
	return id
}

func (c *corpus) index(id int, digest Digest) {
	c.byDigest[digest] = id
	c.inherit(id, digest)
}

// edgeSet has a bit for each edge.
type edgeSet []uint64

// mark adds a trace's edges, and returns how many are new.
func (set *edgeSet) mark(trace []uint32) (fresh int) {
	edges := *set
	for _, word := range trace {
		index, bit := int(word>>3/64), uint64(1)<<(word>>3%64)
		if index >= len(edges) {
			edges = append(edges, make([]uint64, index+1-len(edges))...)
		}
		if edges[index]&bit == 0 {
			edges[index] |= bit
			fresh++
		}
	}
	*set = edges
	return fresh
}
