package testenv

import "testing"

// Variant is like Target, with settings such as AFL_LLVM_LAF_ALL=1 in the compiler's environment.
func (a AFL) Variant(t testing.TB, source string, settings []string, flags ...string) string {
	t.Helper()
	return a.link(t, instrument(t, source, settings, flags), flags)
}
