package main

import (
	"testing"

	"github.com/dsssched/dsssched/testdata/testenv"
)

// Nothing else compiles the picker until somebody measures.
func TestPickerFollowsTheClient(t *testing.T) {
	testenv.Need(t, "cc")
	if err := compile(t.Context(), t.TempDir()+"/picker.o", "-c", "-I../../clients/c/src", "c/picker.c"); err != nil {
		t.Fatal(err)
	}
}
