package source

import (
	"bytes"
	"debug/elf"
	"iter"

	"golang.org/x/arch/x86/x86asm"
)

// An instruction is x86-64 code at an address. Its Op is 0 if the bytes could not be decoded.
type instruction struct {
	x86asm.Inst
	address uint64
}

func (i *instruction) end() uint64 { return i.address + uint64(i.Len) }

// target returns where a direct call, jump or branch leads.
func (i *instruction) target() (uint64, bool) {
	distance, direct := i.Args[0].(x86asm.Rel)
	return i.end() + uint64(distance), direct
}

// absolute returns the address of a memory operand if no register goes into it, and otherwise its displacement.
func (i *instruction) absolute(operand x86asm.Mem) (uint64, bool) {
	displacement := uint64(int32(operand.Disp))
	if operand.Base == x86asm.RIP {
		return i.end() + displacement, true
	}
	return displacement, operand.Base == 0 && operand.Index == 0
}

// wide returns the 64-bit register of which a 32-bit one is the lower half.
func wide(r x86asm.Reg) x86asm.Reg {
	if x86asm.EAX <= r && r <= x86asm.R15L {
		return r - x86asm.EAX + x86asm.RAX
	}
	return r
}

// code returns a function's instructions, or none on another architecture.
func (m *Module) code(function span[*symbol]) []byte {
	if m.file.Machine != elf.EM_X86_64 {
		return nil
	}
	return m.read(function.low, function.high-function.low)
}

// read returns the bytes that are loaded at an address, fewer if their section ends.
func (m *Module) read(address, size uint64) []byte {
	for _, s := range m.file.Sections {
		isLoaded := s.Flags&elf.SHF_ALLOC != 0 && s.Type != elf.SHT_NOBITS && s.ReaderAt != nil
		if !isLoaded || address-s.Addr >= s.Size {
			continue
		}
		const largest = 64 << 20 // a damaged file may claim any size
		data := make([]byte, min(size, s.Size-(address-s.Addr), largest))
		n, _ := s.ReadAt(data, int64(address-s.Addr)) // what is missing is not decoded
		return data[:n]
	}
	return nil
}

// decode yields the instructions of code that is loaded at an address, up to and including one that
// cannot be decoded. Each overwrites the one before.
func decode(code []byte, address uint64) iter.Seq[*instruction] {
	endbr64 := []byte{0xf3, 0x0f, 0x1e, 0xfa} // which x86asm does not know
	return func(yield func(*instruction) bool) {
		for i := (instruction{address: address}); len(code) > 0; i.address = i.end() {
			var err error
			if bytes.HasPrefix(code, endbr64) {
				i.Inst = x86asm.Inst{Op: x86asm.NOP, Len: len(endbr64)}
			} else if i.Inst, err = x86asm.Decode(code, 64); err != nil {
				i.Inst = x86asm.Inst{}
			}
			if !yield(&i) || i.Op == 0 {
				return
			}
			code = code[i.Len:]
		}
	}
}

// canReturn reports whether a function has a return, or a jump that may leave it.
func (m *Module) canReturn(f span[*symbol]) bool {
	const ret = 0xc3
	code := m.code(f)
	if len(code) == 0 || code[len(code)-1] == ret || f.value.isCold() {
		return true
	}
	for i := range decode(code, f.low) {
		target, direct := i.target()
		leaves := direct && i.Op != x86asm.CALL && (target < f.low || target >= f.high)
		if leaves || i.Op == 0 || i.Op == x86asm.RET || (i.Op == x86asm.JMP && !direct) {
			return true
		}
	}
	return false
}
