package source

import (
	"encoding/binary"
	"sync"

	"golang.org/x/arch/x86/x86asm"
)

// guarded is a module with guards. The code is scanned when the first of them is asked for.
type guarded struct {
	*Module
	low, count uint64
	uses       func() []use // by guard
	graphs     sync.Map     // a function's address to its *graph
}

// A use is the code that reads a guard. The optimiser may have made several copies of it.
type use struct {
	evidence  evidence
	addresses []uint64
}

// An evidence says how surely a use is its edge's place. A greater one is surer.
type evidence int

const (
	unused    evidence = iota
	neighbour          // only the function is known, from the guard before
	addressed          // the guard's address is taken, for a load that several edges share
	selected           // a condition chooses between it and the next guard, without a branch
	loaded             // the guard is read from its own address
)

// scan finds the uses of each guard.
func (g *guarded) scan() []use {
	uses := make([]use, g.count)
	note := func(guard uint64, e evidence, at uint64) {
		if !g.holds(guard) {
			return
		}
		switch u := &uses[g.indexOf(guard)]; {
		case e > u.evidence:
			*u = use{e, []uint64{at}}
		case e == u.evidence:
			u.addresses = append(u.addresses, at)
		}
	}
	for _, function := range g.symbols {
		if code := g.code(function); g.mayUse(code, function.low) {
			g.scanFunction(code, function.low, note)
		}
	}
	for i := 1; i < len(uses); i++ {
		if uses[i].evidence == unused && uses[i-1].evidence != unused {
			uses[i] = use{neighbour, uses[i-1].addresses[:1]}
		}
	}
	return uses
}

func (g *guarded) holds(address uint64) bool { return address-g.low < g.count*guardSize }

func (g *guarded) indexOf(guard uint64) uint64 { return (guard - g.low) / guardSize }

// mayUse reports whether any four bytes of the code could refer to a guard. That spares the decoding of
// code without instrumentation, such as a sanitizer's runtime.
func (g *guarded) mayUse(code []byte, address uint64) bool {
	for end := 4; end <= len(code); end++ {
		value := uint64(int32(binary.LittleEndian.Uint32(code[end-4:])))
		if g.holds(value) || g.holds(address+uint64(end)+value) {
			return true
		}
	}
	return false
}

// scanFunction calls note for each instruction that may use a guard. The address may lie outside the section.
func (g *guarded) scanFunction(code []byte, address uint64, note func(guard uint64, e evidence, at uint64)) {
	held := map[x86asm.Reg]uint64{} // the registers that point at a guard
	for i := range decode(code, address) {
		destination, _ := i.Args[0].(x86asm.Reg)
		var pointer uint64
		switch operand := i.Args[1].(type) {
		case x86asm.Imm:
			if i.Op == x86asm.MOV {
				pointer = uint64(operand)
			}
		case x86asm.Mem:
			guard, absolute := i.absolute(operand)
			if !absolute {
				guard += held[operand.Base]
				if operand.Scale == 1 {
					guard += held[operand.Index]
				}
			}
			switch {
			case i.Op == x86asm.LEA:
				pointer = guard
			case i.MemBytes != guardSize:
			case absolute:
				note(guard, loaded, i.address)
			case operand.Index != 0 || held[operand.Base] == 0:
				note(guard, selected, i.address)
				note(guard+guardSize, selected, i.address)
			case operand.Disp != 0: // without one, other paths may have set the register
				note(guard, selected, i.address)
			}
		}
		switch {
		case g.holds(pointer):
			note(pointer, addressed, i.address)
			held[wide(destination)] = pointer
			delete(held, 0)
		case i.Op != x86asm.POP && i.Op != x86asm.PUSH && i.Op != x86asm.CMP && i.Op != x86asm.TEST:
			delete(held, wide(destination))
		}
	}
}
