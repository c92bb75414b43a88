package source

import (
	"debug/dwarf"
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

// EachRow visits the line table, but for the units of a runtime. A row's frames are overwritten by the next's, and visit
// must not use the module.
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

func (m *Module) compiledFunctions() (functions []body, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer m.explain(&err)
	const assembly = 0x8001 // DW_LANG_Mips_Assembler, on every architecture
	for _, function := range m.symbols {
		span, found := m.unitAt.at(function.low)
		overlaps := len(functions) > 0 && function.low < functions[len(functions)-1].high
		if !found || overlaps || span.value.runtime || number(span.value.entry, dwarf.AttrLanguage) == assembly {
			continue
		}
		if err := m.parse(span.value); err != nil {
			return nil, err
		}
		functions = append(functions, body{function, span.value.rowsIn(function.low, function.high)})
	}
	return functions, nil
}
