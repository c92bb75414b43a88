package stack

import (
	"regexp"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// nameOfSymbol returns a function's name without parameters, template arguments and the
// suffixes of a compiler's clones. These differ between builds of the same code.
func nameOfSymbol(symbol string) string {
	name, err := demangle.ToString(symbol, demangle.NoParams, demangle.NoTemplateParams, demangle.NoClones)
	if err != nil {
		name, _, _ = strings.Cut(symbol, ".") // as in parse.isra.0
	}
	return PlainName(name)
}

var (
	// decoration matches Rust's hashes and C++'s ABI tags.
	decoration = regexp.MustCompile(`::h[0-9a-f]{16}$|\[[0-9a-f]{8,16}\]|\[abi:\w+\]`)
	// notBracket matches the parts of a name whose brackets enclose no arguments.
	notBracket = regexp.MustCompile(`^(\(anonymous namespace\)|operator ?(\(\)|<=>|<<=?|>>=?|[<>]=?|->\*?)|->)`)
)

// PlainName reduces a name that is already demangled in the way of nameOfSymbol.
func PlainName(name string) string {
	name = decoration.ReplaceAllString(name, "")
	var plain strings.Builder
	depth := 0
	for i := 0; i < len(name); {
		token := notBracket.FindString(name[i:])
		if token == "" {
			token = name[i : i+1]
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
	name = strings.TrimSuffix(name, " const")
	return strings.TrimSuffix(strings.TrimSpace(name), "::")
}
