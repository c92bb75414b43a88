package debugger

import (
	"encoding/binary"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-delve/delve/pkg/dwarf/frame"
	"github.com/go-delve/delve/pkg/dwarf/op"
	"github.com/prometheus/procfs"

	elf "github.com/dsssched/dsssched/clients/binary"
	"github.com/dsssched/dsssched/clients/target/stack"
)

// maxCalls is enough to see the cycle of a recursion, as in a sanitizer's report.
const maxCalls = 250

// A module is what unwinding needs of a program or library.
type module struct {
	path      string
	shift     uint64 // from the offset of code in the file to its address
	functions frame.FrameDescriptionEntries
	throwers  func() []uint64 // the addresses of the functions that begin an exception or a panic
}

// Modules keeps the unwinding tables of the files that it has met. The zero value is ready, and
// is safe for concurrent use.
type Modules struct {
	mu    sync.Mutex
	known map[version]*module
}

// A version tells a file from the one that a rebuild puts in its place.
type version struct {
	path     string
	modified time.Time
}

func (ms *Modules) open(t thread, mapping *procfs.ProcMap) *module {
	key := version{path: mapping.Pathname}
	if info, err := os.Stat(key.path); err == nil {
		key.modified = info.ModTime()
	}
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if m := ms.known[key]; m != nil {
		return m
	}
	m := &module{path: key.path, throwers: sync.OnceValue(func() []uint64 { return findThrowers(key.path) })}
	if ms.known == nil {
		ms.known = map[version]*module{}
	}
	ms.known[key] = m
	if key.path == "[vdso]" {
		image := make([]byte, mapping.EndAddr-mapping.StartAddr)
		_, _ = t.read(image, uint64(mapping.StartAddr))
		m.readTable(t, elf.FromMemory(image))
	} else if file, err := elf.Open(key.path); err == nil {
		m.readTable(t, file)
		file.Close()
	}
	return m
}

// readTable leaves a module without functions if its table is damaged, at which delve may panic.
func (m *module) readTable(t thread, file *elf.File) {
	defer func() { _ = recover() }()
	m.shift = file.CodeShift()
	table, address := file.UnwindTable()
	if r, ok := t.registers(); ok {
		entries, _ := frame.Parse(table, binary.LittleEndian, 0, r.word, address)
		m.functions = entries.Append(nil) // which sorts them
	}
}

