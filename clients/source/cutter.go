package source

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"slices"
	"sort"

	"golang.org/x/arch/x86/x86asm"
)

// A cutter cuts a function after each instruction that may leave the straight path.
type cutter struct {
	*Module
	body
	pieces []Block
	open   Block
	starts []bool // by offset: an instruction begins there
	// padding is set after a jump. What fills the gap never runs, so it must not begin the next block.
	padding bool

	// The jumps through a register, and the constants that may be the tables of their switches.
	jumps, tables []mention
	tableBase     x86asm.Reg
}

// A body is the code of a function, and the rows of the line table within it.
type body struct {
	span[*symbol]
	rows []row
}

// A mention is a jump through a register, or the loading of a constant into one, and its piece.
type mention struct {
	piece    int
	register x86asm.Reg
	table    uint64
}

func (m *Module) cut(function body) []Block {
	code := m.code(function.span)
	c := &cutter{Module: m, body: function, open: Block{Low: function.low}, starts: make([]bool, len(code))}
	end := function.low + uint64(len(code))
	for at := function.low; at < end; {
		for i := range decode(code[at-function.low:], at) {
			at = i.end()
			if i.Op == 0 {
				// A row begins at an instruction, so decoding can go on there.
				at = min(end, c.rowAfter(i.address))
				break
			}
			c.starts[i.address-function.low] = true
			c.take(i)
		}
	}
	if c.open.Low < end {
		c.close(end)
	}
	c.resolveSwitches()
	return c.pieces
}

func (c *cutter) rowAfter(address uint64) uint64 {
	if i := sort.Search(len(c.rows), func(i int) bool { return c.rows[i].address > address }); i < len(c.rows) {
		return c.rows[i].address
	}
	return c.high
}

func (c *cutter) close(end uint64, next ...uint64) {
	c.open.High = end
	c.open.Next = next
	c.pieces = append(c.pieces, c.open)
	c.open = Block{Low: end}
	c.padding = !slices.Contains(next, end)
}

func (c *cutter) take(i *instruction) {
	if c.padding && i.Op != x86asm.NOP {
		c.padding = false
		if i.address > c.open.Low {
			c.close(i.address, i.address)
		}
	}
	target, direct := i.target()
	operand, inMemory := i.Args[0].(x86asm.Mem)
	slot, absolute := i.absolute(operand)
	var callee callee
	switch {
	case direct && (i.Op == x86asm.CALL || target < c.low || target >= c.high):
		callee = c.calleeAt(target)
		if i.Op != x86asm.CALL && !callee.imported {
			callee.address = 0 // it is the next block
		}
	case inMemory && absolute && (i.Op == x86asm.CALL || i.Op == x86asm.JMP):
		callee = c.slots()[slot]
	}
	c.use(callee)
	switch {
	case i.Op == x86asm.CALL && c.neverReturns(callee):
		c.close(i.end())
	case i.Op == x86asm.CALL:
		c.close(i.end(), i.end())
	case i.Op == x86asm.RET, i.Op == x86asm.UD1, i.Op == x86asm.UD2, i.Op == x86asm.HLT, i.Op == x86asm.INT:
		c.close(i.end())
	case i.Op == x86asm.JMP && (callee.imported || (inMemory && absolute)): // a tail call
		c.close(i.end())
	case i.Op == x86asm.JMP && direct:
		c.close(i.end(), target)
	case i.Op == x86asm.JMP:
		jump := mention{piece: len(c.pieces), register: c.tableBase}
		if inMemory && operand.Base == 0 {
			jump.table = slot
			c.tables = append(c.tables, jump)
		}
		c.jumps = append(c.jumps, jump)
		c.close(i.end())
	case direct:
		c.close(i.end(), i.end(), target)
	default:
		c.noteConstant(i)
	}
}

// noteConstant looks for the address of a function or of a switch's table.
func (c *cutter) noteConstant(i *instruction) {
	register, _ := i.Args[0].(x86asm.Reg)
	var value uint64
	switch operand := i.Args[1].(type) {
	case x86asm.Imm:
		if i.Op == x86asm.MOV && c.file.Type == elf.ET_EXEC {
			value = uint64(operand)
		}
	case x86asm.Mem:
		address, absolute := i.absolute(operand)
		switch {
		case absolute && i.Op == x86asm.LEA:
			value = address
		case absolute:
			c.use(c.slots()[address])
		case operand.Scale == 4 && i.Op == x86asm.MOVSXD:
			c.tableBase = operand.Base
		case operand.Scale == 8 && operand.Base == 0:
			value = address
		}
	}
	if value == 0 {
		return
	}
	if function, found := c.symbols.at(value); found && function.low == value {
		c.open.Uses = append(c.open.Uses, value)
	} else if !found {
		c.tables = append(c.tables, mention{len(c.pieces), wide(register), value})
	}
}

func (c *cutter) use(f callee) {
	switch {
	case f.imported:
		c.open.Imports = append(c.open.Imports, f.name)
	case f.address != 0:
		c.open.Uses = append(c.open.Uses, f.address)
	}
}

// resolveSwitches gives each jump through a register the table that was last mentioned before it.
// Where the mention has been moved out of a loop, the register tells which it is.
func (c *cutter) resolveSwitches() {
	unrelated := 4 * len(c.pieces) // a rank above every other
	for _, jump := range c.jumps {
		candidates := slices.Clone(c.tables)
		rank := func(m mention) int {
			switch {
			case m.piece == jump.piece:
				return 0
			case m.register != jump.register:
				return unrelated
			case m.piece < jump.piece:
				return jump.piece - m.piece
			}
			return len(c.pieces) + m.piece
		}
		slices.SortStableFunc(candidates, func(a, b mention) int { return cmp.Compare(rank(a), rank(b)) })
		for _, candidate := range candidates {
			if rank(candidate) == unrelated {
				break
			}
			if cases := c.readTable(candidate.table); len(cases) > 0 {
				c.pieces[jump.piece].Next = cases
				break
			}
		}
	}
}

// readTable returns the distinct targets in a table of offsets from its start, or of addresses.
func (c *cutter) readTable(table uint64) (cases []uint64) {
	size := uint64(32 << 10)
	for _, other := range c.tables {
		if other.table > table {
			size = min(size, other.table-table)
		}
	}
	if c.isCode(table) {
		return nil
	}
	data := c.read(table, size)
	for _, width := range []int{4, 8} {
		for at := 0; at+width <= len(data); at += width {
			target := table + uint64(int32(binary.LittleEndian.Uint32(data[at:])))
			if width == 8 {
				target = cmp.Or(c.slots()[table+uint64(at)].address, binary.LittleEndian.Uint64(data[at:]))
			}
			if target-c.low < uint64(len(c.starts)) && c.starts[target-c.low] {
				cases = append(cases, target)
				continue
			}
			// A case that cannot occur leads to the end of the function, and a rare one to its cold part.
			// Anything else lies past the end of the table.
			other, found := c.symbols.at(target)
			if isCold := found && other.value.isCold(); target != c.high && !isCold {
				break
			}
		}
		if len(cases) > 0 {
			break
		}
	}
	slices.Sort(cases)
	return slices.Compact(cases)
}
