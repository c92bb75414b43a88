package crash

import (
	"regexp"
	"strings"
)

// Checks matches the functions of a sanitizer's runtime through which compiled code reports a kind
// of fault. Code that calls none of them was compiled without that check.
func Checks(sanitizer string, kind Kind) *regexp.Regexp {
	if sanitizer != UndefinedSanitizer {
		return regexp.MustCompile(`^__[amt]san_`)
	}
	for _, check := range undefinedChecks {
		if strings.Contains(string(kind), check.partOfKind) {
			return regexp.MustCompile(`^__ubsan_handle_(` + check.handlers + `)`)
		}
	}
	return regexp.MustCompile(`^__ubsan_handle_`)
}

var undefinedChecks = []struct{ partOfKind, handlers string }{
	{"implicit-", "implicit_conversion"},
	{"integer-overflow", "(add|sub|mul|negate)_overflow"},
	{"divide-by-zero", "divrem_overflow"},
	{"shift", "shift_out_of_bounds"},
	{"out-of-bounds-index", "out_of_bounds"},
	{"null-argument", "nonnull_arg|nullability_arg"},
	{"null-return", "nonnull_return|nullability_return"},
	{"pointer-use", "type_mismatch"},
	{"object-size", "type_mismatch"},
	{"pointer-overflow", "pointer_overflow"},
	{"nullptr-", "pointer_overflow"},
	{"float-cast", "float_cast_overflow"},
	{"-load", "load_invalid_value"},
	{"vla", "vla_bound"},
	{"builtin", "invalid_builtin"},
	{"function-type", "function_type_mismatch"},
	{"dynamic-type", "dynamic_type_cache_miss"},
}
