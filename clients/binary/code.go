package binary

import (
	"bytes"
	"debug/elf"
	"iter"
	"slices"

	"golang.org/x/arch/arm64/arm64asm"
	"golang.org/x/arch/x86/x86asm"
)

func (f *File) symbols() []elf.Symbol {
	if !f.IsELF() {
		return nil
	}
	// A file may lack either table.
	dynamic, _ := f.elf.DynamicSymbols()
	static, _ := f.elf.Symbols()
	return slices.Concat(dynamic, static)
}

// Names reports whether the file defines or imports a symbol whose name matches.
func (f *File) Names(matches func(name string) bool) bool {
	return slices.ContainsFunc(f.symbols(), func(symbol elf.Symbol) bool { return matches(symbol.Name) })
}

// Definitions returns the addresses of the symbols whose names match. It leaves out the weak
// ones, such as those by which a sanitizer lets a program set its options.
func (f *File) Definitions(matches func(name string) bool) map[string]uint64 {
	addresses := map[string]uint64{}
	for _, symbol := range f.symbols() {
		if symbol.Section != elf.SHN_UNDEF && elf.ST_BIND(symbol.Info) != elf.STB_WEAK && matches(symbol.Name) {
			addresses[symbol.Name] = symbol.Value
		}
	}
	return addresses
}

// Calls reports whether the file imports or directly calls a function whose name matches.
// A runtime that is linked in whole has its symbols whether or not anything uses them.
func (f *File) Calls(matches func(name string) bool) bool {
	entries := map[uint64]bool{}
	for _, symbol := range f.symbols() {
		if !matches(symbol.Name) {
			continue
		}
		if symbol.Section == elf.SHN_UNDEF {
			return true
		}
		entries[symbol.Value] = true
	}
	if len(entries) == 0 {
		return false
	}
	for callee := range f.callees() {
		if entries[callee] {
			return true
		}
	}
	return false
}

// X86Code returns the instructions of an x86-64 program, or nil. They are valid only until Close.
func (f *File) X86Code() []byte {
	if !f.IsELF() || f.elf.Machine != elf.EM_X86_64 {
		return nil
	}
	code, _ := f.section(".text")
	return code
}

// callees yields the address that each direct call leads to.
func (f *File) callees() iter.Seq[uint64] {
	code, start := f.section(".text")
	return func(yield func(uint64) bool) {
		for offset := 0; offset < len(code); {
			size, distance, isCall := decode(f.elf.Machine, code[offset:])
			if isCall && !yield(start+uint64(int64(offset)+distance)) {
				return
			}
			offset += size
		}
	}
}

// decode returns the size of an instruction and, of a direct call, how far it leads. It steps
// over a byte of x86 that it does not know, and falls into step again within a few more.
func decode(machine elf.Machine, code []byte) (size int, distance int64, isCall bool) {
	switch machine {
	case elf.EM_X86_64, elf.EM_386:
		mode := 64
		if machine == elf.EM_386 {
			mode = 32
		}
		instruction, err := x86asm.Decode(code, mode)
		if err != nil {
			return 1, 0, false
		}
		relative, direct := instruction.Args[0].(x86asm.Rel)
		return instruction.Len, int64(instruction.Len) + int64(relative), direct && instruction.Op == x86asm.CALL
	case elf.EM_AARCH64:
		instruction, _ := arm64asm.Decode(code)
		relative, direct := instruction.Args[0].(arm64asm.PCRel)
		return 4, int64(relative), direct && instruction.Op == arm64asm.BL
	}
	return len(code), 0, false
}

// hasTraps looks for the instruction that clang keeps for -fsanitize-trap.
func (f *File) hasTraps() bool {
	code, _ := f.section(".text")
	switch f.elf.Machine {
	case elf.EM_X86_64: // ud1 check(%eax), %eax
		return bytes.Contains(code, []byte{0x67, 0x0f, 0xb9, 0x40}) ||
			bytes.Contains(code, []byte{0x67, 0x0f, 0xb9, 0x00})
	case elf.EM_AARCH64: // brk #0x5500+check
		for word := range slices.Chunk(code[:len(code)&^3], 4) {
			if f.elf.ByteOrder.Uint32(word)&0xffffe01f == 0xd42aa000 {
				return true
			}
		}
	}
	return false
}
