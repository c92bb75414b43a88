package debugger

import (
	"bytes"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	// keptThrows allows for the panics that follow from one, as when a thread is joined.
	keptThrows = 8
	// maxThrows keeps a program that throws all the time from timing out. Past it, none is known.
	maxThrows = 2000
)

// throws is the state of the breakpoints at which exceptions and panics begin. They can be set
// only once the libraries are loaded, so there is one at the program's entry first.
type throws struct {
	entry       uint64 // 0 until its breakpoint is set
	breakpoints []breakpoint
	stepping    map[thread]breakpoint // threads that are stepping over one
}

// forget is for a process that has become another program, such as the one behind a wrapper.
func (w *throws) forget() {
	if w != nil {
		w.entry = 0
	}
}

func (w *throws) begin(modules *Modules, t thread) {
	if w == nil || w.entry != 0 {
		return
	}
	r, ok := t.registers()
	if !ok {
		return
	}
	w.watch(modules.spaceOf(t), r.machine) // a fork server is past its entry
	const atEntry = 9
	vector, _ := os.ReadFile(fmt.Sprintf("/proc/%d/auxv", t))
	for pair := range slices.Chunk(vector, 2*r.word) {
		if len(pair) == 2*r.word && r.decode(pair) == atEntry {
			w.entry = r.decode(pair[r.word:])
			w.breakpoints = append(w.breakpoints, t.setBreakpoint(r.machine, w.entry))
		}
	}
}

// noteThrow reports whether a SIGTRAP was ours, and if so has let the thread go on.
func (s *Session) noteThrow(t thread) bool {
	w := s.throws
	if w == nil {
		return false
	}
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
	// The latest counts: without address randomisation, two programs can have one address.
	for _, b := range slices.Backward(w.breakpoints) {
		if b.address == r.pc()-r.overshot {
			t.backUp(b)
			s.reach(t, b)
			return true
		}
	}
	return false
}

func (s *Session) reach(t thread, b breakpoint) {
	w, memory := s.throws, s.modules.spaceOf(t)
	calls := memory.unwind(maxCalls)
	if len(calls) == 0 || calls[0].module == nil || !slices.Contains(calls[0].module.throwers(), calls[0].address) {
		w.watch(memory, b.machine)
		t.resume(0)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.findings.thrown++; s.findings.thrown > maxThrows {
		s.findings.Throws = nil
		t.resume(0)
		return
	}
	kept := s.findings.Throws
	s.findings.Throws = append(kept[max(0, len(kept)-keptThrows+1):], framesOf(calls))
	w.stepping[t] = b
	_ = t.request(unix.PTRACE_SINGLESTEP, 0, 0)
}

// watch sets the breakpoints that the loaded modules still lack.
func (w *throws) watch(memory *space, m *machine) {
	for _, mapping := range memory.maps {
		module, bias := memory.code(uint64(mapping.StartAddr))
		if module == nil {
			continue
		}
		for _, address := range module.throwers() {
			if address += bias; address < uint64(mapping.StartAddr) || address >= uint64(mapping.EndAddr) {
				continue
			}
			if b := memory.thread.setBreakpoint(m, address); !bytes.Equal(b.original, m.trap) {
				w.breakpoints = append(w.breakpoints, b)
			}
		}
	}
}
