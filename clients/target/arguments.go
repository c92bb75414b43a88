package target

import (
	"regexp"
	"slices"
	"strings"

	"github.com/dsssched/dsssched/clients/binary"
	"github.com/dsssched/dsssched/clients/internal/libfuzzer"
)

// takesFiles is true of the harnesses that outside a fuzzer run each file that they are given.
func (b *Build) takesFiles() bool { return b.Program.Harness != binary.OwnMain }

// takesStdin is also true, whatever its arguments, of a harness that takes its input from a
// fuzzer's shared memory. Outside a fuzzer, AFL++'s macros read standard input.
func (b *Build) takesStdin() bool {
	getsPath := b.target.TakesFile() || b.takesFiles() || b.InputFile != ""
	return !getsPath || b.sharesInput()
}

// hasSharedInput reports whether the program's own main uses __AFL_FUZZ_TESTCASE_BUF.
func (b *Build) hasSharedInput() bool {
	if !b.Program.Instrumented || b.Program.Harness != binary.OwnMain {
		return false
	}
	isBuffer := func(name string) bool { return name == "__afl_fuzz_alt" }
	return inFile(b, func(f *binary.File) bool { return f.Names(isBuffer) })
}

// driverFlag matches the arguments at which AFL++'s driver waits for a fuzzer, and runs no file.
var driverFlag = regexp.MustCompile(`^-\d*$`)

// arguments returns those of a fresh process. Only a harness that takes files can be given several.
func (b *Build) arguments(paths ...string) []string {
	last := paths[len(paths)-1]
	args := b.target.Arguments(last)
	if !b.takesFiles() {
		return args
	}
	isDriver := b.Program.Harness == binary.Driver
	args = slices.DeleteFunc(args, func(arg string) bool {
		return arg == last || (isDriver && driverFlag.MatchString(arg))
	})
	// The driver takes any first argument with a dash for such a flag.
	if isDriver && len(args) > 1 && strings.HasPrefix(args[1], "-") {
		return slices.Concat(args[:1], paths, args[1:])
	}
	return libfuzzer.Insert(args, paths...)
}
