// Package source finds the place in the user's source of an address or of a coverage edge. It
// reads the DWARF of a build made with -g, and needs no other program.
//
// Addresses are the virtual addresses of an ELF file, which address randomisation does not change.
package source

import (
	"bytes"
	"crypto/md5"
	"debug/dwarf"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/dsssched/dsssched/shmproto/safetext"
)

// A Frame is one call at an address. Whatever is not known is zero.
type Frame struct {
	// Function is demangled, and has neither parameters nor template arguments.
	Function string
	// Symbol is the function's name as the linker has it.
	Symbol string
	File   string
	// Line is 0 for code that the compiler made up, or merged from several lines.
	Line, Column int
	// Start is the line of StartFile on which the function begins.
	Start     int
	StartFile string
	// Inlined is set if the compiler put the function into the next frame's.
	Inlined bool
	Traits  Traits
}

// A Module is a program or a shared library. It parses a compilation unit when an address
// first falls into it. It is safe for concurrent use.
type Module struct {
	path    string
	file    *elf.File
	names   symbolTable
	symbols symbolTable // with one name for each function
	callees

	mu        sync.Mutex
	dwarf     *dwarf.Data // nil if there is none
	lines     lineTables
	units     []*unit
	unitAt    spans[*unit]
	functions map[dwarf.Offset]*function
	owners    map[dwarf.Offset]*owner // of the functions without a mangled name
}

// Open reads an ELF file. Debug information that was split from it is looked for by build id
// and by .gnu_debuglink: beside the file, in the folders given, and in /usr/lib/debug. The caller
// must Close the module.
func Open(path string, folders ...string) (_ *Module, err error) {
	m := &Module{path: path, functions: map[dwarf.Offset]*function{}, owners: map[dwarf.Offset]*owner{}}
	m.slots = sync.OnceValue(m.readSlots)
	defer func() {
		if err != nil && m.file != nil {
			m.Close()
		}
	}()
	defer m.explain(&err)
	if m.file, err = elf.Open(path); err != nil {
		return nil, err
	}
	debug := m.file
	if !hasDWARF(debug) {
		if split := findDebugFile(m.file, path, folders); split != nil {
			defer split.Close()
			debug = split
		}
	}
	if m.names, err = readSymbols(debug, m.file); err != nil {
		return nil, err
	}
	m.symbols = slices.Clone(m.names).inOrder()
	if hasDWARF(debug) {
		if err := m.indexUnits(debug); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// Close releases the file.
func (m *Module) Close() { _ = m.file.Close() }

// Path is the name under which the module was opened.
func (m *Module) Path() string { return m.path }

// explain names the file in an error. It also turns a panic into one, because debug/elf and
// debug/dwarf state that malformed input may make them panic. It must be deferred.
func (m *Module) explain(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
	if _, unreadable := errors.AsType[*fs.PathError](*err); *err != nil && !unreadable {
		*err = fmt.Errorf("%s is damaged, or no ELF file (%s); build it again",
			safetext.Terminal(m.path), safetext.Line((*err).Error()))
	}
}

// Frames returns the calls at an address, the innermost first. Without debug information that is
// one frame with only a name, or none if the address lies in no symbol either.
func (m *Module) Frames(address uint64) (frames []Frame, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer m.explain(&err)
	span, found := m.unitAt.at(address)
	at, u := row{}, &unit{}
	if found {
		if err := m.parse(span.value); err != nil {
			return nil, err
		}
		at, u = span.value.rowAt(address), span.value
	}
	at.address = address
	if frames, err = m.appendFrames(nil, at, u); err != nil || len(frames) == 0 {
		return nil, err
	}
	if symbol, found := m.symbols.at(address); found && m.neverReturns(callee{address: symbol.low}) {
		frames[len(frames)-1].Traits.NoReturn = true
	}
	return frames, nil
}

// appendFrames adds the frames of a row to an empty slice.
func (m *Module) appendFrames(frames []Frame, at row, u *unit) ([]Frame, error) {
	scopes := u.appendScopes(make([]*scope, 0, 16), at.address)
	where := at.position
	for _, s := range slices.Backward(scopes) {
		if s.function == nil {
			var err error
			if s.function, err = m.function(s.entry); err != nil {
				return nil, err
			}
		}
		f := s.function
		frames = append(frames, Frame{
			Function: f.name, Symbol: f.symbol, Start: f.start, StartFile: f.file, Traits: f.traits,
			File: where.file, Line: int(where.line), Column: int(where.column), Inlined: s != scopes[0],
		})
		where = s.call
	}
	symbol, named := m.symbols.at(at.address)
	if len(frames) == 0 {
		if !named && at.file == "" {
			return nil, nil
		}
		frames = append(frames, Frame{File: at.file, Line: int(at.line), Column: int(at.column)})
	}
	// GCC gives a C++ function with internal linkage no mangled name, and -gline-tables-only gives none any.
	outer := &frames[len(frames)-1]
	if named && (outer.Symbol == "" || (!isMangled(outer.Symbol) && isMangled(symbol.value.raw))) {
		outer.Function, outer.Symbol = symbol.value.plain(), symbol.value.raw
	}
	return frames, nil
}

// Address returns where the function of a symbol begins, or 0.
func (m *Module) Address(name string) uint64 {
	if i := slices.IndexFunc(m.names, func(s span[*symbol]) bool { return s.value.raw == name }); i >= 0 {
		return m.names[i].low
	}
	return 0
}

// BuiltFrom reports whether the module is known to have been compiled from a text. Only clang's
// DWARF 5 has the checksums for that.
func (m *Module) BuiltFrom(text []byte) bool {
	sum := md5.Sum(text)
	return bytes.Contains(m.lines.tables, sum[:])
}

// isCode reports whether an address lies in an executable section. The linker leaves the debug
// information of a function that it has discarded, with an address that does not.
func (m *Module) isCode(address uint64) bool { return m.codeSection(address) != nil }

func (m *Module) codeSection(address uint64) *elf.Section {
	for _, s := range m.file.Sections {
		if s.Flags&elf.SHF_EXECINSTR != 0 && s.Addr <= address && address-s.Addr < s.Size {
			return s
		}
	}
	return nil
}
