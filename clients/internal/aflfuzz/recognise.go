package aflfuzz

import (
	"bytes"
	"os/exec"
	"regexp"

	"github.com/dsssched/dsssched/clients/binary"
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
}

// Inspect finds a program as a shell would. A script has no strings, and neither has a program
// that is missing or damaged.
func Inspect(word string) Program {
	path, err := exec.LookPath(word)
	if err != nil {
		return Program{}
	}
	program := Program{Path: path}
	if file, err := binary.Open(path); err == nil {
		defer file.Close()
		program.strings = file.Constants()
	}
	return program
}

// Mentions reports whether the program holds a text, such as a variable's name.
func (p Program) Mentions(text string) bool { return bytes.Contains(p.strings, []byte(text)) }

// Kind tells the fuzzers apart.
func (p Program) Kind() Kind {
	switch {
	case !p.Mentions("fuzzer_stats"):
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

var versionPattern = regexp.MustCompile(`afl-fuzz\+\+(\d\.\d\d[a-z])`)

// Version returns the version of an AFL++, such as "4.21c", or "". Versions compare as text.
func (p Program) Version() string {
	if match := versionPattern.FindSubmatch(p.strings); match != nil {
		return string(match[1])
	}
	return ""
}
