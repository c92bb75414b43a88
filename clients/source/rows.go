package source

import (
	"debug/dwarf"
	"slices"
	"sort"
)

// A Row is code that has one place in the source.
type Row struct {
	// Low equals High for a line that the optimiser has left no instruction of its own, as GCC tells.
	Low, High uint64
	// Statement is set if the compiler offers the address to a debugger as the beginning of the line.
	Statement bool
	Frames    []Frame
}

// EachRow visits the line table, but for the units of a runtime. A row's frames are overwritten by the
// next's, and visit must not use the module.
func (m *Module) EachRow(visit func(Row)) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer m.explain(&err)
	var frames []Frame
	for _, span := range m.unitAt {
		u := span.value
		if u.runtime {
			continue
		}
		if err := m.parse(u); err != nil {
			return err
		}
		rows := u.rowsIn(span.low, span.high)
		for i, r := range rows {
			if r.file == "" {
				continue
			}
			high := span.high
			if i+1 < len(rows) {
				high = rows[i+1].address
			}
			if frames, err = m.appendFrames(frames[:0], r, u); err != nil {
				return err
			}
			visit(Row{r.address, high, r.statement, frames})
		}
	}
	return nil
}

func (u *unit) rowsIn(low, high uint64) []row {
	from := func(address uint64) int {
		return sort.Search(len(u.rows), func(i int) bool { return u.rows[i].address >= address })
	}
	return u.rows[from(low):from(high)]
}

// compiledFunctions returns the ascending functions of the user's units. The symbols may lack those
// that are static, and the units those whose description was split off or left out.
func (m *Module) compiledFunctions() (functions []body, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer m.explain(&err)
	const assembly = 0x8001 // DW_LANG_Mips_Assembler, on every architecture
	compiled := func(u *unit) bool { return !u.runtime && number(u.entry, dwarf.AttrLanguage) != assembly }
	all := slices.Clone(m.symbols)
	for _, u := range m.units {
		if !compiled(u) {
			continue
		}
		if err := m.parse(u); err != nil {
			return nil, err
		}
		for _, s := range u.scopes {
			all = append(all, span[*symbol]{s.low, s.high, &symbol{}})
		}
	}
	for _, function := range all.inOrder() {
		u, found := m.unitAt.at(function.low)
		overlaps := len(functions) > 0 && function.low < functions[len(functions)-1].high
		if found && !overlaps && compiled(u.value) {
			functions = append(functions, body{function, u.value.rowsIn(function.low, function.high)})
		}
	}
	return functions, nil
}

// Lineless returns the names of the functions that afl-clang-fast has instrumented and that have no debug information.
func (m *Module) Lineless() (names []string) {
	section := m.file.Section(guardSection)
	if section == nil {
		return nil
	}
	g := &guarded{Module: m, low: section.Addr, count: section.Size / guardSize}
	for _, function := range m.symbols {
		if _, found := m.unitAt.at(function.low); found {
			continue
		}
		instrumented := false
		if code := m.code(function); g.mayUse(code, function.low) {
			g.scanFunction(code, function.low, func(guard uint64, e evidence, _ uint64) {
				instrumented = instrumented || (e == loaded && g.holds(guard))
			})
		}
		if instrumented {
			names = append(names, NameOfSymbol(function.value.raw))
		}
	}
	return names
}
