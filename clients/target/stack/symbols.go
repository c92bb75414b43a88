package stack

import (
	"cmp"
	"debug/elf"
	"slices"
	"sort"
	"strings"
)

// A symbolTable holds the functions that an ELF file names.
type symbolTable struct {
	functions   []elf.Symbol    // by address
	intercepted map[string]bool // names such as strlen, where a sanitizer provides them
}

// readSymbols returns an empty table for a file that is stripped or cannot be read.
func readSymbols(path string) symbolTable {
	table := symbolTable{intercepted: map[string]bool{}}
	file, err := elf.Open(path)
	if err != nil {
		return table
	}
	defer file.Close()
	symbols, err := file.Symbols()
	if err != nil {
		symbols, _ = file.DynamicSymbols()
	}
	for _, symbol := range symbols {
		if elf.ST_TYPE(symbol.Info) != elf.STT_FUNC || symbol.Size == 0 {
			continue
		}
		table.functions = append(table.functions, symbol)
		if name, found := strings.CutPrefix(symbol.Name, "__interceptor_"); found {
			table.intercepted[name] = true
		}
	}
	slices.SortFunc(table.functions, func(a, b elf.Symbol) int {
		return cmp.Or(cmp.Compare(a.Value, b.Value), cmp.Compare(b.Name, a.Name))
	})
	return table
}

// at returns the symbol of the function that holds an address, or "".
func (t symbolTable) at(address uint64) string {
	after := sort.Search(len(t.functions), func(i int) bool { return t.functions[i].Value > address })
	if after == 0 {
		return ""
	}
	function := t.functions[after-1]
	if address >= function.Value+function.Size {
		return ""
	}
	return function.Name
}

// NamesSymbol reports whether a program defines or imports a symbol.
func NamesSymbol(path, name string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	named := func(symbol elf.Symbol) bool { return symbol.Name == name }
	dynamic, _ := file.DynamicSymbols()
	if slices.ContainsFunc(dynamic, named) {
		return true
	}
	symbols, _ := file.Symbols()
	return slices.ContainsFunc(symbols, named)
}
