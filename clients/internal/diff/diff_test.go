package diff

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/dsssched/dsssched/testdata/testenv"
)

const (
	before = "one\ntwo\nthree\n\nfive\n-- six\nseven\neight\n"
	after  = "one\nTWO\nthree\n\nfive\nseven\neight\nnine\n"
	patch  = "diff --git a/src/f.c b/src/f.c\nindex 1..2 100644\n--- a/src/f.c\n+++ b/src/f.c\n@@ -1,8 +1,8 @@\n" +
		" one\n-two\n+TWO\n three\n \n five\n--- six\n seven\n eight\n+nine\n"
)

func load(t *testing.T, text string) (*Change, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "patch")
	testenv.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return Load(t.Context(), path)
}

func expectLines(t *testing.T, f File, text string, offset int) {
	t.Helper()
	changed, gaps, found := f.Lines(strings.Split(text, "\n"))
	if !found || !slices.Equal(changed, []int{2 + offset, 8 + offset}) || !slices.Equal(gaps, []int{6 + offset}) {
		t.Errorf("%s: changed %v, gaps %v, found %v", f.Path, changed, gaps, found)
	}
}

func TestPatchAsPeopleSaveIt(t *testing.T) {
	crlf := strings.ReplaceAll(patch, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	testenv.Must(t, err)
	_, hunks, _ := strings.Cut(patch, "+++ b/src/f.c\n")
	for name, text := range map[string]string{
		"clean": patch, "BOM": "\ufeff" + patch, "CRLF": crlf, "UTF-16": utf16,
		"no last line break": strings.TrimSuffix(patch, "\n"), "blank lines after": patch + "\n\n",
		"trailing spaces trimmed": strings.Replace(patch, "\n \n", "\n\n", 1),

		"mail": "From 12 Mon\nSubject: [PATCH] x\n\n---\n src/f.c | 2 +-\n\n" + patch + "-- \n2.39.5\n\n",
		"diff -u": "--- old/src/f.c\t2026-01-02 03:04:05.000000000 +0000\n" +
			"+++ new/src/f.c\t2026-01-02 03:04:06.000000000 +0000\n" + hunks,
		"BSD diff": "--- old/src/f.c\t2026-01-02 03:04:05\n+++ new/src/f.c\t2026-01-02 03:04:06\n" + hunks,
	} {
		t.Run(name, func(t *testing.T) {
			change, err := load(t, text)
			testenv.Must(t, err)
			if len(change.Files) != 1 || change.Files[0].MayBe("/home/u/src/f.c") != 2 {
				t.Fatalf("%+v", change)
			}
			expectLines(t, change.Files[0], after, 0)
			expectLines(t, change.Files[0], "added\nlater\n"+after, 2)
			if _, _, found := change.Files[0].Lines(strings.Split(before, "\n")); found {
				t.Error("the patch is found in the text before it")
			}
		})
	}
}

func TestWhatIsNoPatchIsRefused(t *testing.T) {
	for _, text := range []string{
		"int main() {}\n", "2c2\n< two\n---\n> TWO\n", patch[:len(patch)-15], "\x7fELF\x00\x01",
		"\x1b[1m--- a/f.c\x1b[m\n\x1b[1m+++ b/f.c\n",
	} {
		if change, err := load(t, text); err == nil || !strings.Contains(err.Error(), "is no unified diff") {
			t.Errorf("%q: %+v, %v", text, change, err)
		}
	}
	if change, err := load(t, ""); err != nil || len(change.Files) != 0 {
		t.Errorf("git's diff of no change: %+v, %v", change, err)
	}
}

func TestNames(t *testing.T) {
	for name, want := range map[string]int{
		"/x/src/lib/f.c": 3, "src/lib/f.c": 3, "../lib/f.c": 2, "f.c": 1, "/x/other/lib/f.c": 0, "/x/src/lib/g.c": 0,
	} {
		if got := (File{Path: "b/src/lib/f.c"}).MayBe(name); got != want {
			t.Errorf("%s: %d elements agree, want %d", name, got, want)
		}
	}
}

func TestRevision(t *testing.T) {
	testenv.Need(t, "git")
	t.Chdir(t.TempDir())
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	if _, err := Load(t.Context(), "main"); err == nil || !strings.Contains(err.Error(), "is no patch file") {
		t.Errorf("outside a repository: %v", err)
	}
	const name = `src/é "f".c`
	script := `git init -qb main; git config user.name u; git config user.email u@example.com
		git config diff.noprefix true; git config color.ui always; git config diff.relative true
		git config diff.suppressBlankEmpty true
		mkdir src; printf %s "$1" >old.c; echo a >upstream.c; echo a >removed.c; printf '\0' >blob
		git add .; git commit -qm first; git branch work; echo b >upstream.c; git commit -qam upstream
		git checkout -q work; git mv old.c "$3"; git rm -q removed.c; git commit -qm work
		printf %s "$2" >"$3"; printf '\0\0' >blob; echo >new.c`
	if output, err := exec.Command("sh", "-ec", script, "sh", before, after, name).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	t.Chdir("src")
	change, err := Load(t.Context(), "main")
	testenv.Must(t, err)
	if len(change.Files) != 1 || change.Files[0].Path != name || !slices.Equal(change.Untracked, []string{"new.c"}) {
		t.Fatalf("%+v", change)
	}
	expectLines(t, change.Files[0], after, 0)
	for _, revision := range []string{"origin/main", "--output=x", "main..work"} {
		_, err := Load(t.Context(), revision)
		if err == nil || !strings.Contains(err.Error(), "neither a patch file nor") {
			t.Errorf("%s: %v", revision, err)
		}
	}
}
