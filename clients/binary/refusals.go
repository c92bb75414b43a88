package binary

import (
	"debug/elf"
	"slices"
)

// libFuzzerDriver is fuzzer::FuzzerDriver, at which our own driver takes over.
const libFuzzerDriver = "_ZN6fuzzer12FuzzerDriverEPiPPPcPFiPKhmE"

func (f *File) obstacle() string {
	const rebuild = "build the same harness with `afl-clang-fast -fsanitize=fuzzer`"
	switch {
	case f.elf.Machine != elf.EM_X86_64:
		return "is a libFuzzer binary for another processor than x86-64; " + rebuild
	case f.elf.Section(".interp") == nil:
		return "is a static libFuzzer binary, into which no driver can be loaded; link it without -static"
	case !f.Names(func(name string) bool { return name == libFuzzerDriver }):
		return "is a stripped libFuzzer binary, whose functions cannot be found; use the file as it was before " +
			"`strip`, and link without -s (in Cargo.toml: strip = false)"
	}
	return ""
}

// foreign knows the launchers of Jazzer and Atheris, and the scripts that OSS-Fuzz puts around them.
func (f *File) foreign() string {
	mentions := func(texts ...string) bool { return slices.ContainsFunc(texts, f.Mentions) }
	switch {
	case f.IsELF() && f.elf.Section(".go.buildinfo") != nil:
		return "is a Go program, whose runtime does not survive a fork server; fuzz it with `go test -fuzz`, " +
			"or run it by itself if it is linked with libFuzzer"
	case mentions("code_intelligence/jazzer", "code_intelligence.jazzer", "jazzer_driver"):
		return "is a Jazzer harness, whose Java machine does not survive a fork server; run it with Jazzer itself"
	case mentions("import atheris", "atheris.Setup", "sanitizer_with_fuzzer.so"):
		return "is an Atheris harness, whose Python code has no counters that can be read; run it with Atheris itself"
	}
	return ""
}
