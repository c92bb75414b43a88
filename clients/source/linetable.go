package source

import (
	"bytes"
	"debug/dwarf"
	"encoding/binary"
)

// lineTables holds the raw sections of the line tables, for what debug/dwarf does not give.
type lineTables struct {
	tables, strings []byte
}

// primaryFile returns the name of a unit's file 0 as the compiler has written it, or "".
//
// debug/dwarf joins each name of DWARF 5 to its folder, even one that is absolute. clang writes such a name for
// the file that it was told to compile, so only clang's form of the header is read. The unit's own entry cannot
// serve, since with -gsplit-dwarf it has no name.
func (l lineTables) primaryFile(unit *dwarf.Entry, order binary.ByteOrder) string {
	const (
		versionAt, opcodeBaseAt = 4, 17
		pathInLineStrings       = "\x01\x1f" // DW_LNCT_path, DW_FORM_line_strp
		offsetSize              = 4
	)
	header := bytes.NewBuffer(l.tables[min(number(unit, dwarf.AttrStmtList), len(l.tables)):])
	fixed := header.Next(opcodeBaseAt + 1)
	if len(fixed) <= opcodeBaseAt || order.Uint16(fixed[versionAt:]) != 5 {
		return ""
	}
	count := func() int {
		n, _ := binary.ReadUvarint(header) // a header that is cut short gives no name below
		return int(min(n, uint64(len(l.tables))))
	}
	header.Next(max(int(fixed[opcodeBaseAt])-1, 0))
	if string(header.Next(2*count())) != pathInLineStrings {
		return ""
	}
	header.Next(offsetSize * count()) // the folders
	if fileFormat := header.Next(2 * count()); !bytes.HasPrefix(fileFormat, []byte(pathInLineStrings)) || count() == 0 {
		return ""
	}
	offset := header.Next(offsetSize)
	if len(offset) < offsetSize {
		return ""
	}
	name, _, _ := bytes.Cut(l.strings[min(int(order.Uint32(offset)), len(l.strings)):], []byte{0})
	return string(name)
}
