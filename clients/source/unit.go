package source

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"errors"
	"io"
	"path"
	"slices"
	"sort"
)

// A unit is the debug information of one compilation.
type unit struct {
	entry   *dwarf.Entry
	runtime bool // it is part of a standard library or of the fuzzer
	parsed  bool
	err     error

	files  []string
	rows   []row // ascending
	scopes spans[*scope]
}

type position struct {
	file         string
	line, column int32
}

// A row of the line table holds from its address up to the next row's. One without a file ends a
// stretch of code.
type row struct {
	address uint64
	position
	statement bool
}

// A scope is one copy of a function: compiled by itself, or inlined at call.
type scope struct {
	entry    dwarf.Offset
	function *function // nil until it is asked for
	call     position
	inlined  spans[*scope]
}

func (m *Module) indexUnits(debug *elf.File) (err error) {
	if m.dwarf, m.lines, err = readDWARF(debug); err != nil {
		return err
	}
	for reader := m.dwarf.Reader(); ; reader.SkipChildren() {
		entry, err := reader.Next()
		if err != nil {
			return err
		}
		if entry == nil {
			break
		}
		if entry.Tag == 0 { // at a number that does not end, the reader would stay for ever
			return errors.New("a compilation unit is empty")
		}
		if !hasTag(entry, dwarf.TagCompileUnit, dwarf.TagSkeletonUnit, dwarf.TagPartialUnit) {
			continue
		}
		name := absolute(text(entry, dwarf.AttrCompDir), text(entry, dwarf.AttrName))
		u := &unit{entry: entry, runtime: IsRuntimeFile(name)}
		m.units = append(m.units, u)
		if m.unitAt, err = appendRanges(m, m.unitAt, entry, u); err != nil {
			return err
		}
	}
	m.unitAt = m.unitAt.inOrder()
	return nil
}

// appendRanges adds a span for each piece of an entry's code.
func appendRanges[T any](m *Module, s spans[T], entry *dwarf.Entry, value T) (spans[T], error) {
	ranges, err := m.dwarf.Ranges(entry)
	for _, r := range ranges {
		if r[0] < r[1] && m.isCode(r[0]) {
			s = append(s, span[T]{r[0], r[1], value})
		}
	}
	return s, err
}

func (m *Module) parse(u *unit) error {
	if !u.parsed {
		u.parsed = true
		u.err = errors.New("a compilation unit cannot be parsed") // this stays if debug/dwarf panics
		if u.files, u.err = m.readRows(u); u.err == nil {
			u.err = m.readScopes(u)
		}
	}
	return u.err
}

// readRows returns the unit's table of files.
func (m *Module) readRows(u *unit) ([]string, error) {
	reader, err := m.dwarf.LineReader(u.entry)
	if reader == nil {
		return nil, err
	}
	folder := text(u.entry, dwarf.AttrCompDir)
	names := map[*dwarf.LineFile]string{}
	var files []string
	primary := m.lines.primaryFile(u.entry, m.file.ByteOrder)
	for i, file := range reader.Files() {
		switch {
		case file == nil:
		case i == 0 && path.IsAbs(primary):
			names[file] = path.Clean(primary)
		default:
			names[file] = absolute(folder, file.Name)
		}
		files = append(files, names[file])
	}

	var sequences [][]row
	var sequence []row
	for {
		var e dwarf.LineEntry
		if err := reader.Next(&e); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if !e.EndSequence {
			at := position{names[e.File], int32(e.Line), int32(e.Column)}
			sequence = append(sequence, row{e.Address, at, e.IsStmt})
			continue
		}
		if len(sequence) > 0 && m.isCode(sequence[0].address) {
			sequences = append(sequences, append(sequence, row{address: e.Address}))
		}
		sequence = nil
	}
	slices.SortStableFunc(sequences, func(a, b []row) int { return cmp.Compare(a[0].address, b[0].address) })
	for _, s := range sequences {
		// Two overlap if the linker has folded their functions into one.
		if len(u.rows) == 0 || s[0].address >= u.rows[len(u.rows)-1].address {
			u.rows = append(u.rows, s...)
		}
	}
	return files, nil
}

