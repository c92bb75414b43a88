package testenv

import (
	"strings"
	"testing"
)

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// ExpectText fails the test for each wanted piece that the text lacks.
func ExpectText(t testing.TB, text string, want ...string) {
	t.Helper()
	for _, piece := range want {
		if !strings.Contains(text, piece) {
			t.Errorf("no %q in:\n%s", piece, text)
		}
	}
}
