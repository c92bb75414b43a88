package source

import (
	"cmp"
	"debug/elf"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/ianlancetaylor/demangle"
)

// A symbolTable holds the functions that an ELF file names.
type symbolTable = spans[*symbol]

type symbol struct{ raw, name string }

func (s *symbol) plain() string {
	if s.name == "" {
		s.name = NameOfSymbol(s.raw)
	}
	return s.name
}

// isCold reports whether the symbol is only the part of a function that rarely runs.
func (s *symbol) isCold() bool { return strings.Contains(s.raw, ".cold") }

// readSymbols takes the fullest table that a program or its debug file has. A function may have several names there.
func readSymbols(debug, program *elf.File) (symbolTable, error) {
	var all []elf.Symbol
	for _, read := range []func() ([]elf.Symbol, error){debug.Symbols, program.Symbols, program.DynamicSymbols} {
		var err error
		if all, err = read(); err == nil {
			break
		} else if !errors.Is(err, elf.ErrNoSymbols) {
			return nil, err
		}
	}
	all = slices.DeleteFunc(all, func(s elf.Symbol) bool {
		return elf.ST_TYPE(s.Info) != elf.STT_FUNC || s.Size == 0 || s.Section == elf.SHN_UNDEF
	})
	// Of two names for one function, the same one must win in every build.
	slices.SortFunc(all, func(a, b elf.Symbol) int {
		return cmp.Or(cmp.Compare(a.Value, b.Value), cmp.Compare(a.Name, b.Name))
	})
	table := make(symbolTable, len(all))
	for i, s := range all {
		table[i] = span[*symbol]{s.Value, s.Value + s.Size, &symbol{raw: s.Name}}
	}
	return table, nil
}

func isMangled(symbol string) bool {
	return strings.HasPrefix(symbol, "_Z") || strings.HasPrefix(symbol, "_R")
}

// NameOfSymbol returns a function's name without parameters, template arguments and the
// suffixes of a compiler's clones. These differ between builds of the same code.
func NameOfSymbol(symbol string) string {
	name, err := demangle.ToString(symbol, demangle.NoParams, demangle.NoTemplateParams, demangle.NoClones)
	if err != nil {
		name, _, _ = strings.Cut(symbol, ".") // as in parse.isra.0
	}
	return PlainName(name)
}

var (
	// decoration matches Rust's hashes and C++'s ABI tags.
	decoration = regexp.MustCompile(`::h[0-9a-f]{16}$|\[[0-9a-f]{8,16}\]|\[abi:\w+\]`)
	// lambda matches the names that compilers give a closure's type. An unrelated edit changes their numbers.
	lambda = regexp.MustCompile(`\$_\d+|\{lambda#\d+\}|'lambda\d*'`)
	// notBracket matches the parts of a name whose brackets enclose no arguments.
	notBracket = regexp.MustCompile(`^(\(anonymous namespace\)|operator ?(\(\)|<=>|<<=?|>>=?|[<>]=?|->\*?)|->)`)
)

// PlainName reduces a name that is already demangled in the way of NameOfSymbol.
func PlainName(name string) string {
	if !strings.ContainsAny(name, ":<([ ") {
		return name
	}
	name = decoration.ReplaceAllString(name, "")
	var plain strings.Builder
	depth := 0
	for i := 0; i < len(name); {
		token := name[i : i+1]
		if strings.Contains("(o-", token) {
			token = cmp.Or(notBracket.FindString(name[i:]), token)
		}
		switch {
		case token == "(", token == "<" && i > 0: // Rust's <T as Trait>::f keeps its first pair
			depth++
		case depth > 0 && (token == ")" || token == ">"):
			depth--
		case depth == 0:
			plain.WriteString(token)
		}
		i += len(token)
	}
	name = strings.ReplaceAll(plain.String(), "::::", "::")
	name = strings.TrimSuffix(strings.ReplaceAll(name, " const::", "::"), " const")
	name = lambda.ReplaceAllLiteralString(name, "{lambda}")
	return strings.TrimSuffix(strings.TrimSpace(name), "::")
}

// runtimeFile goes by whole layouts, since a user's folder may have any one of these names.
var runtimeFile = regexp.MustCompile(strings.Join([]string{
	// Headers, under any sysroot.
	`/include/c\+\+/`, `/lib/(gcc|clang|llvm[^/]*)/.*/include/`, `/usr/include/([^/]+/)?(bits|sys)/`,
	`/usr/include/(assert|ctype|fcntl|inttypes|math|pthread|std(io|lib)|strings?|unistd|wchar)\.h$`,
	// The libraries themselves. glibc's names are relative.
	`(^|/)compiler-rt/lib/`, `/libsanitizer/`, `/libstdc\+\+-v3/`, `^(\.\.?/)*([a-z_-]+/\.\./)?(sysdeps|csu)/`,
	`^/rustc/`, `^/rust/deps/`, `^library/(core|std|alloc)/src/`, `/rustlib/src/`,
	// The fuzzers' drivers.
	`/registry/src/[^/]+/afl-\d`, `(^|/)(aflpp_driver\.c|afl-(compiler-rt|llvm-rt(-lto)?)\.o\.c)$`,
	`/libfuzzer-sys(-\d[^/]*)?/(src|libfuzzer)/`, `/git/checkouts/libfuzzer-`, `(^|/)lib[fF]uzzer/Fuzzer\w+\.(cpp|h)$`,
}, "|"))

// IsRuntimeFile reports whether a source file belongs to a standard library, a sanitizer or a
// fuzzer's driver.
func IsRuntimeFile(path string) bool {
	verdict, known := runtimeFiles.Load(path)
	if !known {
		verdict = runtimeFile.MatchString(path)
		runtimeFiles.Store(path, verdict)
	}
	return verdict.(bool)
}

// runtimeFiles keeps the verdicts, since the expression takes longer than finding a frame.
var runtimeFiles sync.Map