func findThrowers(path string) (addresses []uint64) {
	file, err := elf.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	isThrower := func(name string) bool {
		beginsPanic := strings.Contains(name, "9panicking") && strings.Contains(name, "panic_with_hook")
		return beginsPanic || name == "__cxa_throw"
	}
	for _, address := range file.Definitions(isThrower) {
		addresses = append(addresses, address)
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

// A space is the memory of a stopped thread's process.
type space struct {
	thread  thread
	all     *Modules
	maps    []*procfs.ProcMap
	modules map[*procfs.ProcMap]*module
}

func (ms *Modules) spaceOf(t thread) *space {
	s := &space{thread: t, all: ms, modules: map[*procfs.ProcMap]*module{}}
	if process, err := procfs.NewProc(int(t)); err == nil {
		s.maps, _ = process.ProcMaps()
	}
	return s
}

// from returns the mappings that end after an address.
func (s *space) from(address uint64) []*procfs.ProcMap {
	i, _ := slices.BinarySearchFunc(s.maps, address, func(m *procfs.ProcMap, address uint64) int {
		if uint64(m.EndAddr) <= address {
			return -1
		}
		return 1
	})
	return s.maps[i:]
}

// code returns the module that has code at an address, and what its loader has added to its
// addresses. Code that was made at run time has a module without a path.
func (s *space) code(address uint64) (m *module, bias uint64) {
	above := s.from(address)
	if len(above) == 0 || address < uint64(above[0].StartAddr) || !above[0].Perms.Execute {
		return nil, 0
	}
	mapping := above[0]
	if m = s.modules[mapping]; m == nil {
		m = s.all.open(s.thread, mapping)
		s.modules[mapping] = m
	}
	return m, uint64(mapping.StartAddr) - uint64(mapping.Offset) - m.shift
}

// isBelowStack reports whether an address lies between the stack pointer and the stack's memory.
func (s *space) isBelowStack(address, sp uint64) bool {
	const reach = 4096 // of a push or a stack probe, below the stack pointer
	above := s.from(sp)
	i := slices.IndexFunc(above, func(m *procfs.ProcMap) bool { return m.Perms.Write })
	return i >= 0 && address+reach >= sp && address < uint64(above[i].StartAddr)
}

// A call is one frame of a stack.
type call struct {
	pc, sp   uint64
	module   *module                      // nil if there is no code at pc
	address  uint64                       // in the module, of the instruction that is under way
	function *frame.FrameDescriptionEntry // nil if the module has no table for it
}

func (c call) is(other call) bool { return c.pc == other.pc && c.sp == other.sp }

func framesOf(calls []call) (frames []stack.Frame) {
	for _, c := range calls {
		if c.module != nil && c.module.path != "" {
			frames = append(frames, stack.Frame{Address: stack.Address{Module: c.module.path, Offset: c.address}})
		}
	}
	return frames
}

// unwind returns up to limit calls of the thread, the innermost first.
func (s *space) unwind(limit int) (calls []call) {
	defer func() { _ = recover() }() // as in readTable
	r, ok := s.thread.registers()
	// The innermost frame, and one that a signal has interrupted, have not called anything.
	for interrupted := true; ok && len(calls) < limit; {
		c := call{pc: r.pc(), sp: r.values[r.sp]}
		at := c.pc
		if !interrupted {
			at-- // a return address may belong to the next line, or the next function
		}
		var bias uint64
		if c.module, bias = s.code(at); c.module != nil {
			c.address = at - bias
			c.function, _ = c.module.functions.FDEForPC(c.address)
		}
		switch {
		case c.function != nil:
			r, ok = s.callerByTable(r, c)
		case c.module != nil:
			r, ok = s.callerByFramePointer(r)
		case interrupted:
			r, ok = s.callerOfNothing(r)
		default:
			return calls
		}
		calls = append(calls, c)
		interrupted = c.function != nil && strings.Contains(c.function.CIE.Augmentation, "S")
	}
	return calls
}

func (s *space) callerByTable(r registers, c call) (caller registers, ok bool) {
	rules, err := c.function.EstablishFrame(c.address)
	if err != nil {
		return r, false
	}
	cfa := r.values[rules.CFA.Reg] + uint64(rules.CFA.Offset)
	if rules.CFA.Rule == frame.RuleExpression {
		cfa = s.evaluate(r, rules.CFA.Expression, 0)
	}
	caller = r
	caller.values[r.sp] = cfa
	for number, rule := range rules.Regs {
		if number >= uint64(len(r.slots)) {
			continue
		}
		switch rule.Rule {
		case frame.RuleOffset:
			caller.values[number], _ = s.thread.readWord(r.machine, cfa+uint64(rule.Offset))
		case frame.RuleExpression:
			caller.values[number], _ = s.thread.readWord(r.machine, s.evaluate(r, rule.Expression, cfa))
		case frame.RuleValOffset:
			caller.values[number] = cfa + uint64(rule.Offset)
		case frame.RuleValExpression:
			caller.values[number] = s.evaluate(r, rule.Expression, cfa)
		case frame.RuleRegister:
			caller.values[number] = r.values[rule.Reg]
		default: // it is unchanged; delve also has "undefined" for one that has been restored
		}
	}
	caller.setPC(caller.values[rules.RetAddrReg])
	return caller, caller.pc() != r.pc() || (cfa != c.sp && rules.Regs[rules.RetAddrReg].Rule != frame.RuleUndefined)
}

func (s *space) evaluate(r registers, expression []byte, cfa uint64) uint64 {
	var known op.DwarfRegisters
	known.CFA = int64(cfa)
	known.ByteOrder = binary.LittleEndian
	for number := range r.slots {
		known.AddReg(uint64(number), op.DwarfRegisterFromUint64(r.values[number]))
	}
	value, _, _ := op.ExecuteStackProgram(known, expression, r.word, s.thread.read)
	return uint64(value)
}

func (s *space) callerByFramePointer(r registers) (caller registers, ok bool) {
	record, word := r.values[r.fp], uint64(r.word)
	pc, ok := s.thread.readWord(r.machine, record+word)
	caller = r
	caller.setPC(pc)
	caller.values[r.fp], _ = s.thread.readWord(r.machine, record)
	caller.values[r.sp] = record + 2*word
	return caller, ok && record >= r.values[r.sp]
}

// callerOfNothing undoes a call through a bad pointer.
func (s *space) callerOfNothing(r registers) (caller registers, ok bool) {
	if r.link != 0 {
		r.setPC(r.values[r.link])
		return r, true
	}
	pc, ok := s.thread.readWord(r.machine, r.values[r.sp])
	r.setPC(pc)
	r.values[r.sp] += uint64(r.word)
	return r, ok
}
