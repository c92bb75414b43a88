package mutate

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"golang.org/x/arch/x86/x86asm"

	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestConstantsComeFromAProgram(t *testing.T) {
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
		int main(int count, char **_) { return count == 0x49484452 ? 3 : count > 0x10000 ? 0x12345678 : 0; }`))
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
		got := ConstantsOf(path).Words
		if !slices.EqualFunc(got, want, func(a []byte, b string) bool { return string(a) == b }) {
			t.Errorf("%s has the words %q, want %q", filepath.Base(path), got, want)
		}
	}
	var want []uint32
	if runtime.GOARCH == "amd64" {
		want = []uint32{0x49484452}
	}
	if got := ConstantsOf(program).Numbers; !slices.Equal(got, want) {
		t.Errorf("the numbers are %x, want %x", got, want)
	}
}

// Every form of operand is held against a real decoder.
func TestComparisonsAreDecoded(t *testing.T) {
	for form := range 256 {
		code := append([]byte{0x81, byte(form)}, "\x24bcdefghijklmnop"...)
		instruction, err := x86asm.Decode(code, 64)
		testenv.Must(t, err)
		var want []uint32
		if instruction.Op == x86asm.CMP {
			want = []uint32{uint32(instruction.Args[1].(x86asm.Imm))}
		}
		code = slices.Concat(code[:instruction.Len], []byte{0x74, 0}, make([]byte, longestComparison)) // JE
		if got := numbersIn(code); !slices.Equal(got, want) {
			t.Errorf("%v has the numbers %x, want %x", instruction, got, want)
		}
	}
}
