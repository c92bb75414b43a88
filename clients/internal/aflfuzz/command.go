package aflfuzz

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Command is what a command line says about the fuzzer that it starts, however many
// wrappers stand in front of that.
type Command struct {
	// Fuzzer is of kind Unknown if a script or a wrapper, such as `cargo afl`, hides it.
	Fuzzer Program
	// Target is the fuzzed program and its arguments, if they can be told.
	Target []string

	options  options
	programs []Program   // those in front of the fuzzer
	settings environment // the NAME=value words in front of the fuzzer
	folder   string      // in which the fuzzer starts, if a wrapper changes that
}

// wrappers are the programs whose own -o or "--" could be taken for a fuzzer's.
var wrappers = append(strings.Fields(`chrt env flock gdb ionice ltrace nice nohup numactl perf prlimit rr
	setsid stdbuf strace sudo systemd-run taskset time timeout unshare valgrind`), shells...)

// shells take a script that need not be executable.
var shells = []string{"bash", "dash", "ksh", "sh", "zsh"}

// ParseCommand finds the fuzzer in a command, and reads its options. If no word names a
// fuzzer that we know, the options are the first run of them that has a -o and does not
// belong to a wrapper.
func ParseCommand(words []string) Command {
	var c Command
	for i, word := range words {
		if word == "--" && !c.wrappedBy(wrappers...) {
			return c.orFuzzerAmong(words[i+1:])
		}
		if i > 0 && c.noteWrapperArgument(words[i-1], word) || isOption(word) {
			continue
		}
		program := c.inspect(word)
		parsed, target := parseOptions(words[i+1:])
		if program.Kind() != Unknown {
			c.Fuzzer = program
			c.options = parsed
			c.Target = target
			break
		}
		if info, err := os.Stat(word); program.Path == "" && c.wrappedBy(shells...) && err == nil && info.Mode().IsRegular() {
			program = read(word)
		}
		if program.Path != "" {
			c.programs = append(c.programs, program)
		}
		if c.options == nil && parsed['o'] != "" && !c.wrappedBy(wrappers...) {
			c.options = parsed
			c.Target = target
		}
	}
	return c
}

// CommandOf reads the arguments of a fuzzer that was started in a given folder.
func CommandOf(fuzzer Program, arguments []string, folder string) Command {
	c := Command{Fuzzer: fuzzer, folder: folder}
	c.options, c.Target = parseOptions(arguments)
	return c
}

// orFuzzerAmong looks past a "--". What follows is the target, unless the "--" belongs to
// a wrapper that we do not know and a fuzzer comes after it.
func (c Command) orFuzzerAmong(words []string) Command {
	inner := ParseCommand(words)
	if c.options != nil || inner.Fuzzer.Kind() == Unknown {
		return c
	}
	inner.settings = slices.Concat(c.settings, inner.settings)
	inner.folder = cmp.Or(inner.folder, c.folder)
	return inner
}

// noteWrapperArgument records what env would do with a word, and reports whether it did.
func (c *Command) noteWrapperArgument(previous, word string) bool {
	name, value, isSetting := strings.Cut(word, "=")
	switch {
	case c.options != nil:
		return false
	case name == "--chdir" && isSetting:
		c.folder = value
	case (previous == "-C" || previous == "--chdir") && c.wrappedBy("env"):
		c.folder = word
	case isSetting && !isOption(word) && !strings.Contains(name, "/"):
		c.settings.set(name, value)
	default:
		return false
	}
	return true
}

// wrappedBy reports whether the last program so far has one of these names.
func (c *Command) wrappedBy(names ...string) bool {
	return len(c.programs) > 0 && slices.Contains(names, filepath.Base(c.programs[len(c.programs)-1].Path))
}

// inspect finds a program as the wrappers so far would.
func (c *Command) inspect(word string) Program {
	if strings.Contains(word, "/") {
		return Inspect(c.locate(word))
	}
	folders := filepath.SplitList(c.settings.get("PATH"))
	if len(folders) == 0 {
		return Inspect(word)
	}
	for _, folder := range folders {
		if program := Inspect(c.locate(filepath.Join(folder, word))); program.Path != "" {
			return program
		}
	}
	return Program{}
}

// locate returns the absolute form of a path as the fuzzer would see it.
func (c *Command) locate(path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(c.folder, path)
	}
	absolute, err := filepath.Abs(path)
	if err != nil { // the working folder is gone, which the fuzzer will say
		return path
	}
	return absolute
}

// Has reports whether the fuzzer is given an option.
func (c *Command) Has(option byte) bool {
	_, given := c.options[option]
	return given
}

// Output returns the absolute path of the folder given with -o, or "".
func (c *Command) Output() string {
	if c.options['o'] == "" {
		return ""
	}
	return c.locate(c.options['o'])
}

// Instance returns the name of the fuzzer's own folder within the output folder.
func (c *Command) Instance() string {
	name, _, _ := strings.Cut(cmp.Or(c.options['M'], c.options['S'], "default"), ":")
	return name
}

// ReplacesQueue reports whether the fuzzer is certain to start from its seeds, rather
// than resume, in the given environment.
func (c *Command) ReplacesQueue(environ []string) bool {
	const resume = "AFL_AUTORESUME"
	env := slices.Concat(environment(environ), c.settings)
	scripted := slices.ContainsFunc(c.programs, func(p Program) bool { return p.script && p.Mentions(resume) })
	return c.options['i'] != "" && c.options['i'] != "-" && env.get(resume) == "" && !scripted
}
