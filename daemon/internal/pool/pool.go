// Package pool hands the inputs of a group's fuzzers to each other. It knows inputs only by
// their digests, so it serves fuzzers of any build.
package pool

import (
	"sync"

	"github.com/dsssched/dsssched/daemon/internal/store"
)

// maxImportBytes bounds the inputs of other machines that a pool holds in memory.
const maxImportBytes = 64 << 20

// Pool lists each input once, however often fuzzers come and go, and forgets all when its
// last member leaves. It is safe for concurrent use.
//
// An input is on offer while a member holds it, or if another machine sent it. One whose
// fuzzer has gone is not, because a fresh run must not inherit an earlier one's queue.
type Pool struct {
	share bool

	mu      sync.Mutex
	members []*Member
	inputs  []input
	numbers map[store.Digest]int32

	imports     map[int32][]byte // the bytes of imports that no campaign here had
	arrivals    []int32          // their keys, oldest first
	importBytes int
}

type input struct {
	digest   store.Digest
	holders  int32
	imported bool
}

// New returns an empty pool. Unless it is to share, it offers only imports.
func New(share bool) *Pool {
	p := &Pool{share: share}
	p.reset()
	return p
}

func (p *Pool) reset() {
	p.inputs, p.numbers = nil, map[store.Digest]int32{}
	p.imports, p.arrivals, p.importBytes = map[int32][]byte{}, nil, 0
}

// Len returns the number of inputs that it has known.
func (p *Pool) Len() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.inputs)
}

func (p *Pool) number(digest store.Digest) int32 {
	number, known := p.numbers[digest]
	if !known {
		number = int32(len(p.inputs))
		p.numbers[digest] = number
		p.inputs = append(p.inputs, input{digest: digest})
	}
	return number
}

// offer tells the members that have not had an input that it is there.
func (p *Pool) offer(number int32) {
	for _, m := range p.members {
		if !m.had.has(number) {
			m.next = min(m.next, number)
			m.announce()
		}
	}
}

// Import offers another machine's input to every member, once, and reports whether that
// is the first time. It keeps the bytes, which may be nil if a campaign here has them.
// There is no room, and it must be called again later, while the memory for imports is
// taken by ones that have yet to be fetched.
func (p *Pool) Import(digest store.Digest, bytes []byte) (first, room bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if number, known := p.numbers[digest]; known && p.inputs[number].imported {
		return false, true
	}
	if !p.makeRoom(len(bytes)) {
		return false, false
	}
	number := p.number(digest)
	p.inputs[number].imported = true
	if bytes != nil {
		p.imports[number] = bytes
		p.arrivals = append(p.arrivals, number)
		p.importBytes += len(bytes)
	}
	p.offer(number)
	return true, true
}

// makeRoom forgets the oldest imports that have been fetched, as need be. Where members
// share, one that is stopped need not hold up the rest: it is still offered what they keep.
func (p *Pool) makeRoom(size int) bool {
	for p.importBytes+size > maxImportBytes {
		oldest, fetched := p.arrivals[0], 0
		for _, m := range p.members {
			if m.had.has(oldest) {
				fetched++
			}
		}
		if fetched == 0 || fetched < len(p.members) && !p.share {
			return false
		}
		p.importBytes -= len(p.imports[oldest])
		delete(p.imports, oldest)
		p.arrivals = p.arrivals[1:]
	}
	return true
}
