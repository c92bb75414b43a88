package afl

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dsssched/dsssched/testdata/testenv"
)

func loadTokens(path string) (tokens, warnings string) {
	loaded, err := ReadDictionary(path, func(message string) { warnings += message + "\n" })
	if err != nil {
		return "", err.Error()
	}
	return fmt.Sprintf("%q", loaded), warnings
}

func folderWith(t *testing.T, files map[string]string) (folder string) {
	folder = t.TempDir()
	for name, text := range files {
		testenv.Must(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	return folder
}

func TestFilesAsPeopleWriteThem(t *testing.T) {
	for name, c := range map[string]struct{ text, suffix, tokens, warning string }{
		"AFL's form": {
			text:   "# comment\n\n  kw_1 = \"if\"\r\n\"\\x00\\\\\\\"\"\nempty=\"\"",
			tokens: `["if" "\x00\\\""]`,
		},
		"no level":    {text: "a=\"a\"\nb@1=\"b\"\nc@2=\"c\"", tokens: `["a"]`},
		"a level":     {text: "a=\"a\"\nb@1=\"b\"\nc@2=\"c\"", suffix: "@1", tokens: `["a" "b"]`},
		"C's escapes": {text: `"\r\n\t\0\033\e\'\?\xff\u00e9"`, tokens: `["\r\n\t\x00\x1b\x1b'?\xffé"]`},
		"comments": {
			text:   "\"a\" # Uses: 12\n\"b\"#c\n\"c\", // the \"c\"\n\"#\"\n\"d # e\" # \"f\"",
			tokens: `["a" "b" "c" "#" "d # e"]`,
		},
		"bare quotes":  {text: "\"\"\"\n\"a=\"b\"\"\n\"\"#\"", tokens: `["\"" "a=\"b\"" "\"#"]`},
		"a UTF-8 mark": {text: "\ufeff# tokens\n\"a\"\n", tokens: `["a"]`},
		"UTF-16":       {text: "\xff\xfe\"\x00\xe9\x00\"\x00\r\x00\n\x00", tokens: `["é"]`},
		"raw bytes":    {text: "\"\xe9\xff\"", tokens: `["\xe9\xff"]`},
		"lone returns": {text: "\"a\"\r\"b\"\r", tokens: `["a" "b"]`},
		"a bare word": {
			text: "\"a\"\nbare\n\"b\"", tokens: `["a" "b"]`,
			warning: "line 2 is skipped: it is not of the form",
		},
		"an open quote":  {text: "\"a\\\"\n\"b\"", tokens: `["b"]`, warning: "line 1 is skipped"},
		"a wrong escape": {text: "\"\\x4\"\n\"b\"", tokens: `["b"]`, warning: `line 1 is skipped: \x is not an escape`},
		"many bad lines": {text: strings.Repeat("word\n", 25), tokens: `[]`, warning: "15 more lines are skipped"},
		"empty":          {tokens: `[]`, warning: "holds no token"},
		"missing":        {suffix: ".missing", warning: "words.missing: no such file"},
	} {
		folder := folderWith(t, map[string]string{"words": c.text})
		tokens, warnings := loadTokens(filepath.Join(folder, "words") + c.suffix)
		if tokens != c.tokens || !strings.Contains(warnings, c.warning) || (c.warning == "" && warnings != "") {
			t.Errorf("%s: got %s and %q, want %s and %q", name, tokens, warnings, c.tokens, c.warning)
		}
	}
}

func TestFolderHoldsTokensOrDictionaries(t *testing.T) {
	folder := folderWith(t, map[string]string{
		".hidden": "x", "1": "\"raw\"\n", "2": "", "3": "b", "4.dict": "\"c\"\n", "5.txt": "d=\"d\"\ne=\"e\"\n",
	})
	testenv.Must(t, os.Mkdir(filepath.Join(folder, "inner"), 0o700))
	tokens, warnings := loadTokens(folder)
	if tokens != `["\"raw\"\n" "b" "c" "d" "e"]` || !strings.Contains(warnings, "inner is skipped") {
		t.Errorf("%s, %q", tokens, warnings)
	}
}

func TestRealFuzzersLoadTheCleanCopy(t *testing.T) {
	var tokens [][]byte
	for b := range 256 {
		tokens = append(tokens, []byte{byte(b), 'x', byte(b)})
	}
	tokens = append(tokens, make([]byte, MaxToken))
	text, tooLong := FormatDictionary(slices.Concat(tokens, [][]byte{tokens[0], nil, make([]byte, MaxToken+1)}))
	path := filepath.Join(folderWith(t, map[string]string{"clean": string(text)}), "clean")
	if read, warnings := loadTokens(path); read != fmt.Sprintf("%q", tokens) || warnings != "" || tooLong != 1 {
		t.Fatalf("%d too long; read back %s; %s", tooLong, read, warnings)
	}
	testenv.SidAFL.Run(t, func(t *testing.T, afl testenv.AFL) {
		target := afl.Target(t, "testdata/targets/maze.c")
		t.Parallel()
		seeds := folderWith(t, map[string]string{"seed": "hello"})
		fuzz := exec.Command(afl.Fuzz(t), "-i", seeds, "-o", t.TempDir(), "-x", path,
			"-E", "1", "-t", "60000", "--", target)
		fuzz.Env = append(os.Environ(), testenv.QuietAFL()...)
		if log, err := fuzz.CombinedOutput(); err != nil || !strings.Contains(string(log), "Loaded 257 extra tokens") {
			t.Errorf("%v\n%s", err, log)
		}
	})
}
