// Package seeds holds the seeds of one build: which inputs are one seed, what each covers,
// and what its rounds have brought. It has no lock and does no I/O.
package seeds

import (
	"crypto/sha256"
	"hash/maphash"
	"slices"

	"github.com/dsssched/dsssched/daemon/internal/store"
	"github.com/dsssched/dsssched/shmproto"
)

// Seed is one input, in all the forms that trimming has given it.
type Seed struct {
	store.Seed
	Holders int32 // fuzzers that hold it

	sameTrace int32 // 1 + the latest earlier seed with an equal trace
}

// TraceHash stands for a trace within one process.
type TraceHash uint64

var traceHashing = maphash.MakeSeed()

// HashTrace returns a stored trace's hash.
func HashTrace(trace store.Trace) TraceHash { return TraceHash(maphash.Bytes(traceHashing, trace)) }

// Form is a client's record, with what tells it from others.
type Form struct {
	*shmproto.Record
	Digest store.Digest
	Packed store.Trace
	Hash   TraceHash
}

// FormOf does the work on a record that needs no Set. The form's trace is packed into buffer.
func FormOf(record *shmproto.Record, buffer store.Trace) Form {
	packed := store.AppendTrace(buffer[:0], record.Trace)
	return Form{record, sha256.Sum256(record.Input), packed, HashTrace(packed)}
}

// Set numbers its seeds from 0 as they are added. The zero value is empty.
type Set struct {
	Edges EdgeSet // that any seed hits

	seeds    []*Seed
	byDigest map[store.Digest]int32
	byTrace  map[TraceHash]int32 // 1 + the latest seed
	names    int                 // bytes
}

// Expect makes room in an empty set.
func (set *Set) Expect(seeds int) {
	set.seeds = make([]*Seed, 0, seeds)
	set.byDigest = make(map[store.Digest]int32, seeds)
	set.byTrace = make(map[TraceHash]int32, seeds)
}

// Len returns the number of seeds.
func (set *Set) Len() int { return len(set.seeds) }

// At returns a seed, which stays where it is.
func (set *Set) At(id int) *Seed { return set.seeds[id] }

// Find returns the seed that has had a form with this digest.
func (set *Set) Find(digest store.Digest) (id int, known bool) {
	found, known := set.byDigest[digest]
	return int(found), known
}

// FindForm returns the seed that has had a form's bytes, or those that it was trimmed from.
func (set *Set) FindForm(form Form) (id int, known bool) {
	if id, known = set.Find(form.Digest); known {
		return id, true
	}
	return set.Find(form.Origin)
}

// Identify finds the seed that something is a form of: equal bytes are one seed, and
// trimming makes no new one. Equal traces alone are not enough.
func (set *Set) Identify(form Form) (id int, known bool) {
	if id, known = set.FindForm(form); known || !form.Resumed {
		return id, known
	}
	// The earlier run may have trimmed it and died before it could say so.
	for next := set.byTrace[form.Hash]; next != 0; next = set.seeds[next-1].sameTrace {
		if seed := set.seeds[next-1]; seed.Holders == 0 && int(seed.Length) > len(form.Input) {
			id, known = int(next-1), true
		}
	}
	return id, known
}

// Add gives a seed its number. It is found only after Index.
func (set *Set) Add(stored store.Seed) (id int) {
	if set.byDigest == nil {
		set.Expect(0)
	}
	id = len(set.seeds)
	set.seeds = append(set.seeds, &Seed{Seed: stored})
	set.names += len(stored.Name)
	return id
}

// Index is called once for each seed, in order. Meanwhile others may read the stored part of seeds.
func (set *Set) Index(id int, hash TraceHash) {
	for _, digest := range set.seeds[id].Digests {
		set.byDigest[digest] = int32(id)
	}
	set.seeds[id].sameTrace = set.byTrace[hash]
	set.byTrace[hash] = int32(id + 1)
}

// AddForm notes another form of a seed, and reports whether that changed it.
func (set *Set) AddForm(id int, form Form) (changed bool) {
	seed := set.seeds[id]
	for _, digest := range []store.Digest{form.Digest, form.Origin} {
		if _, known := set.byDigest[digest]; !known && digest != (store.Digest{}) {
			seed.Digests = append(slices.Clip(seed.Digests), digest) // copies of the seed share the old slice
			set.byDigest[digest] = int32(id)
			changed = true
		}
	}
	if length := uint32(len(form.Input)); length < seed.Length {
		seed.Length = length
		changed = true
	}
	return changed
}

// Bytes returns about the memory held.
func (set *Set) Bytes() int64 {
	const seed, digest, trace = 200, 100, 32
	return int64(seed*len(set.seeds) + digest*len(set.byDigest) + trace*len(set.byTrace) + set.names + 8*len(set.Edges))
}
