package source

import (
	"debug/elf"
	"encoding/binary"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/arch/x86/x86asm"
)

// callees is what a module has learnt about the functions that its code calls.
type callees struct {
	slots func() map[uint64]callee
	stubs sync.Map // an address to its callee
	final sync.Map // a callee to whether it never returns
}

// A callee is a function of the module, or the name of one that the dynamic linker finds.
type callee struct {
	address  uint64
	name     string
	imported bool
}

// calleeAt sees through the stubs of the procedure linkage table.
func (m *Module) calleeAt(address uint64) callee {
	if function, found := m.symbols.at(address); found {
		return callee{address: address, name: function.value.raw}
	}
	if section := m.codeSection(address); section == nil || !strings.Contains(section.Name, "plt") {
		return callee{address: address}
	}
	known, found := m.stubs.Load(address)
	if !found {
		const stubSize = 16
		known = callee{}
		for i := range decode(m.read(address, stubSize), address) {
			if operand, inMemory := i.Args[0].(x86asm.Mem); i.Op == x86asm.JMP && inMemory {
				slot, _ := i.absolute(operand)
				known = m.slots()[slot]
				break
			}
		}
		m.stubs.Store(address, known)
	}
	return known.(callee)
}

// CallsFrom reports whether any code of the source file with this base name calls a function whose
// name matches. The file's path is "" if the module has no code of it.
func (m *Module) CallsFrom(file string, matches func(name string) bool) (path string, calls bool) {
	pathAt := func(address uint64) string {
		frames, _ := m.Frames(address) // damaged debug information places nothing
		for _, frame := range frames {
			if filepath.Base(frame.File) == file {
				return frame.File
			}
		}
		return ""
	}
	isMatch := func(address uint64) bool { return matches(m.calleeAt(address).name) }
	blocks, _ := m.Blocks()
	for _, b := range blocks {
		if slices.ContainsFunc(b.Imports, matches) || slices.ContainsFunc(b.Uses, isMatch) {
			if caller := pathAt(b.High - 1); caller != "" {
				return caller, true
			}
		}
		if path == "" {
			path = pathAt(b.Low)
		}
	}
	return path, false
}

// readSlots returns the code to which the dynamic linker makes each word point.
func (m *Module) readSlots() map[uint64]callee {
	const entrySize = 24
	slots := map[uint64]callee{}
	symbols, _ := m.file.DynamicSymbols() // a static program has none
	for _, name := range []string{".rela.dyn", ".rela.plt"} {
		for data := sectionData(m.file, name); len(data) >= entrySize; data = data[entrySize:] {
			slot := binary.LittleEndian.Uint64(data)
			info := binary.LittleEndian.Uint64(data[8:])
			addend := binary.LittleEndian.Uint64(data[16:])
			if index := int(elf.R_SYM64(info)); 0 < index && index <= len(symbols) {
				if s := symbols[index-1]; elf.ST_TYPE(s.Info) != elf.STT_OBJECT {
					slots[slot] = callee{name: s.Name, imported: true}
				}
			} else if function, found := m.symbols.at(addend); found {
				slots[slot] = callee{address: addend, name: function.value.raw}
			}
		}
	}
	return slots
}

// finalCall matches the functions of the runtime that do not return, where their code cannot tell.
var finalCall = regexp.MustCompile(`^(abort|_?_?exit|_Exit|quick_exit|pthread_exit|v?errx?|` +
	`_{0,2}(sig)?longjmp(_chk)?|__assert(_perror)?_fail|__stack_chk_fail|` +
	`__cxa_((re)?throw|bad_).*|_Unwind_Resume|_ZSt9terminatev|_ZSt\d+__throw_.*|_ZSt21__glibcxx_assert_fail.*|` +
	`__asan_report_(load|store)(\d+|_n)|__ubsan_handle_.*_abort|__msan_warning.*_noreturn)$`)

func (m *Module) neverReturns(f callee) bool {
	verdict, known := m.final.Load(f)
	if !known {
		function, found := m.symbols.at(f.address)
		verdict = finalCall.MatchString(f.name) || (found && !m.canReturn(function))
		m.final.Store(f, verdict)
	}
	return verdict.(bool)
}

// Exports returns the addresses of the functions that other modules can call.
func (m *Module) Exports() (exports map[string]uint64, err error) {
	defer m.explain(&err)
	exports = map[string]uint64{}
	symbols, _ := m.file.DynamicSymbols() // a static program has none
	for _, s := range symbols {
		if s.Section != elf.SHN_UNDEF && elf.ST_TYPE(s.Info) == elf.STT_FUNC {
			exports[s.Name] = s.Value
		}
	}
	return exports, nil
}
