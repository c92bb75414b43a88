package target

import "sync"

// A pool keeps things that are slow to start between their uses. The zero value is empty.
type pool[Kind comparable, T interface{ Close() error }] struct {
	mu   sync.Mutex
	idle map[Kind][]T
}

func (p *pool[Kind, T]) take(kind Kind) (item T, found bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := p.idle[kind]
	if len(idle) == 0 {
		return item, false
	}
	p.idle[kind] = idle[:len(idle)-1]
	return idle[len(idle)-1], true
}

func (p *pool[Kind, T]) put(kind Kind, item T) {
	const maxKinds = 4 // a corpus may have any number of extensions
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.idle[kind] == nil && (p.idle == nil || len(p.idle) >= maxKinds) {
		p.closeIdle()
	}
	p.idle[kind] = append(p.idle[kind], item)
}

func (p *pool[Kind, T]) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeIdle()
}

func (p *pool[Kind, T]) closeIdle() {
	for _, idle := range p.idle {
		for _, item := range idle {
			_ = item.Close() // it holds nothing that is needed
		}
	}
	p.idle = map[Kind][]T{}
}
