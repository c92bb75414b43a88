package pool

import (
	"slices"

	"github.com/dsssched/dsssched/daemon/internal/store"
)

// Member is one fuzzer's part in a pool.
type Member struct {
	pool     *Pool
	announce func()
	holding  bitSet
	had      bitSet // what it has held or been handed
	next     int32  // no input below this is on offer to it
}

// Join adds a member. announce says that there may be an input for it. It is called under
// the pool's lock, so it must not block, and never after Leave.
func (p *Pool) Join(announce func()) *Member {
	p.mu.Lock()
	defer p.mu.Unlock()
	m := &Member{pool: p, announce: announce}
	p.members = append(p.members, m)
	if len(p.inputs) > 0 {
		announce()
	}
	return m
}

// Leave releases all that the member holds.
func (m *Member) Leave() {
	p := m.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	for number := range p.inputs {
		if m.holding.has(int32(number)) {
			p.inputs[number].holders--
		}
	}
	m.holding = nil
	p.members = slices.DeleteFunc(p.members, func(other *Member) bool { return other == m })
	if len(p.members) == 0 {
		p.reset()
	}
}

// Hold says that the member has an input in its queue. It must not hold it already.
func (m *Member) Hold(digest store.Digest) {
	p := m.pool
	if !p.share {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	number := p.number(digest)
	m.holding.set(number)
	m.had.set(number)
	p.inputs[number].holders++
	if p.inputs[number].holders == 1 {
		p.offer(number)
	}
}

// Release undoes Hold.
func (m *Member) Release(digest store.Digest) {
	p := m.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if number, known := p.numbers[digest]; known && m.holding.has(number) {
		m.holding.clear(number)
		p.inputs[number].holders--
	}
}

// Next hands the member an input that it has not had, with its bytes if the pool has them.
func (m *Member) Next() (digest store.Digest, bytes []byte, ok bool) {
	p := m.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	for ; int(m.next) < len(p.inputs); m.next++ {
		if in := &p.inputs[m.next]; !m.had.has(m.next) && (in.holders > 0 || in.imported) {
			m.had.set(m.next)
			return in.digest, p.imports[m.next], true
		}
	}
	return digest, nil, false
}

type bitSet []uint64

func (s bitSet) has(i int32) bool { return int(i/64) < len(s) && s[i/64]>>(i%64)&1 != 0 }

func (s bitSet) clear(i int32) { s[i/64] &^= 1 << (i % 64) }

func (s *bitSet) set(i int32) {
	for len(*s) <= int(i/64) {
		*s = append(*s, 0)
	}
	(*s)[i/64] |= 1 << (i % 64)
}
