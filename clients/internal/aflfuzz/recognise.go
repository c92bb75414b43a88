package aflfuzz

import (
	"bytes"
	"debug/elf"
	"io"
	"os"
	"os/exec"
	"regexp"
)

// Kind is what a program is to the scheduler.
type Kind int

// The kinds of program.
const (
	Unknown   Kind = iota // no fuzzer that we know: perhaps a wrapper or a script
	Classic               // AFL, which loads no plug-in
	PlusPlus              // AFL++, which needs the plug-in
	OwnClient             // a patched afl-fuzz, dssfuzz, or any other fuzzer with a client in it
)

// Program is what an executable's constant strings say about it. Reading them, rather
// than running it, is safe for any word of a command line.
type Program struct {
	Path    string // "" if there is no such program
	strings []byte
	script  bool
}

// Inspect finds a program as a shell would. A script's strings are its text, and a
// program that is missing or unreadable has none.
func Inspect(word string) Program {
	path, err := exec.LookPath(word)
	if err != nil {
		return Program{}
	}
	return read(path)
}

func read(path string) Program {
	program := Program{Path: path}
	file, err := os.Open(path)
	if err != nil {
		return program
	}
	defer file.Close()
	// A damaged file is simply not recognised.
	executable, err := elf.NewFile(file)
	if err != nil {
		const longestScript = 1 << 20
		program.script = true
		program.strings, _ = io.ReadAll(io.LimitReader(file, longestScript))
	} else if section := executable.Section(".rodata"); section != nil {
		program.strings, _ = section.Data()
	}
	return program
}

// Mentions reports whether the program holds a text, such as a variable's name.
func (p Program) Mentions(text string) bool { return bytes.Contains(p.strings, []byte(text)) }

// Kind tells the fuzzers apart.
func (p Program) Kind() Kind {
	switch {
	case p.script || !p.Mentions("fuzzer_stats"):
		return Unknown
	case p.Mentions("DSSSCHED_SOCKET"):
		return OwnClient
	case p.Mentions(libraryVariable) && p.Mentions("afl_custom_fuzz_count"):
		return PlusPlus
	case p.Mentions("AFL_SKIP_CPUFREQ") && p.Mentions("__AFL_SHM_ID"):
		return Classic
	}
	return Unknown
}

var (
	versionPattern = regexp.MustCompile(`afl-fuzz\+\+(\d\.\d\d[a-z])`)
	getoptPattern  = regexp.MustCompile(`\x00\+((?:[A-Za-z]:{0,2}){20,})\x00`)
)

// Version returns the version of an AFL++, such as "4.21c", or "". Versions compare as text.
func (p Program) Version() string {
	if match := versionPattern.FindSubmatch(p.strings); match != nil {
		return string(match[1])
	}
	return ""
}

// Accepts reports whether an afl-fuzz has an option, by the list that it gives getopt.
func (p Program) Accepts(option byte) bool {
	match := getoptPattern.FindSubmatch(p.strings)
	return match != nil && bytes.IndexByte(match[1], option) >= 0
}
