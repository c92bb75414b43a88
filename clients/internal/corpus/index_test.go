package corpus

import (
	"crypto/sha256"
	"os"
	"testing"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestTheIndexSeesAChangeThatKeepsSizeAndDate(t *testing.T) {
	tree(t, map[string]string{"file": "old"})
	expect := func(index *Index, content string) {
		t.Helper()
		f := readFiles(t.Context(), []string{"file"}, index)[0]
		if f.Digest != sha256.Sum256([]byte(content)) || f.HashName != afl.HashName([]byte(content)) || f.Length != 3 {
			t.Fatalf("%q is described as %+v", content, f)
		}
	}
	first := OpenIndex("cache")
	testenv.Eventually(t, "the file is old enough to be remembered", func() bool {
		expect(first, "old")
		return len(first.used) == 1
	})
	testenv.Must(t, first.Save())

	second := OpenIndex("cache")
	if expect(second, "old"); second.changed || len(second.used) != 1 {
		t.Error("the file was read again")
	}
	info, err := os.Stat("file")
	testenv.Must(t, err)
	testenv.Must(t, os.WriteFile("file", []byte("new"), 0o600))
	testenv.Must(t, os.Chtimes("file", info.ModTime(), info.ModTime()))
	expect(second, "new")
}
