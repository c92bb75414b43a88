package mutate

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestWordsComeFromAProgramsConstants(t *testing.T) {
	testenv.Need(t, "cc")
	folder := t.TempDir()
	write := func(name string, content []byte) string {
		path := filepath.Join(folder, name)
		testenv.Must(t, os.WriteFile(path, content, 0o600))
		return path
	}
	source := write("words.c", []byte(`
		const char *constants[] = {"", "a-keyword", "two words", "x", "__AFL_SHM_ID", "a_word_of_25_characters__"};
		char variable[] = "changeable";
		int main(void) { return 0; }`))
	program := filepath.Join(folder, "words")
	if log, err := exec.Command("cc", "-o", program, source).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, log)
	}
	whole := []byte(testenv.ReadFiles(t, program)[0])

	for path, want := range map[string][]string{
		program: {"a-keyword"},
		write("script", []byte("#!/bin/sh\nexec ./words\n")): nil,
		write("cut", whole[:len(whole)/2]):                   nil,
	} {
		if got := WordsOf(path); !slices.EqualFunc(got, want, func(a []byte, b string) bool { return string(a) == b }) {
			t.Errorf("%s has the words %q, want %q", filepath.Base(path), got, want)
		}
	}
}
