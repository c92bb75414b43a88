package stack

import (
	"debug/elf"
	"encoding/binary"
	"slices"
)

// Calls reports whether a program imports or directly calls a function whose name matches.
// A runtime that is linked in whole has its symbols whether or not anything uses them.
func Calls(path string, matches func(name string) bool) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	dynamic, _ := file.DynamicSymbols()
	static, _ := file.Symbols()
	entries := map[uint64]bool{}
	for _, symbol := range slices.Concat(dynamic, static) {
		if !matches(symbol.Name) {
			continue
		}
		if symbol.Section == elf.SHN_UNDEF {
			return true
		}
		entries[symbol.Value] = true
	}
	text := file.Section(".text")
	if len(entries) == 0 || text == nil {
		return false
	}
	code, _ := text.Data()
	for offset := range code {
		if distance, isCall := callAt(file.Machine, code, offset); isCall && entries[text.Addr+uint64(int64(offset)+distance)] {
			return true
		}
	}
	return false
}

// callAt returns how far from the offset a direct call there would lead. On x86 the offset may
// be inside another instruction, but such bytes almost never lead to a given function's entry.
func callAt(machine elf.Machine, code []byte, offset int) (distance int64, isCall bool) {
	const (
		x86Call, x86CallSize = 0xe8, 5
		armCall, armCallSize = 0b100101, 4 // BL, above a signed count of instructions in 26 bits
	)
	code = code[offset:]
	switch {
	case machine == elf.EM_X86_64 || machine == elf.EM_386:
		if len(code) >= x86CallSize && code[0] == x86Call {
			return x86CallSize + int64(int32(binary.LittleEndian.Uint32(code[1:]))), true
		}
	case machine == elf.EM_AARCH64 && offset%armCallSize == 0 && len(code) >= armCallSize:
		word := binary.LittleEndian.Uint32(code)
		return armCallSize * int64(int32(word<<6)>>6), word>>26 == armCall
	}
	return 0, false
}
