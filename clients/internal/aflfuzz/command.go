package aflfuzz

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/dsssched/dsssched/clients/afl"
)

// Command is what a command line says about the fuzzer that it starts.
type Command struct {
	// Fuzzer is of kind Unknown if a script or a wrapper, such as `cargo afl`, hides it.
	Fuzzer Program
	// Wrapper is the words in front of the fuzzer, or all of them if it is hidden. They may
	// change its folder and its environment, so only its process tells where its output goes.
	Wrapper []string
	// Target is the fuzzed program and its arguments, if they can be told.
	Target []string

	options options
	folder  string // in which the fuzzer starts; "" for ours
}

// ParseCommand finds the first word that names a fuzzer, and reads the options after it.
func ParseCommand(words []string) Command {
	for i, word := range words {
		if program := Inspect(word); program.Kind() != Unknown {
			c := Command{Fuzzer: program, Wrapper: words[:i]}
			c.options, c.Target = parseOptions(words[i+1:])
			return c
		}
	}
	return Command{Wrapper: words}
}

// CommandOf reads the command and the environment of a running fuzzer. Both are empty if it has
// just ended.
func CommandOf(pid int) (c Command, environ []string) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return Command{}, nil
	}
	words, _ := process.CmdLine()
	c.folder, _ = process.Cwd()
	environ, _ = process.Environ()
	if first := slices.IndexFunc(words, isOption); first >= 0 && len(environ) > 0 {
		c.options, c.Target = parseOptions(words[first:])
	}
	return c, environ
}

// Has reports whether the fuzzer is given an option.
func (c *Command) Has(option byte) bool {
	_, given := c.options[option]
	return given
}

// Value returns the value of an option, or "".
func (c *Command) Value(option byte) string { return c.options[option] }

// Output returns the absolute path of the folder given with -o, or "".
func (c *Command) Output() string {
	path := c.options['o']
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	absolute, _ := filepath.Abs(filepath.Join(c.folder, path)) // the fuzzer will say that its folder is gone
	return absolute
}

// StartsAfresh reports whether the fuzzer is certain to replace every queue in its output folder.
func (c *Command) StartsAfresh(environ afl.Environment) bool {
	own, _, _ := strings.Cut(cmp.Or(c.options['M'], c.options['S'], "default"), ":")
	isOther := func(fuzzer afl.Instance) bool { return fuzzer.Name != own }
	resumes := c.options['i'] == "" || c.options['i'] == "-" || environ.Get("AFL_AUTORESUME") != ""
	return !resumes && c.Output() != "" && !slices.ContainsFunc(afl.Instances(c.Output()), isOther)
}
