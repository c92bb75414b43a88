package debugger

import (
	"bytes"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/clients/target/stack"
)

// A Watch names the places at which a Session notes that the target has passed.
type Watch struct {
	Throws bool // the beginnings of exceptions and panics
	Blocks []stack.Address
}

const (
	// keptThrows allows for the panics that follow from one, as when a thread is joined.
	keptThrows = 8
	// maxHits keeps a program that passes them all the time from timing out. Past it, nothing is known.
	maxHits = 5000
)

// A watcher holds the breakpoints of a Watch. Those in libraries can be set only once these are
// loaded, so there is one at the program's entry too.
type watcher struct {
	Watch
	begun    bool
	points   map[uint64]watchpoint // by address in the process
	stepping map[thread]breakpoint // threads that are stepping over one
}

type watchpoint struct {
	breakpoint
	isEntry bool
	block   stack.Address // zero for the entry and for a throw
}

// begin is called at each stop, and acts at the first of each program.
func (w *watcher) begin(modules *Modules, t thread) {
	if w.begun || (!w.Throws && len(w.Blocks) == 0) {
		return
	}
	r, ok := t.registers()
	if !ok {
		return
	}
	w.begun = true
	w.setAll(modules.spaceOf(t), r.machine) // a fork server is past its entry
	const atEntry = 9
	vector, _ := os.ReadFile(fmt.Sprintf("/proc/%d/auxv", t))
	for pair := range slices.Chunk(vector, 2*r.word) {
		if len(pair) == 2*r.word && r.decode(pair) == atEntry {
			w.set(t, r.machine, r.decode(pair[r.word:]), watchpoint{isEntry: true})
		}
	}
}

// setAll sets the breakpoints that the loaded modules still lack.
func (w *watcher) setAll(memory *space, m *machine) {
	for _, mapping := range memory.maps {
		module, bias := memory.code(uint64(mapping.StartAddr))
		if module == nil {
			continue
		}
		set := func(address uint64, point watchpoint) {
			address += bias
			if address >= uint64(mapping.StartAddr) && address < uint64(mapping.EndAddr) {
				w.set(memory.thread, m, address, point)
			}
		}
		for _, block := range w.Blocks {
			if block.Module == module.path {
				set(block.Offset, watchpoint{block: block})
			}
		}
		if w.Throws {
			for _, address := range module.throwers() {
				set(address, watchpoint{})
			}
		}
	}
}

func (w *watcher) set(t thread, m *machine, address uint64, point watchpoint) {
	point.breakpoint = t.setBreakpoint(m, address)
	if !bytes.Equal(point.original, m.trap) { // or else it was set before
		w.points[address] = point
	}
}

// noteTrap reports whether a SIGTRAP was ours, and if so has let the thread go on.
func (s *Session) noteTrap(t thread) bool {
	w := &s.watcher
	if b, stepped := w.stepping[t]; stepped {
		delete(w.stepping, t)
		t.write(b.address, b.trap)
		t.resume(0)
		return true
	}
	r, ok := t.registers()
	if !ok {
		return false
	}
	point, isOurs := w.points[r.pc()-r.overshot]
	if !isOurs {
		return false
	}
	t.backUp(point.breakpoint)
	if point.isEntry {
		w.setAll(s.modules.spaceOf(t), r.machine)
	}
	if point.isEntry || !s.noteHit(t, point) {
		t.resume(0)
		return true
	}
	w.stepping[t] = point.breakpoint
	_ = t.request(unix.PTRACE_SINGLESTEP, 0)
	return true
}

// noteHit reports whether the breakpoint is still wanted.
func (s *Session) noteHit(t thread, point watchpoint) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := &s.findings
	f.hits++
	switch {
	case f.hits > maxHits:
		f.Throws, f.Blocks = nil, nil
		return false
	case point.block.Module != "":
		others := slices.DeleteFunc(f.Blocks, func(a stack.Address) bool { return a == point.block })
		f.Blocks = append(others, point.block)
	default:
		kept := f.Throws[max(0, len(f.Throws)-keptThrows+1):]
		f.Throws = append(kept, framesOf(s.modules.spaceOf(t).unwind(maxCalls)))
	}
	return true
}
