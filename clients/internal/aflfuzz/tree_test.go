package aflfuzz

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const hooksHeader = "afl-patch/src/hooks/hooks.h"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// files is the text of a tree's files, and "" for each folder, by relative path.
type files map[string]string

var standIn = files{"src": "", "src/main.c": "one\ntwo\nthree\n", "src/run.c": "run\r\n", "README": "untouched"}

func standInPatches(t *testing.T) []patch {
	digest := func(path string) string {
		return fmt.Sprintf("\nsha256 %x\n--- a/%s\n+++ b/%[2]s\n", sha256.Sum256([]byte(standIn[path])), path)
	}
	other, err := parsePatch("Other 1.0\n\nsha256 00\n--- a/src/main.c\n+++ b/src/main.c\n")
	check(t, err)
	fitting, err := parsePatch("Stand-in 2.0\nA remark.\n" +
		digest("src/main.c") + "@@ -0,0 +1 @@\n+first" + mark + "@@ -2,0 +4,2 @@\n+a" + mark + "+b" + mark +
		digest("src/run.c") + "@@ -1,0 +2 @@\n+last" + mark)
	check(t, err)
	return []patch{other, fitting}
}

func (f files) with(path, text string) files {
	changed := maps.Clone(f)
	changed[path] = text
	return changed
}

func (f files) plant(t *testing.T) string {
	tree := t.TempDir()
	for path, text := range f {
		if text == "" {
			check(t, os.MkdirAll(filepath.Join(tree, path), 0o700))
			continue
		}
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(tree, path)), 0o700))
		check(t, os.WriteFile(filepath.Join(tree, path), []byte(text), 0o600))
	}
	return tree
}

func filesOf(t *testing.T, tree string) files {
	found := files{}
	check(t, fs.WalkDir(os.DirFS(tree), ".", func(path string, _ fs.DirEntry, err error) error {
		if path != "." {
			text, _ := os.ReadFile(filepath.Join(tree, path)) // a folder has none
			found[path] = string(text)
		}
		return err
	}))
	return found
}

func TestPatchAndRevertTwiceEach(t *testing.T) {
	want := standIn.with(hooksFolder, "").
		with("src/main.c", "first"+mark+"one\ntwo\na"+mark+"b"+mark+"three\n").with("src/run.c", "run\r\nlast"+mark)
	for name, text := range hookSources() {
		want[hooksFolder+"/"+name] = string(text)
		for folder := filepath.Dir(name); folder != "."; folder = filepath.Dir(folder) {
			want[hooksFolder+"/"+folder] = ""
		}
	}
	// What an earlier release, or an interrupted run, leaves behind.
	halfDone := standIn.with("src/main.c", "one\nolder"+mark+"two\nthree\n").with(hooksFolder+"/"+hooksHeader, "older")

	for _, start := range []files{standIn, halfDone} {
		tree := start.plant(t)
		for i, step := range []struct {
			action  func(string, []patch) (Change, error)
			changed bool
			want    files
		}{
			{patchTree, true, want}, {patchTree, false, want},
			{revertTree, true, standIn}, {revertTree, false, standIn},
		} {
			change, err := step.action(tree, standInPatches(t))
			check(t, err)
			if change != (Change{"Stand-in 2.0", step.changed}) || !maps.Equal(filesOf(t, tree), step.want) {
				t.Fatalf("step %d: %+v, and main.c is %q", i, change, filesOf(t, tree)["src/main.c"])
			}
		}
	}
}

func TestARefusedTreeIsLeftAsItWas(t *testing.T) {
	for _, c := range []struct {
		tree    files
		message string
	}{
		{standIn.with("src/run.c", "shifted\nrun\r\n"), `src/run.c: not as in Stand-in 2.0.*dsssched afl plugin`},
		{files{"src": "", "src/main.c": standIn["src/main.c"]}, `src/run.c: not as in Stand-in 2.0`},
		{files{"src": "", "src/main.c": "3.0"},
			`src/main.c is edited, or of a version other than Other 1.0, Stand-in 2.0.*dsssched afl plugin`},
		{files{"README": "elsewhere"}, `holds no afl-fuzz.c`},
		{standIn.with(hooksFolder, "a file"), `dsssched: not a directory`},
		// One of the files cannot be written.
		{standIn.with("dsssched", "").with("dsssched/clients", "a file"), `nothing was changed`},
	} {
		tree := c.tree.plant(t)
		_, err := patchTree(tree, standInPatches(t))
		if err == nil || !regexp.MustCompile(c.message).MatchString(err.Error()) {
			t.Errorf("got %v, want %s", err, c.message)
		}
		if got := filesOf(t, tree); !maps.Equal(got, c.tree) {
			t.Errorf("%s: the tree became %v", c.message, got)
		}
	}
	missing := filepath.Join(t.TempDir(), "missing")
	if _, err := Patch(missing); err == nil || !strings.Contains(err.Error(), "missing: no such file") {
		t.Errorf("got %v", err)
	}
}

func TestAPatchMayOnlyInsertMarkedLines(t *testing.T) {
	hunks := []string{"@@ -1,0 +2 @@\n+unmarked\n", "@@ -1 +0,0 @@\n-removed\n", "@@ -1,0 +2 @@\n context\n"}
	for _, hunk := range hunks {
		if _, err := parsePatch("Version\nsha256 00\n+++ b/file\n" + hunk); err == nil {
			t.Errorf("accepted %q", hunk)
		}
	}
}

func TestEveryPatchCallsEveryHook(t *testing.T) {
	patches, err := knownPatches()
	check(t, err)
	if len(patches) != 3 {
		t.Errorf("%d patches", len(patches))
	}
	hooks := hookSources()
	for _, p := range patches {
		var inserted string
		for _, file := range p.files {
			inserted += fmt.Sprint(file.inserts)
		}
		for _, hook := range regexp.MustCompile(`dss_hook_\w+\(`).FindAllString(string(hooks[hooksHeader]), -1) {
			if !strings.Contains(inserted, hook) {
				t.Errorf("%s never calls %s)", p.version, hook)
			}
		}
		for _, include := range regexp.MustCompile(`#include ".*?dsssched/(.*?)"`).FindAllStringSubmatch(inserted, -1) {
			if hooks[include[1]] == nil {
				t.Errorf("%s includes %s, which is not installed", p.version, include[1])
			}
		}
	}
}
