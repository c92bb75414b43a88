package mutate

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLoadDictionary(t *testing.T) {
	for _, c := range []struct{ text, suffix, want string }{
		{"# comment\n\n  kw_1 = \"if\"\r\n\"\\x00\\\\\\\"\"\nempty=\"\"", "", `["if" "\x00\\\""]`},
		{"a=\"a\"\nb@1=\"b\"\nc@2=\"c\"", "", `["a"]`},
		{"a=\"a\"\nb@1=\"b\"\nc@2=\"c\"", "@1", `["a" "b"]`},
		{"\"a\"\nbare", "", "line 2 is not of the form"},
		{`"\n"`, "", "line 1 has an escape"},
		{`"\x4"`, "", "line 1 has an escape"},
		{"# nothing", "", "holds no token"},
		{"", ".missing", "no such file"},
	} {
		path := filepath.Join(t.TempDir(), "words")
		if err := os.WriteFile(path, []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		tokens, err := LoadDictionary(path + c.suffix)
		if got := fmt.Sprintf("%q %v", tokens, err); !strings.Contains(got, c.want) {
			t.Errorf("%q: got %s, want %s", c.text, got, c.want)
		}
	}
}

func TestFolderHasATokenInEachFile(t *testing.T) {
	folder := t.TempDir()
	for name, text := range map[string]string{"1": "\"raw\"\n", "2": "", "3": "b"} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if tokens, err := LoadDictionary(folder); fmt.Sprintf("%q", tokens) != `["\"raw\"\n" "b"]` {
		t.Errorf("%q, %v", tokens, err)
	}
}