// absolute joins a name to the folder of its compilation, which debug/dwarf omits for DWARF 5.
func absolute(folder, name string) string {
	if path.IsAbs(folder) && !path.IsAbs(name) {
		return path.Join(folder, name)
	}
	return path.Clean(name)
}

// A nesting is where an entry lies.
type nesting struct {
	scope *scope
	owner *owner
}

// An owner is a namespace, a class or a function in which functions are declared.
type owner struct {
	entry *dwarf.Entry
	outer *owner
}

func (m *Module) readScopes(u *unit) error {
	reader := m.dwarf.Reader()
	reader.Seek(u.entry.Offset)
	open := []nesting{{}} // with one for each entry whose children are being read
	var callers []*scope
	for first := true; first || len(open) > 1; first = false {
		entry, err := reader.Next()
		if err != nil {
			return err
		}
		if entry == nil || entry.Tag == 0 {
			open = open[:len(open)-1]
			continue
		}
		within := open[len(open)-1]
		switch entry.Tag {
		case dwarf.TagNamespace, dwarf.TagClassType, dwarf.TagStructType, dwarf.TagUnionType:
			within.owner = &owner{entry, within.owner}
		case dwarf.TagSubprogram:
			if within.owner != nil && entry.Val(dwarf.AttrLinkageName) == nil && entry.Val(dwarf.AttrName) != nil {
				m.owners[entry.Offset] = within.owner
			}
			within = nesting{&scope{entry: entry.Offset}, &owner{entry: entry}}
			u.scopes, err = appendRanges(m, u.scopes, entry, within.scope)
		case dwarf.TagInlinedSubroutine:
			if caller := within.scope; caller != nil {
				if len(caller.inlined) == 0 {
					callers = append(callers, caller)
				}
				within.scope = &scope{entry: entry.Offset, call: u.callOf(entry)}
				caller.inlined, err = appendRanges(m, caller.inlined, entry, within.scope)
			}
		}
		if err != nil {
			return err
		}
		if entry.Children {
			open = append(open, within)
		}
	}
	u.scopes = u.scopes.inOrder()
	for _, s := range callers {
		s.inlined = s.inlined.inOrder()
	}
	return nil
}

func (u *unit) callOf(entry *dwarf.Entry) position {
	line, column := number(entry, dwarf.AttrCallLine), number(entry, dwarf.AttrCallColumn)
	return position{u.file(entry, dwarf.AttrCallFile), int32(line), int32(column)}
}

func (u *unit) file(entry *dwarf.Entry, attribute dwarf.Attr) string {
	if index, found := entry.Val(attribute).(int64); found && 0 <= index && index < int64(len(u.files)) {
		return u.files[index]
	}
	return ""
}

// declaredIn returns the file in which an entry of any unit is declared, or "".
func (m *Module) declaredIn(entry *dwarf.Entry) string {
	after := sort.Search(len(m.units), func(i int) bool { return m.units[i].entry.Offset > entry.Offset })
	if after == 0 || m.parse(m.units[after-1]) != nil {
		return ""
	}
	return m.units[after-1].file(entry, dwarf.AttrDeclFile)
}

func number(entry *dwarf.Entry, attribute dwarf.Attr) int {
	value, _ := entry.Val(attribute).(int64)
	return int(value)
}

func (u *unit) rowAt(address uint64) row {
	after := sort.Search(len(u.rows), func(i int) bool { return u.rows[i].address > address })
	if after == 0 {
		return row{}
	}
	return u.rows[after-1]
}

// appendScopes adds the functions at an address, the outermost first.
func (u *unit) appendScopes(nested []*scope, address uint64) []*scope {
	for s, found := u.scopes.at(address); found; s, found = s.value.inlined.at(address) {
		nested = append(nested, s.value)
	}
	return nested
}
