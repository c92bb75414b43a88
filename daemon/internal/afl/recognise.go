package afl

import (
	"bytes"
	"debug/elf"
	"os/exec"
	"slices"
)

type fuzzerKind int

const (
	notAFuzzer fuzzerKind = iota
	classicAFL
	aflPlusPlus
	ownClient // a patched afl-fuzz, dssfuzz, or any other fuzzer with a client in it
)

// executable is what a program's constant strings say about it.
type executable struct {
	path    string
	strings []byte
}

// inspect finds a program as a shell would. One that is missing, unreadable or a
// script has no strings.
func inspect(word string) executable {
	path, err := exec.LookPath(word)
	if err != nil {
		return executable{}
	}
	program := executable{path: path}
	file, err := elf.Open(path)
	if err != nil {
		return program
	}
	defer file.Close()
	if section := file.Section(".rodata"); section != nil {
		program.strings, _ = section.Data() // a damaged file is simply not recognised
	}
	return program
}

func (e executable) mentions(text string) bool { return bytes.Contains(e.strings, []byte(text)) }

func (e executable) kind() fuzzerKind {
	switch {
	case !e.mentions("fuzzer_stats"):
		return notAFuzzer
	case e.mentions("DSSSCHED_SOCKET"):
		return ownClient
	case e.mentions(libraryVariable) && e.mentions("afl_custom_fuzz_count"):
		return aflPlusPlus
	case e.mentions("AFL_SKIP_CPUFREQ") && e.mentions("__AFL_SHM_ID"):
		return classicAFL
	}
	return notAFuzzer
}

// findFuzzer returns the first word of a command that names a fuzzer, looking
// past programs such as timeout, taskset and env; or -1.
func findFuzzer(command []string) (int, executable) {
	for i, word := range command {
		if program := inspect(word); program.kind() != notAFuzzer {
			return i, program
		}
	}
	return -1, executable{}
}

// mutates says whether a custom mutator library has a mutation stage, or might.
func mutates(library string) bool {
	names, err := dynamicSymbols(library)
	return err != nil || slices.Contains(names, "afl_custom_fuzz") || slices.Contains(names, "afl_custom_mutator")
}

func dynamicSymbols(library string) ([]string, error) {
	file, err := elf.Open(library)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	symbols, err := file.DynamicSymbols()
	var names []string
	for _, symbol := range symbols {
		names = append(names, symbol.Name)
	}
	return names, err
}
