package main

import (
	"strings"
	"testing"
)

func TestSanitizerBuildThatHangsOnASeedIsNotUsed(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "seed", "a")
	for report, want := range map[string]string{`{"hangs": []}`: "./t.asan", `{"hangs": [{}]}`: ""} {
		write(t, "bin/dsssched", "#!/bin/sh\necho '"+report+"'\n")
		var notes strings.Builder
		e := experiment{notes: &notes}
		got, err := e.soundSanitizer(t.Context(), target{command: []string{"./t"}, sanitizer: "./t.asan"}, []string{"seed"})
		if warned := strings.Contains(notes.String(), "./t.asan hangs on seed"); err != nil || got != want || warned != (want == "") {
			t.Errorf("%s: got %q, %v, and the notes %q", report, got, err, &notes)
		}
	}
}
